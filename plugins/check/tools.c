/* Time, memory, threads and processes, for checks. */
#include "check.h"

#include "common/child.h"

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
