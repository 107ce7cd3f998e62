/* The process belongs to the program: a backend leaves nothing behind, and works in any state. */
#include "check.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FDS = 1024 };

static void exercise_with(void (*meanwhile)(const plait_error *error, void *context), void *context)
{
    if (check_has(CHECK_MAPS) || check_has(CHECK_OBSERVER)) {
        check_plain_map(100);
        const check_plan plan = {.fault = CHECK_FAIL, .bad = {50}, .bad_count = 1};
        plait_job job = check_job(100, &plan);
        job.on_error = meanwhile;
        job.context = context;
        REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
        check_job_free(&job);
    }
    if (check_has(CHECK_LOCKS) || check_has(CHECK_OBSERVER)) {
        plait_lock *lock = check_lock_take();
        check_lock_elsewhere(lock, 0);
        check_lock_elsewhere(lock, 1e-3);
        if (meanwhile != NULL)
            meanwhile(NULL, context);
        check_lock_drop(lock);
    }
}

void check_exercise(void)
{
    exercise_with(NULL, NULL);
}

typedef struct state {
    sigset_t mask;
    cpu_set_t affinity;
    void (*handlers[NSIG])(int);
    bool inheritable[MOST_FDS];
    char directory[PATH_MAX];
    mode_t umask;
} state;

static void observe(state *now)
{
    memset(now, 0, sizeof *now);
    pthread_sigmask(SIG_BLOCK, NULL, &now->mask);
    sched_getaffinity(0, sizeof now->affinity, &now->affinity);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            now->handlers[number] = action.sa_handler;
    }
    for (int fd = 0; fd < MOST_FDS; fd++)
        now->inheritable[fd] = fcntl(fd, F_GETFD) == 0;
    if (getcwd(now->directory, sizeof now->directory) == NULL)
        now->directory[0] = '\0';
    now->umask = umask(0);
    umask(now->umask);
}

static void same_descriptors(const plait_error *unused, void *context)
{
    (void)unused;
    const state *before = context;
    for (int fd = 0; fd < MOST_FDS; fd++)
        REQUIRE(before->inheritable[fd] || fcntl(fd, F_GETFD) != 0,
                "descriptor %d would survive an exec", fd);
}

static void same_state(const plait_error *unused, void *context)
{
    (void)unused;
    const state *before = context;
    state now;
    observe(&now);
    for (int number = 1; number < NSIG; number++) {
        REQUIRE(before->handlers[number] == now.handlers[number],
                "the handler of signal %d was changed", number);
        REQUIRE(sigismember(&before->mask, number) == sigismember(&now.mask, number),
                "signal %d was blocked or unblocked", number);
    }
    REQUIRE(CPU_EQUAL(&before->affinity, &now.affinity), "the CPU affinity was changed");
    REQUIRE(before->umask == now.umask, "the umask was changed");
    REQUIRE(strcmp(before->directory, now.directory) == 0, "the working directory was changed");
}

static void starts(void)
{
    state before;
    observe(&before);
    check_silent(check_load);
    same_descriptors(NULL, &before);
    same_state(NULL, &before);
}

static void during_and_after(void (*compare)(const plait_error *error, void *context))
{
    state before;
    observe(&before);
    exercise_with(compare, &before);
    compare(NULL, &before);
}

static void close_on_exec(void)
{
    during_and_after(same_descriptors);
}

static void host_state(void)
{
    during_and_after(same_state);
}

static void silent(void)
{
    check_silent(check_exercise);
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
    check_exercise();
    check_reap(child);

    check_case("SIGCHLD is ignored");
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigaction(SIGCHLD, &ignore, NULL);
    check_exercise();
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
    {"manners/init", 0, starts, "loading it prints nothing, and leaves the process as it was"},
    {"manners/silent", CHECK_ANY, silent, "it prints nothing, except through the log"},
    {"manners/exec", CHECK_ANY, close_on_exec, "its descriptors close on exec"},
    {"manners/state", CHECK_ANY, host_state,
     "signals, affinity, umask and directory stay the same"},
    {"manners/children", CHECK_ANY, children, "the program's children and SIGCHLD are its own"},
    {"manners/signals", CHECK_MAPS, interrupted, "interrupted system calls do no harm"},
    {0}};
