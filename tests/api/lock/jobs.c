/* Locks inside the items of jobs. */
#include "support/locks.h"

#include <sched.h>

TestSuite(jobs, .init = lock_setup);

static const char *const all_backends[] = {"serial", "pthreads", "fork", "fork fork.warm=true",
                                           NULL};

static int map(plait_fn *fn, size_t count, const void *arg)
{
    return plait_map(&(plait_job){.fn = fn, .count = count, .arg = arg});
}

/* Gives the code of opening and trying lock "a" at the reach in its input. */
static int try_by_name(const plait_call *call)
{
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, "a", *(const plait_reach *)call->in);
    if (code == PLAIT_OK)
        code = lock_try(lock);
    plait_lock_close(lock);
    *(int *)call->out = code;
    return 0;
}
PLAIT_TASK(try_by_name);

static int code_from(plait_fn *fn, plait_reach reach)
{
    int code = -1;
    const plait_job job = {.fn = fn,
                           .count = 1,
                           .in = &reach,
                           .in_size = sizeof reach,
                           .out = &code,
                           .out_size = sizeof code};
    return plait_map(&job) == PLAIT_OK ? code : -1;
}

static int try_from_inner_map(const plait_call *call)
{
    PLAIT_SCOPE("backend=fork");
    *(int *)call->out = code_from(try_by_name, *(const plait_reach *)call->in);
    return 0;
}
PLAIT_TASK(try_from_inner_map);

Test(jobs, an_item_cannot_wait_for_its_blocked_caller_however_far_up)
{
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        EACH_BACKEND(backend, all_backends, "workers=2")
        {
            plait_lock *lock = lock_take("a", kind->reach);
            assert_code(code_from(try_by_name, kind->reach), PLAIT_EDEADLOCK);
            assert_code(code_from(try_from_inner_map, kind->reach), PLAIT_EDEADLOCK);
            assert_ok(plait_lock_release(lock));
            assert_ok(code_from(try_by_name, kind->reach));
            assert_ok(code_from(try_from_inner_map, kind->reach));
            plait_lock_close(lock);
        }
    }
}

static int release_callers_lock(const plait_call *call)
{
    return plait_lock_release((plait_lock *)call->arg) != PLAIT_ESTATE;
}

Test(jobs, an_item_starts_with_no_locks)
{
    plait_lock *lock = lock_take("a", PLAIT_REACH_WORKERS);
    EACH_BACKEND(backend, test_backends, "workers=2")
    assert_ok(map(release_callers_lock, 4, lock));
    assert_ok(plait_lock_release(lock));
    plait_lock_close(lock);
}

static int leak_lock(const plait_call *call)
{
    plait_lock *lock = (plait_lock *)call->arg;
    if (plait_lock_token(lock) != 0)
        return plait_fail(call, "an earlier item's lock is still held");
    return plait_lock_acquire(lock, 30);
}

Test(jobs, a_lock_that_an_item_leaves_held_is_released)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_WORKERS);
    EACH_BACKEND(backend, test_backends, "workers=2")
    {
        assert_ok(map(leak_lock, 50, lock));
        assert_ok(lock_try(lock));
    }
    plait_lock_close(lock);
}

typedef struct tally {
    plait_reach reach;
    volatile unsigned *total;
} tally;

static int nothing(const plait_call *call)
{
    (void)call;
    return 0;
}

/* Opens the lock for itself, and loses counts unless it is alone. */
static int count_under_lock(const plait_call *call)
{
    const tally *t = call->arg;
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, "count", t->reach);
    if (code == PLAIT_OK)
        code = plait_lock_acquire(lock, PLAIT_FOREVER);
    if (code == PLAIT_OK) {
        const unsigned before = *t->total;
        code = map(nothing, 8, NULL);
        sched_yield();
        *t->total = before + 1;
    }
    plait_lock_close(lock);
    return code;
}

