#include "config.h"

#include "harness.h"

#include <sys/prctl.h>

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
    lock_directory = test_directory();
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

int lock_try(plait_lock *lock)
{
    const int code = plait_lock_acquire(lock, 0);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

static void *side_body(void *argument)
{
    side_thread *side = argument;
    plait_scope_adopt(side->scope);
    side->result = side->fn(side->lock);
    return NULL;
}

void side_start(side_thread *side, lock_fn *fn, plait_lock *lock)
{
    *side = (side_thread){.fn = fn, .lock = lock};
    assert_ok(plait_scope_capture(&side->scope));
    cr_assert_eq(pthread_create(&side->thread, NULL, side_body, side), 0);
}

int side_join(side_thread *side)
{
    pthread_join(side->thread, NULL);
    plait_scope_free(side->scope);
    return side->result;
}

int in_thread(lock_fn *fn, plait_lock *lock)
{
    side_thread side;
    side_start(&side, fn, lock);
    return side_join(&side);
}

pid_t child_start(lock_fn *fn, plait_lock *lock)
{
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(fn(lock));
    }
    cr_assert_gt(pid, 0);
    return pid;
}

int child_join(pid_t pid)
{
    int status = 0;
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int in_child(lock_fn *fn, plait_lock *lock)
{
    return child_join(child_start(fn, lock));
}

static atomic_uint *holding;

static int hold_until_told(plait_lock *lock)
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
    kill(holder, SIGKILL);
    child_join(holder);
}

#define MOST_LINES 4096U

/* No mutex, since forked children log too. */
static char lines[MOST_LINES][512];
static atomic_bool whole[MOST_LINES];
static atomic_uint begun;
static atomic_uint logged;

static void sink(plait_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    const unsigned at = atomic_fetch_add(&begun, 1);
    if (at >= MOST_LINES)
        return;
    snprintf(lines[at], sizeof lines[at], "%s", message);
    whole[at] = true;
    test_signal(&logged);
}

void log_capture(void)
{
    plait_log_set_sink(sink, NULL);
}

unsigned log_count(const char *part)
{
    unsigned count = 0;
    for (unsigned i = 0; i < MOST_LINES; i++)
        count += whole[i] && strstr(lines[i], part) != NULL;
    return count;
}

void log_await(const char *part, unsigned count)
{
    for (unsigned seen = logged; log_count(part) < count; seen = logged)
        cr_assert(test_await(&logged, seen + 1), "\"%s\" was not logged", part);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    cr_assert_not_null(file, "%s", path);
    fputs(text, file);
    fclose(file);
}
