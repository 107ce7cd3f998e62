#include "config.h"

#include "support/locks.h"

const char *lock_directory;

static const lock_kind kinds[] = {
    {"pthreads", PLAIT_REACH_WORKERS, PLAIT_LOCK_THREADS},
#ifdef HAVE_OPENMP
    {"openmp", PLAIT_REACH_WORKERS, PLAIT_LOCK_THREADS},
#endif
    {"fork", PLAIT_REACH_WORKERS, PLAIT_LOCK_FORKS},
    {"flock", PLAIT_REACH_HOST, PLAIT_LOCK_HOST},
    {"dir", PLAIT_REACH_CLUSTER, PLAIT_LOCK_CLUSTER},
    {0},
};

void lock_setup(void)
{
    lock_directory = scratch();
    cr_assert_eq(chdir(lock_directory), 0);
    setenv("PLAIT_LOCK_DIR", lock_directory, 1);
    setenv("PLAIT_LOCK_CLUSTER_DIR", lock_directory, 1);
    setenv("PLAIT_LOCK_POLL_MAX", "5ms", 1);
}

const lock_kind *lock_kind_next(const lock_kind *last, plait_lock_extent least)
{
    if (last != NULL)
        plait_pop();
    const lock_kind *kind = last != NULL ? last + 1 : kinds;
    while (kind->backend != NULL && kind->extent < least)
        kind++;
    if (kind->backend == NULL)
        return NULL;
    static const char *const keys[] = {"workers", "host", "cluster"};
    test_push("lock.%s=%s", keys[kind->reach], kind->backend);
    cr_log_info("on %s", kind->backend);
    return kind;
}

plait_lock *lock_open(const char *name, plait_reach reach)
{
    plait_lock *lock = NULL;
    assert_ok(plait_lock_open(&lock, name, reach));
    return lock;
}

plait_lock *lock_take(const char *name, plait_reach reach)
{
    plait_lock *lock = lock_open(name, reach);
    assert_ok(plait_lock_acquire(lock, 60));
    return lock;
}

int lock_try(void *lock)
{
    const int code = plait_lock_acquire(lock, 0);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

static atomic_uint *holding;

static int hold_until_told(void *lock)
{
    sigset_t told;
    sigemptyset(&told);
    sigaddset(&told, SIGUSR1);
    sigprocmask(SIG_BLOCK, &told, NULL);
    const int code = plait_lock_acquire(lock, 60);
    if (code != PLAIT_OK)
        return code;
    test_signal(holding);
    int signal = 0;
    sigwait(&told, &signal);
    return plait_lock_release(lock);
}

pid_t holder_start(plait_lock *lock)
{
    holding = test_shared(sizeof *holding);
    const pid_t pid = child_start(hold_until_told, lock);
    cr_assert(test_await(holding, 1));
    return pid;
}

int holder_finish(pid_t holder)
{
    kill(holder, SIGUSR1);
    return child_join(holder);
}

void holder_kill(pid_t holder)
{
    child_end(holder, SIGKILL);
}
