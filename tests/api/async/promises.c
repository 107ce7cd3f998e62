/* Promises, waits, descriptors and continuations. */
#include "support/futures.h"

#include <poll.h>

static plait_promise *promises[3];
static plait_future *futures[3];

static void make_promises(void)
{
    for (size_t i = 0; i < 3; i++)
        assert_ok(plait_promise_new(&promises[i], &futures[i]));
}

static void free_promises(void)
{
    for (size_t i = 0; i < 3; i++) {
        plait_promise_free(promises[i]);
        plait_future_free(futures[i]);
    }
}

TestSuite(promises, .init = make_promises, .fini = free_promises, .timeout = 60);

static int resolve(void *promise)
{
    return plait_promise_resolve(promise, &(long){42}, sizeof(long));
}

OWN_FRAME static int reject(void *promise)
{
    plait_fail(NULL, "no route");
    return plait_promise_reject(promise, plait_last_error());
}

Test(promises, are_completed_once_from_any_thread)
{
    side resolver, rejecter;
    side_start(&resolver, resolve, promises[0]);
    side_start(&rejecter, reject, promises[1]);
    cr_assert_eq(long_of(futures[0]), 42);
    assert_code(plait_future_get(futures[1], NULL), PLAIT_EFAILED);
    assert_message("no route");
    assert_contains(plait_error_trace(plait_last_error()), "reject");
    assert_ok(side_join(&resolver));
    assert_ok(side_join(&rejecter));
    assert_code(reject(promises[0]), PLAIT_ESTATE);
    assert_code(resolve(promises[1]), PLAIT_ESTATE);
    plait_future_cancel(futures[0]);
    cr_assert_eq(long_of(futures[0]), 42);
}

Test(promises, one_that_is_dropped_or_cancelled_ends_its_future)
{
    plait_promise_free(promises[0]);
    promises[0] = NULL;
    assert_code(plait_future_get(futures[0], NULL), PLAIT_ELOST);
    plait_future_cancel(futures[1]);
    assert_code(resolve(promises[1]), PLAIT_ECANCELLED);
    assert_code(plait_future_get(futures[1], NULL), PLAIT_ECANCELLED);
}

Test(promises, bad_arguments_complete_nothing)
{
    assert_code(plait_promise_reject(promises[0], plait_last_error()), PLAIT_EINVAL);
    assert_code(plait_promise_resolve(promises[0], NULL, 1), PLAIT_EINVAL);
    assert_code(plait_future_wait(futures[0], __builtin_nan("")), PLAIT_EINVAL);
    assert_code(plait_future_wait(NULL, 0), PLAIT_EINVAL);
    assert_ok(resolve(promises[0]));
}

Test(promises, waiting_for_any_and_for_all)
{
    size_t index;
    assert_code(plait_future_wait_any(futures, 3, 0.005, &index), PLAIT_ETIMEOUT);
    side resolver;
    side_start(&resolver, resolve, promises[2]);
    assert_ok(plait_future_wait_any(futures, 3, PLAIT_FOREVER, &index));
    cr_assert_eq(index, 2);
    side_join(&resolver);
    assert_ok(reject(promises[1]));
    assert_ok(plait_future_wait_any(futures, 3, 0, &index));
    cr_assert_eq(index, 1);
    assert_code(plait_future_wait_all(futures, 3, 0.005), PLAIT_ETIMEOUT);
    side_start(&resolver, resolve, promises[0]);
    assert_ok(plait_future_wait_all(futures, 3, PLAIT_FOREVER));
    side_join(&resolver);

    plait_future *sparse[] = {NULL, futures[0]};
    assert_ok(plait_future_wait_any(sparse, 2, 0, &index));
    cr_assert_eq(index, 1);
    assert_code(plait_future_wait_any(sparse, 1, PLAIT_FOREVER, &index), PLAIT_ENOTFOUND);
    assert_ok(plait_future_wait_all(sparse, 1, PLAIT_FOREVER));
}

static bool is_readable(plait_future *future, int milliseconds)
{
    struct pollfd watched = {.events = POLLIN};
    assert_ok(plait_future_fd(future, &watched.fd));
    return poll(&watched, 1, milliseconds) == 1 && watched.revents == POLLIN;
}

Test(promises, a_descriptor_is_readable_from_the_end_on)
{
    const size_t open_before = test_fd_count();
    cr_assert_not(is_readable(futures[0], 0));
    side resolver;
    side_start(&resolver, resolve, promises[0]);
    cr_assert(is_readable(futures[0], -1));
    side_join(&resolver);
    cr_assert_eq(long_of(futures[0]), 42);
    cr_assert(is_readable(futures[0], 0));
    assert_ok(reject(promises[1]));
    cr_assert(is_readable(futures[1], 0));
    free_promises();
    cr_assert_eq(test_fd_count(), open_before);
    make_promises();
}

static int add_workers(plait_future *ended, plait_promise *next, void *caller)
{
    const long value = long_of(ended);
    if (value < 0)
        return plait_promise_reject(next, plait_last_error());
    if (caller != NULL && pthread_equal(*(pthread_t *)caller, pthread_self()))
        return plait_fail(NULL, "it ran on the caller's thread");
    return plait_promise_resolve(next, &(long){value + workers_setting()}, sizeof(long));
}

