/* Time, memory, threads and processes, for checks. */
#include "check.h"

#include "common/child.h"
#include "common/fd.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void check_nap(double seconds)
{
    const struct timespec until = pl_deadline(CLOCK_MONOTONIC, seconds);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

bool check_reaches(const atomic_uint *counter, unsigned target, double patience)
{
    const double deadline = pl_now() + patience;
    while (atomic_load(counter) < target && pl_now() < deadline)
        check_nap(200e-6);
    return atomic_load(counter) >= target;
}

void check_await(const atomic_uint *counter, unsigned target, const char *what)
{
    REQUIRE(check_reaches(counter, target, check_the.patience), "gave up waiting for %s", what);
}

void *check_alloc(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    REQUIRE(memory != NULL, "out of memory");
    return memory;
}

void check_push(const char *format, ...)
{
    char settings[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    REQUIRE_OK(plait_push(settings));
}

pthread_t check_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, body, argument);
    REQUIRE(error == 0, "cannot start a thread: %s", strerror(error));
    return thread;
}

void check_join(pthread_t thread)
{
    const int error = pthread_join(thread, NULL);
    REQUIRE(error == 0, "cannot join a thread: %s", strerror(error));
}

pid_t check_fork(void (*body)(void *), void *argument)
{
    const pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork: %s", strerror(errno));
    if (child == 0) {
        body(argument);
        _exit(0);
    }
    return child;
}

/* In a forked child, LeakSanitizer would take what the parent's threads hold for leaks. */
static bool exiting_child;

PLAIT_API int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return exiting_child;
}

void check_exit(void *unused)
{
    (void)unused;
    exiting_child = true;
    exit(0);
}

static int wait_for(pid_t child)
{
    const int status = pl_child_reap(&(pl_child){child, -1});
    REQUIRE(status != PL_STATUS_LOST, "a child of the program was reaped by someone else");
    return status;
}

void check_reap(pid_t child)
{
    const int status = wait_for(child);
    REQUIRE(status == 0, "a forked child %s", pl_status_text(status));
}

void check_kill(pid_t child)
{
    pl_child_signal(&(pl_child){child, -1}, SIGKILL);
    REQUIRE(WIFSIGNALED(wait_for(child)), "a forked child ended before it could be killed");
}

size_t check_entries(const char *directory)
{
    DIR *listing = opendir(directory);
    if (listing == NULL)
        check_skip("cannot read %s: %s", directory, strerror(errno));
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

/* A pool may grow late, and a thread takes a moment to go; a leak grows with every round. */
void check_stays_flat(void (*exercise)(void), const char *directory, size_t slack)
{
    enum { ROUNDS = 16 };
    exercise();
    const size_t before = check_entries(directory);
    for (int round = 0; round < ROUNDS; round++)
        exercise();
    const double deadline = pl_now() + check_the.patience;
    for (size_t after; (after = check_entries(directory)) > before + slack; check_nap(0.01))
        REQUIRE(pl_now() < deadline, "%d rounds took %s from %zu entries to %zu", ROUNDS, directory,
                before, after);
}

/* What is only passing, such as a thread that has yet to end, does not raise the least. */
static size_t least_over(int rounds, void (*exercise)(void), size_t (*measure)(void))
{
    size_t least = SIZE_MAX;
    for (int round = 0; round < rounds; round++) {
        exercise();
        const size_t now = measure();
        least = now < least ? now : least;
    }
    return least;
}

/* Caches fill and then stop, so two stretches without growth acquit. */
void check_stops_growing(void (*exercise)(void), size_t (*measure)(void), size_t step,
                         const char *what)
{
    enum { STRETCHES = 8, ROUNDS = 6 };
    const size_t first = least_over(ROUNDS, exercise, measure);
    size_t last = first;
    for (int stretch = 0, flat = 0; stretch < STRETCHES; stretch++) {
        const size_t before = last;
        last = least_over(ROUNDS, exercise, measure);
        if (last < before + ROUNDS * step && ++flat == 2)
            return;
    }
    check_fail("%d rounds took %s from %zu to %zu", STRETCHES * ROUNDS, what, first, last);
}

/* The parent of a living process, or -1. */
static long parent_of(long process)
{
    char path[64];
    char text[512];
    snprintf(path, sizeof path, "/proc/%ld/stat", process);
    const char *state = pl_read_file(path, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    return state != NULL && state[2] != 'Z' && state[2] != 'X' ? strtol(state + 3, NULL, 10) : -1;
}

bool check_is_alive(pid_t process)
{
    return parent_of(process) >= 0;
}

size_t check_children(void)
{
    DIR *listing = opendir("/proc");
    if (listing == NULL)
        check_skip("cannot read /proc: %s", strerror(errno));
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += parent_of(strtol(entry->d_name, NULL, 10)) == getpid();
    closedir(listing);
    return count;
}

bool check_holds_in_time(bool (*holds)(double seconds), double shortest)
{
    double seconds = shortest;
    while (!holds(seconds)) {
        seconds *= 3;
        if (4 * seconds > check_the.patience)
            return false;
    }
    return true;
}
