/* Waits: how they end, and what they tell. */
#include "support/locks.h"

#include <time.h>

TestSuite(waiting, .init = lock_setup);

static int wait_briefly(void *lock)
{
    const double start = test_now();
    const int code = plait_lock_acquire(lock, 0.03);
    return test_now() - start >= 0.03 ? code : -1;
}

static plait_cancel *cancel;

static int wait_for_good(void *lock)
{
    const int code = plait_lock_acquire_cancellable(lock, PLAIT_FOREVER, cancel);
    return code == PLAIT_OK ? plait_lock_release(lock) : code;
}

Test(waiting, a_timed_wait_lasts_its_time_and_leaves_no_trace)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        assert_code(in_thread(wait_briefly, lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));
        assert_ok(in_thread(lock_try, lock));
        plait_lock_close(lock);
    }
}

/* Returns once the thread is waiting. */
static void start_waiter(side *thread, plait_lock *lock)
{
    log_capture();
    PLAIT_SCOPE("log=warning lock.quiet=0");
    const unsigned before = log_count("waiting for lock");
    side_start_in_scope(thread, wait_for_good, lock);
    log_await("waiting for lock", before + 1);
}

Test(waiting, an_endless_wait_ends_with_the_release)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        side thread;
        start_waiter(&thread, lock);
        assert_ok(plait_lock_release(lock));
        assert_ok(side_join(&thread));
        plait_lock_close(lock);
    }
}

Test(waiting, a_cancel_token_ends_an_endless_wait_and_prevents_the_next)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        assert_ok(plait_cancel_new(&cancel));
        side thread;
        start_waiter(&thread, lock);
        plait_cancel_trigger(cancel);
        assert_code(side_join(&thread), PLAIT_ECANCELLED);
        assert_ok(plait_lock_release(lock));
        assert_code(wait_for_good(lock), PLAIT_ECANCELLED);
        plait_cancel_free(cancel);
        plait_lock_close(lock);
    }
}

Test(waiting, the_owner_is_logged_once_or_at_debug_level_on_every_check)
{
    log_capture();
    plait_lock *lock = lock_open("it's", PLAIT_REACH_CLUSTER);
    const pid_t holder = holder_start(lock);
    char pid[32];
    snprintf(pid, sizeof pid, "pid %d", holder);
    PLAIT_SCOPE("log=warning");
    assert_code(plait_lock_acquire(lock, 0.02), PLAIT_ETIMEOUT);
    assert_message(pid);
    cr_assert_eq(log_count("waiting for lock"), 0, "the first wait is quiet");

    PLAIT_SCOPE("lock.quiet=10ms");
    assert_code(plait_lock_acquire(lock, 1.2), PLAIT_ETIMEOUT);
    cr_assert_eq(log_count(pid), 1);
    cr_assert_eq(log_count("plait lock --reach cluster --break '/"), 1);
    cr_assert_eq(log_count("/it'\\''s.cluster'"), 1);

    PLAIT_SCOPE("log=debug");
    side thread;
    side_start_in_scope(&thread, wait_for_good, lock);
    log_await("waiting for lock", 5);
    assert_ok(holder_finish(holder));
    assert_ok(side_join(&thread));
    plait_lock_close(lock);
}

static atomic_uint waits[PLAIT_ELIMIT];

static void observe(const plait_event *event)
{
    if (event->kind == PLAIT_EVENT_LOCK_WAIT && strcmp(event->label, "a") == 0 &&
        strcmp(event->backend, "flock") == 0 && event->end > event->start)
        waits[event->code]++;
}

static const plait_plugin *observer_init(const plait_host *host)
{
    (void)host;
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "watcher", .summary = "", .observe = observe};
    return &plugin;
}

Test(waiting, observers_are_told_of_waits_only)
{
    assert_ok(plait_plugin_register(observer_init));
    PLAIT_SCOPE("observers=watcher");
    plait_lock *lock = lock_take("a", PLAIT_REACH_HOST);
    cr_assert_eq(waits[PLAIT_OK], 0);
    side thread;
    start_waiter(&thread, lock);
    assert_ok(plait_lock_release(lock));
    assert_ok(side_join(&thread));
    cr_assert_eq(waits[PLAIT_OK], 1);
    plait_lock_close(lock);
}