Test(jobs, items_that_lock_and_run_an_inner_map_exclude_each_other)
{
    tally t = {.total = test_shared(sizeof *t.total)};
    static const char *const crews[] = {"workers=1", "workers=2", "workers=8"};
    for (size_t i = 0; i < 3; i++)
        for (t.reach = PLAIT_REACH_WORKERS; t.reach <= PLAIT_REACH_CLUSTER; t.reach++)
            EACH_BACKEND(backend, test_backends, crews[i])
            {
                *t.total = 0;
                assert_ok(map(count_under_lock, 24, &t));
                cr_assert_eq(*t.total, 24, "%s %s", backend, crews[i]);
            }
}

Test(jobs, a_lock_first_opened_in_workers_is_shared_by_them)
{
    const tally t = {PLAIT_REACH_WORKERS, test_shared(sizeof *t.total)};
    PLAIT_SCOPE("backend=fork workers=4");
    assert_ok(map(count_under_lock, 400, &t));
    cr_assert_eq(*t.total, 400);
}

static int crash_holding(const plait_call *call)
{
    if (plait_lock_acquire((plait_lock *)call->arg, 0) == PLAIT_OK)
        raise(SIGKILL);
    return 0;
}

Test(jobs, a_crashed_workers_lock_passes_on)
{
    PLAIT_SCOPE("backend=fork");
    plait_lock *lock = lock_open("a", PLAIT_REACH_WORKERS);
    assert_code(map(crash_holding, 1, lock), PLAIT_ECRASHED);
    assert_ok(plait_lock_acquire(lock, 60));
    cr_assert_not_null(plait_lock_takeover(lock));
    plait_lock_close(lock);
}

Test(jobs, a_mutex_is_refused_in_a_forked_worker)
{
    PLAIT_SCOPE("lock.workers=pthreads");
    assert_ok(code_from(try_by_name, PLAIT_REACH_WORKERS));
    PLAIT_SCOPE("backend=fork");
    assert_code(code_from(try_by_name, PLAIT_REACH_WORKERS), PLAIT_EUNSUPPORTED);
}

static int try_under_auto(const plait_call *call)
{
    PLAIT_SCOPE("lock.workers=auto");
    return try_by_name(call);
}
PLAIT_TASK(try_under_auto);

Test(jobs, auto_inside_an_item_is_the_outermost_callers_backend)
{
    PLAIT_SCOPE("lock.workers=flock");
    plait_lock *lock = lock_take("a", PLAIT_REACH_WORKERS);
    EACH_BACKEND(backend, all_backends, "")
    assert_code(code_from(try_under_auto, PLAIT_REACH_WORKERS), PLAIT_EDEADLOCK);
    plait_lock_close(lock);
}

static atomic_bool forking_done;
static atomic_uint churners;

static int try_every_reach(const plait_call *call)
{
    (void)call;
    PLAIT_SCOPE("lock.quiet=1h");
    for (plait_reach reach = PLAIT_REACH_WORKERS; reach <= PLAIT_REACH_CLUSTER; reach++) {
        plait_lock *lock = NULL;
        int code = plait_lock_open(&lock, "busy", reach);
        if (code == PLAIT_OK)
            code = lock_try(lock);
        plait_lock_close(lock);
        if (code != PLAIT_OK && code != PLAIT_ETIMEOUT)
            return plait_fail(call, "%s", plait_last_error()->message);
    }
    return 0;
}

static int churn(void *unused)
{
    (void)unused;
    PLAIT_SCOPE("backend=pthreads workers=2");
    test_signal(&churners);
    int code = PLAIT_OK;
    for (; code == PLAIT_OK && !forking_done; usleep(500))
        code = map(try_every_reach, 2, NULL);
    return code;
}

Test(jobs, forks_amid_other_threads_scopes_locks_and_maps_never_hang)
{
    side sides[2];
    for (size_t i = 0; i < 2; i++)
        side_start_in_scope(&sides[i], churn, NULL);
    cr_assert(test_await(&churners, 2));
    PLAIT_SCOPE("backend=fork workers=1");
    for (int i = 0; i < 1000; i++)
        assert_ok(map(try_every_reach, 1, NULL));
    forking_done = true;
    for (size_t i = 0; i < 2; i++)
        assert_ok(side_join(&sides[i]));
}
