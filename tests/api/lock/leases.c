/* Heartbeats and trouble, over a backend whose answers the test scripts. */
#include "support/locks.h"

static const plait_host *host;
static atomic_int renew_answer;
static atomic_bool hang;
static atomic_uint unhung;
static atomic_uint renewals;
static atomic_uint healthy_renewals;
static atomic_uint release_faults;
static atomic_uint withdrawals;
static atomic_uint troubles[PLAIT_ELIMIT];

static int scripted_acquire(plait_lock_claim *claim, double timeout)
{
    (void)timeout;
    claim->token = 1;
    return PLAIT_OK;
}

static int scripted_release(plait_lock_claim *claim)
{
    (void)claim;
    if (release_faults == 0)
        return PLAIT_OK;
    release_faults--;
    return host->fail(PLAIT_AGAIN, "the line is busy");
}

static void scripted_withdraw(plait_lock_claim *claim)
{
    (void)claim;
    withdrawals++;
}

static int scripted_renew(plait_lock_claim *claim)
{
    if (strcmp(claim->name, "healthy") == 0) {
        test_signal(&healthy_renewals);
        return PLAIT_OK;
    }
    const int code = renew_answer;
    test_signal(&renewals);
    if (hang)
        test_await(&unhung, 1);
    return code == PLAIT_OK ? code : host->fail(code, "the server says no");
}

static const plait_plugin *scripted_init(const plait_host *given)
{
    static const plait_lock_backend lock = {.size = sizeof lock,
                                            .extent = PLAIT_LOCK_CLUSTER,
                                            .flags = PLAIT_LOCK_LEASED,
                                            .acquire = scripted_acquire,
                                            .release = scripted_release,
                                            .withdraw = scripted_withdraw,
                                            .renew = scripted_renew};
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "scripted", .summary = "", .lock = &lock};
    host = given;
    return &plugin;
}

static void on_trouble(const plait_error *why, void *context)
{
    (void)context;
    test_signal(&troubles[why->code]);
}

static plait_lock *lock;

static void take_scripted(void)
{
    assert_ok(plait_plugin_register(scripted_init));
    test_push("lock.cluster=scripted lock.lease=60ms lock.retries=2");
    lock = lock_open("a", PLAIT_REACH_CLUSTER);
    plait_lock_on_trouble(lock, on_trouble, NULL);
    assert_ok(plait_lock_acquire(lock, 0));
}

static void finish(void)
{
    plait_lock_close(lock);
    plait_pop();
}

TestSuite(leases, .init = take_scripted, .fini = finish);

Test(leases, heartbeats_need_no_call_and_end_with_the_release)
{
    cr_assert(test_await(&renewals, 30));
    assert_ok(plait_lock_release(lock));
    const unsigned at_release = renewals;
    plait_lock *healthy = lock_take("healthy", PLAIT_REACH_CLUSTER);
    cr_assert(test_await(&healthy_renewals, 3));
    cr_assert_eq(renewals, at_release);
    plait_lock_close(healthy);
}

Test(leases, failing_heartbeats_make_a_holder_uncertain_until_one_succeeds)
{
    renew_answer = PLAIT_AGAIN;
    cr_assert(test_await(&troubles[PLAIT_EBACKEND], 1));
    cr_assert(test_await(&troubles[PLAIT_ETIMEOUT], 1));
    cr_assert(test_await(&renewals, renewals + 15));
    assert_code(plait_lock_check(lock), PLAIT_ETIMEOUT);
    cr_assert_eq(troubles[PLAIT_EBACKEND], 1);
    renew_answer = PLAIT_OK;
    /* A loaded machine can pause us for a whole lease at any point. */
    int code = PLAIT_ETIMEOUT;
    for (int i = 0; i < 100 && code == PLAIT_ETIMEOUT; i++)
        code = plait_lock_check(lock);
    assert_ok(code);
    assert_ok(plait_lock_release(lock));
}

Test(leases, a_hung_heartbeat_delays_neither_the_warning_nor_other_leases)
{
    plait_lock *healthy = lock_take("healthy", PLAIT_REACH_CLUSTER);
    hang = true;
    cr_assert(test_await(&troubles[PLAIT_ETIMEOUT], 1));
    cr_assert(test_await(&healthy_renewals, healthy_renewals + 5));
    assert_code(plait_lock_check(lock), PLAIT_ETIMEOUT);
    test_signal(&unhung);
    plait_lock_close(healthy);
}

Test(leases, a_loss_is_told_once_and_is_for_good)
{
    assert_ok(plait_lock_acquire(lock, 0));
    renew_answer = PLAIT_ELOST;
    cr_assert(test_await(&troubles[PLAIT_ELOST], 1));
    renew_answer = PLAIT_OK;
    assert_code(plait_lock_check(lock), PLAIT_ELOST);
    assert_message("the server says no");
    assert_code(plait_lock_acquire(lock, 0), PLAIT_ELOST);
    assert_code(plait_lock_release(lock), PLAIT_ELOST);
    assert_code(plait_lock_release(lock), PLAIT_ELOST);
    assert_code(plait_lock_release(lock), PLAIT_ESTATE);
    cr_assert_eq(troubles[PLAIT_ELOST], 1);
    assert_ok(lock_try(lock));
}

Test(leases, a_release_is_retried_and_then_withdrawn)
{
    release_faults = 2;
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(withdrawals, 0);
    release_faults = 3;
    assert_code(lock_try(lock), PLAIT_EBACKEND);
    assert_message("the line is busy");
    cr_assert_eq(withdrawals, 1);
    assert_code(plait_lock_release(lock), PLAIT_ESTATE);
}