static plait_future *then(plait_future *future, plait_then_fn *fn, void *context)
{
    plait_future *next;
    assert_ok(plait_future_then(future, fn, context, &next));
    return next;
}

Test(promises, a_continuation_runs_on_a_library_thread_under_its_callers_scope)
{
    PLAIT_SCOPE("workers=5");
    pthread_t self = pthread_self();
    plait_future *before = then(futures[0], add_workers, &self);
    PLAIT_SCOPE("workers=7");
    assert_ok(resolve(promises[0]));
    assert_gives(before, 47);
    assert_gives(then(futures[0], add_workers, &self), 49);
}

Test(promises, a_long_chain_passes_on_a_value_or_an_error)
{
    PLAIT_SCOPE("workers=1 stack_size=256KiB");
    plait_future *last[2];
    for (size_t i = 0; i < 2; i++) {
        last[i] = then(futures[i], add_workers, NULL);
        for (int link = 1; link < 10000; link++) {
            plait_future *before = last[i];
            cr_assert_eq(plait_future_then(before, add_workers, NULL, &last[i]), PLAIT_OK);
            plait_future_free(before);
        }
    }
    assert_ok(resolve(promises[0]));
    plait_future_cancel(futures[1]);
    assert_gives(last[0], 10042);
    assert_code(consume(last[1]), PLAIT_ECANCELLED);
}

static int resolve_then_fail(plait_future *ended, plait_promise *next, void *held)
{
    (void)ended;
    resolve(next);
    gate_pass(held);
    return -3;
}

Test(promises, a_continuation_ends_only_when_it_returns_and_may_fail)
{
    gate held = {0};
    plait_future *next = then(futures[0], resolve_then_fail, &held);
    assert_ok(resolve(promises[0]));
    gate_await(&held, 1);
    plait_future_cancel(next);
    assert_code(plait_future_wait(next, 0), PLAIT_ETIMEOUT);
    gate_open(&held);
    assert_code(consume(next), PLAIT_EFAILED);
    cr_assert_eq(plait_last_error()->value, -3);
}

Test(promises, the_failure_of_a_continuation_that_nobody_watches_is_logged)
{
    PLAIT_SCOPE("log=error");
    static gate open = {.open = 1};
    log_capture();
    assert_ok(plait_future_then(futures[0], resolve_then_fail, &open, NULL));
    assert_ok(resolve(promises[0]));
    log_await("", 1);
    assert_contains(log_text(), "a continuation failed: it returned -3");
}

Test(promises, a_continuation_that_is_cancelled_first_never_runs)
{
    PLAIT_SCOPE("workers=1 background_jobs=1");
    gate never = {0};
    plait_future *dropped = then(futures[0], resolve_then_fail, &never);
    plait_future *kept = then(futures[0], add_workers, NULL);
    plait_future_cancel(dropped);
    assert_code(consume(dropped), PLAIT_ECANCELLED);
    assert_ok(resolve(promises[0]));
    assert_gives(kept, 43);
    cr_assert_eq(never.arrived, 0);
}

static void count(void *calls)
{
    ++*(int *)calls;
}

Test(promises, a_watch_runs_once_before_or_after_the_end)
{
    int calls = 0;
    assert_ok(plait_future_watch(futures[0], count, &calls));
    cr_assert_eq(calls, 0);
    assert_ok(resolve(promises[0]));
    cr_assert_eq(calls, 1);
    assert_ok(plait_future_watch(futures[0], count, &calls));
    cr_assert_eq(calls, 2);
}

static int expect_refusal(const plait_call *call)
{
    const int code = plait_future_get(futures[0], NULL);
    return code == PLAIT_EDEADLOCK ? 0 : plait_fail(call, "it gave %s", plait_code_name(code));
}

Test(promises, an_event_loops_thread_and_its_items_may_not_wait)
{
    assert_ok(resolve(promises[1]));
    cr_assert_eq(plait_forbid_waits(1), 0);
    assert_code(plait_future_wait(futures[0], 0), PLAIT_ETIMEOUT);
    cr_assert_eq(long_of(futures[1]), 42);
    EACH_BACKEND(name, test_teams, "workers=3")
    assert_ok(plait_map(&(plait_job){.fn = expect_refusal, .count = 5000}));
    cr_assert_eq(plait_forbid_waits(0), 1);
    assert_code(plait_future_wait(futures[0], 0.001), PLAIT_ETIMEOUT);
}

static int use_parents(const plait_call *call)
{
    if (long_of(futures[1]) != 42 || plait_future_get(futures[0], NULL) != PLAIT_ESTATE)
        return plait_fail(call, "wrong outcomes");
    struct pollfd watched = {.events = POLLIN};
    if (plait_future_fd(futures[0], &watched.fd) != PLAIT_OK || poll(&watched, 1, 0) != 1)
        return plait_fail(call, "the descriptor is not readable");
    return resolve(promises[2]) == PLAIT_ESTATE ? 0 : plait_fail(call, "it resolved a copy");
}

Test(promises, a_forked_worker_reads_ended_futures_and_is_refused_the_rest)
{
    PLAIT_SCOPE("backend=fork");
    assert_ok(resolve(promises[1]));
    cr_assert_not(is_readable(futures[0], 0));
    assert_ok(plait_map(&(plait_job){.fn = use_parents, .count = 2}));
    cr_assert_not(is_readable(futures[0], 0));
}
