/* Work that blocks on a lock or an initializer, whose holder waits for work queued behind it. */
#include "support/futures.h"

TestSuite(blocked, .timeout = 60);

#define PATIENCE 30.0

static plait_lock *lock;
static plait_future *ahead;
static gate opened = {.open = 1};

static int take_lock(const plait_call *call)
{
    (void)call;
    const int code = plait_lock_acquire(lock, PLAIT_FOREVER);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

static void hold_lock(void)
{
    assert_ok(plait_lock_open(&lock, "blocked", PLAIT_REACH_WORKERS));
    assert_ok(plait_lock_acquire(lock, PLAIT_FOREVER));
}

/* Waits for `needed` with the lock, and then lets `ahead` have it. */
static void wait_as_holder(plait_future *needed)
{
    assert_ok(plait_future_wait(needed, PATIENCE));
    assert_ok(consume(needed));
    assert_ok(plait_lock_release(lock));
    assert_ok(consume(ahead));
    plait_lock_close(lock);
}

Test(blocked, the_holder_of_a_lock_may_wait_for_a_call_behind_one_that_needs_the_lock)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    hold_lock();
    ahead = submit(take_lock, NULL);
    wait_as_holder(submit(pass_gate, &opened));
}

static int resolve(const plait_call *call)
{
    return plait_promise_resolve((plait_promise *)call->arg, NULL, 0);
}

Test(blocked, the_holder_of_a_lock_may_wait_for_a_promise_that_such_a_call_completes)
{
    PLAIT_SCOPE("backend=serial");
    plait_promise *promise;
    plait_future *promised;
    assert_ok(plait_promise_new(&promise, &promised));
    hold_lock();
    ahead = submit(take_lock, NULL);
    plait_future *behind = submit(resolve, promise);
    wait_as_holder(promised);
    assert_ok(consume(behind));
    plait_promise_free(promise);
}

static int get_object(const plait_call *call);

static int make_with_calls(void **value, void *context)
{
    (void)value, (void)context;
    ahead = submit(get_object, NULL);
    plait_future *behind = submit(pass_gate, &opened);
    const int code = plait_future_wait(behind, PATIENCE);
    plait_future_free(behind);
    return code;
}

static int get_object(const plait_call *call)
{
    (void)call;
    const plait_object *object;
    const int code = plait_store_get(NULL, &(plait_recipe){.init = make_with_calls}, &object);
    plait_store_release(object);
    return code;
}

Test(blocked, an_initializer_may_wait_for_a_call_behind_one_that_needs_its_object)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    assert_ok(get_object(NULL));
    assert_ok(consume(ahead));
}

Test(blocked, a_holder_overtakes_no_call_that_is_at_work)
{
    PLAIT_SCOPE("backend=serial");
    gate held = {0};
    hold_lock();
    ahead = submit(pass_gate, &held);
    plait_future *second = submit(pass_gate, &opened);
    plait_future *third = submit(pass_gate, &(gate){.open = 1});
    assert_code(plait_future_wait(third, 0.02), PLAIT_ETIMEOUT);
    gate_open(&held);
    wait_as_holder(third);
    cr_assert_eq(opened.arrived, 1);
    assert_ok(consume(second));
}

Test(blocked, a_call_that_needs_the_lock_of_its_waiter_is_an_error)
{
    PLAIT_SCOPE("backend=pthreads");
    hold_lock();
    assert_code(consume(submit(take_lock, NULL)), PLAIT_EFAILED);
    assert_message("is waiting for this background work");
    plait_lock_close(lock);
}

static int make_from_itself(void **value, void *context)
{
    (void)value, (void)context;
    return consume(submit(get_object, NULL));
}

Test(blocked, an_initializer_that_needs_itself_through_a_future_is_an_error)
{
    PLAIT_SCOPE("backend=pthreads");
    const plait_object *object;
    assert_code(plait_store_get(NULL, &(plait_recipe){.init = make_from_itself}, &object),
                PLAIT_EFAILED);
    assert_message("in a circle");
}
