/* The process belongs to the program: a backend leaves nothing behind, and works in any state. */
#include "check.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, ROUNDS = 16, MOST_FDS = 1024 };

/* A map that succeeds and one that fails. */
static void exercise(void)
{
    check_plain_map(100);
    const check_plan plan = {.fault = CHECK_FAIL, .bad = {50}, .bad_count = 1};
    plait_job job = check_job(100, &plan);
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_job_free(&job);
}

static void threads(void)
{
    check_push("workers=%d", WORKERS);
    check_stays_flat(exercise, "/proc/self/task", 2 * WORKERS);
    plait_pop();
}

static void descriptors(void)
{
    check_push("workers=%d", WORKERS);
    check_stays_flat(exercise, "/proc/self/fd", 2 * WORKERS);
    plait_pop();
}

static void zombies(void)
{
    check_push("workers=%d", WORKERS);
    for (int round = 0; round < ROUNDS; round++)
        exercise();
    int count = 0;
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        count++;
    REQUIRE(count <= WORKERS, "%d dead workers were never reaped", count);
    plait_pop();
}

static void close_on_exec(void)
{
    bool was_open[MOST_FDS];
    for (int fd = 0; fd < MOST_FDS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    exercise();
    for (int fd = 0; fd < MOST_FDS; fd++)
        REQUIRE(was_open[fd] || fcntl(fd, F_GETFD) != 0, "descriptor %d would survive an exec", fd);
}

typedef struct state {
    sigset_t mask;
    cpu_set_t affinity;
    void (*handlers[32])(int);
    mode_t umask;
} state;

static void observe(state *now)
{
    memset(now, 0, sizeof *now);
    pthread_sigmask(SIG_BLOCK, NULL, &now->mask);
    sched_getaffinity(0, sizeof now->affinity, &now->affinity);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            now->handlers[number] = action.sa_handler;
    }
    now->umask = umask(0);
    umask(now->umask);
}

static void host_state(void)
{
    state before;
    state after;
    observe(&before);
    exercise();
    observe(&after);
    for (int number = 1; number < 32; number++) {
        REQUIRE(before.handlers[number] == after.handlers[number],
                "the handler of signal %d was changed", number);
        REQUIRE(sigismember(&before.mask, number) == sigismember(&after.mask, number),
                "signal %d was blocked or unblocked", number);
    }
    REQUIRE(CPU_EQUAL(&before.affinity, &after.affinity), "the CPU affinity was changed");
    REQUIRE(before.umask == after.umask, "the umask was changed");
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void children(void)
{
    const pid_t child = check_fork(do_nothing, NULL);
    siginfo_t info;
    waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT);
    exercise();
    check_reap(child);

    check_case("SIGCHLD is ignored");
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigaction(SIGCHLD, &ignore, NULL);
    exercise();
}

static atomic_bool storm_over;

static void on_signal(int number)
{
    (void)number;
}

static void *storm(void *target)
{
    while (!storm_over) {
        pthread_kill(*(const pthread_t *)target, SIGUSR1);
        check_nap(300e-6);
    }
    return NULL;
}

static void interrupted(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, NULL);
    pthread_t self = pthread_self();
    const pthread_t other = check_thread(storm, &self);
    const check_plan plan = {.nap = 1e-3};
    for (int round = 0; round < 3; round++) {
        plait_job job = check_job(20, &plan);
        REQUIRE_OK(plait_map(&job));
        check_results(&job);
        check_job_free(&job);
        check_plain_map(50000);
    }
    storm_over = true;
    check_join(other);
}

const check check_manners[] = {
    {"leaks/threads", CHECK_MAPS, threads, "threads do not pile up"},
    {"leaks/descriptors", CHECK_MAPS, descriptors, "nor do descriptors"},
    {"leaks/zombies", CHECK_MAPS, zombies, "nor dead workers"},
    {"manners/exec", CHECK_LOCAL, close_on_exec, "descriptors that stay open close on exec"},
    {"manners/state", CHECK_LOCAL, host_state, "signals, affinity and umask stay as they were"},
    {"manners/children", CHECK_MAPS, children, "the program's children and SIGCHLD are its own"},
    {"manners/signals", CHECK_MAPS, interrupted, "interrupted system calls do no harm"},
    {0}};
