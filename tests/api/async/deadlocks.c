/* Circles of waits through locks, initializers, futures and the callers of jobs. */
#include "support/futures.h"

TestSuite(deadlocks, .timeout = 60);

static plait_lock *open_lock(const char *name)
{
    plait_lock *lock;
    assert_ok(plait_lock_open(&lock, name, PLAIT_REACH_WORKERS));
    return lock;
}

static int take(void *lock)
{
    const int code = plait_lock_acquire(lock, PLAIT_FOREVER);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

static int take_as_work(const plait_call *call)
{
    *(long *)call->out = take((void *)call->arg);
    return 0;
}

/* What `fn` gives as background work, or -1. */
static long result_of(plait_fn *fn, const void *arg)
{
    plait_future *future = NULL;
    plait_submit(&future, &(plait_job){.fn = fn, .arg = arg, .out_size = sizeof(long)});
    const long result = long_of(future);
    plait_future_free(future);
    return result;
}

static int await_taker(const plait_call *call)
{
    *(long *)call->out = result_of(take_as_work, call->arg);
    return 0;
}

static long mapped(plait_fn *fn, const void *arg)
{
    long result = -1;
    plait_map(
        &(plait_job){.fn = fn, .arg = arg, .count = 1, .out = &result, .out_size = sizeof result});
    return result;
}

static int map_again(const plait_call *call)
{
    *(long *)call->out = mapped(await_taker, call->arg);
    return 0;
}

static void refused_under(const char *settings, plait_fn *item)
{
    PLAIT_SCOPE(settings);
    plait_lock *lock = open_lock("caller's");
    assert_ok(plait_lock_acquire(lock, 0));
    cr_assert_eq(mapped(item, lock), PLAIT_EDEADLOCK);
    plait_lock_close(lock);
}

Test(deadlocks, an_item_waits_for_work_that_needs_its_callers_lock)
{
    refused_under("backend=pthreads", await_taker);
}

Test(deadlocks, an_item_of_an_inner_map_does_so)
{
    refused_under("backend=serial", map_again);
}

Test(deadlocks, an_item_in_another_process_does_so)
{
    refused_under("backend=fork", await_taker);
}

static int take_as_continuation(plait_future *done, plait_promise *next, void *lock)
{
    (void)done;
    const long code = take(lock);
    return plait_promise_resolve(next, &code, sizeof code);
}

static int await_continuation(const plait_call *call)
{
    plait_promise *promise;
    plait_future *promised, *next;
    assert_ok(plait_promise_new(&promise, &promised));
    assert_ok(plait_future_then(promised, take_as_continuation, (void *)call->arg, &next));
    plait_promise_free(promise);
    plait_future_free(promised);
    *(long *)call->out = long_of(next);
    plait_future_free(next);
    return 0;
}

Test(deadlocks, an_item_waits_for_a_continuation_that_needs_its_callers_lock)
{
    refused_under("backend=pthreads", await_continuation);
}

static int get(plait_init_fn *init, void *context)
{
    const plait_object *object;
    const int code =
        plait_store_get(NULL, &(plait_recipe){.init = init, .context = context}, &object);
    plait_store_release(object);
    return code;
}

static int get_as_work(const plait_call *call)
{
    *(long *)call->out = get(NULL, NULL);
    return 0;
}

static int await_getter(const plait_call *call)
{
    *(long *)call->out = result_of(get_as_work, NULL);
    return 0;
}

static int make_by_map(void **value, void *result)
{
    (void)value;
    *(long *)result = mapped(await_getter, NULL);
    return 0;
}

Test(deadlocks, an_initializers_item_waits_for_work_that_needs_the_object)
{
    PLAIT_SCOPE("backend=pthreads");
    long result = -1;
    assert_ok(get(make_by_map, &result));
    cr_assert_eq(result, PLAIT_EDEADLOCK);
}

static gate met;
static plait_lock *locks[2];

static int take_both(void *own)
{
    assert_ok(plait_lock_acquire(own, 0));
    assert_ok(gate_pass(&met));
    const int code = take(locks[own == locks[0]]);
    assert_ok(plait_lock_release(own));
    return code;
}

Test(deadlocks, of_two_threads_that_want_each_others_lock_one_is_refused)
{
    side threads[2];
    for (size_t i = 0; i < 2; i++)
        side_start(&threads[i], take_both, locks[i] = open_lock(i == 0 ? "a" : "b"));
    gate_await(&met, 2);
    gate_open(&met);
    assert_code(side_join(&threads[0]) + side_join(&threads[1]), PLAIT_EDEADLOCK);
}

static int make_with_lock(void **value, void *code)
{
    (void)value;
    test_signal(&met.arrived);
    *(int *)code = take(locks[0]);
    return 0;
}

static int get_with_lock(void *code)
{
    return get(make_with_lock, code);
}

Test(deadlocks, between_a_lock_and_an_initializer_the_lock_is_refused)
{
    locks[0] = open_lock("a");
    assert_ok(plait_lock_acquire(locks[0], 0));
    int code = PLAIT_OK;
    side maker;
    side_start(&maker, get_with_lock, &code);
    gate_await(&met, 1);
    assert_ok(get(NULL, NULL));
    assert_ok(side_join(&maker));
    assert_code(code, PLAIT_EDEADLOCK);
}

static plait_future *knot[3];

/* The first waits for either of the others, which both wait for the first. */
static int wait_in_knot(const plait_call *call)
{
    assert_ok(gate_pass(&met));
    size_t index;
    const bool first = call->arg == &knot[0];
    return plait_future_wait_any(&knot[first], first ? 2 : 1, PLAIT_FOREVER, &index);
}

Test(deadlocks, a_wait_for_any_of_several_circles_is_refused_once)
{
    PLAIT_SCOPE("backend=pthreads workers=3");
    for (size_t i = 0; i < 3; i++)
        knot[i] = submit(wait_in_knot, &knot[i]);
    gate_await(&met, 3);
    gate_open(&met);
    assert_ok(plait_future_wait_all(knot, 3, PLAIT_FOREVER));
    int refused = 0;
    for (size_t i = 0; i < 3; i++)
        refused += consume(knot[i]) != PLAIT_OK;
    cr_assert_eq(refused, 1);
}

/* The graph is first consulted after a second, and nothing tells of a search that finds nothing. */
static int hold_past_a_search(void *lock)
{
    assert_ok(plait_lock_acquire(lock, PLAIT_FOREVER));
    gate_open(&met);
    usleep(1300000);
    return plait_lock_release(lock);
}

static int second_awaits_taker(const plait_call *call)
{
    return call->index == 0 ? 1 : gate_pass(&met) || await_taker(call);
}

static void release_on_error(const plait_error *error, void *lock)
{
    (void)error;
    assert_ok(plait_lock_release(lock));
}

Test(deadlocks, a_lock_that_the_callers_callback_has_released_is_in_no_circle)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    plait_lock *lock = open_lock("a");
    assert_ok(plait_lock_acquire(lock, 0));
    side other;
    side_start(&other, hold_past_a_search, lock);
    long results[2] = {-1, -1};
    plait_map(&(plait_job){.fn = second_awaits_taker,
                           .arg = lock,
                           .count = 2,
                           .out = results,
                           .out_size = sizeof *results,
                           .on_error = release_on_error,
                           .keep_going = 1,
                           .context = lock});
    cr_assert_eq(results[1], PLAIT_OK);
    assert_ok(side_join(&other));
}
