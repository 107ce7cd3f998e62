/* What the core gives every backend. */
#include "support/locks.h"

#include <math.h>

TestSuite(holding, .init = lock_setup);

Test(holding, threads_exclude_each_other_through_any_handle)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        plait_lock *other = lock_open("a", kind->reach);
        assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
        assert_code(in_thread(lock_try, other), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));
        assert_ok(in_thread(lock_try, other));
        plait_lock_close(lock);
        plait_lock_close(other);
    }
}

Test(holding, reentry_is_counted_across_handles)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *first = lock_take("a", kind->reach);
        const uint64_t token = plait_lock_token(first);
        plait_lock *second = lock_take("a", kind->reach);
        assert_ok(plait_lock_acquire(first, 0));
        cr_assert_eq(plait_lock_token(second), token);
        for (int i = 0; i < 3; i++) {
            assert_code(in_thread(lock_try, first), PLAIT_ETIMEOUT);
            assert_ok(plait_lock_release(first));
        }
        assert_ok(in_thread(lock_try, first));
        assert_code(plait_lock_release(second), PLAIT_ESTATE);
        plait_lock_close(first);
        plait_lock_close(second);
    }
}

Test(holding, closing_undoes_only_that_handles_acquires)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *probe = lock_open("a", kind->reach);
        plait_lock *first = lock_take("a", kind->reach);
        plait_lock *second = lock_take("a", kind->reach);
        assert_ok(plait_lock_acquire(first, 0));
        plait_lock_close(first);
        assert_code(in_thread(lock_try, probe), PLAIT_ETIMEOUT);
        plait_lock_close(second);
        assert_ok(in_thread(lock_try, probe));
        plait_lock_close(probe);
    }
}

static int release(void *lock)
{
    return plait_lock_release(lock);
}

static int check(void *lock)
{
    return plait_lock_check(lock);
}

static int token_or_nothing(void *lock)
{
    return plait_lock_token(lock) != 0;
}

Test(holding, only_the_holder_releases_checks_or_has_a_token)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        assert_code(in_thread(release, lock), PLAIT_ESTATE);
        assert_code(in_thread(check, lock), PLAIT_ESTATE);
        cr_assert_eq(in_thread(token_or_nothing, lock), 0);
        assert_ok(plait_lock_check(lock));
        assert_ok(plait_lock_release(lock));
        plait_lock_close(lock);
    }
}

Test(holding, tokens_rise_even_when_nobody_has_the_lock_open_between_grants)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        uint64_t last = 0;
        for (int i = 0; i < 20; i++) {
            plait_lock *lock = lock_take("a", kind->reach);
            cr_assert_gt(plait_lock_token(lock), last);
            cr_assert_null(plait_lock_takeover(lock));
            last = plait_lock_token(lock);
            plait_lock_close(lock);
        }
    }
}

Test(holding, many_locks_are_held_at_once_and_leave_no_descriptor)
{
    enum { MANY = 100 };
    /* The table of all workers' locks is one file, for as long as the process lives. */
    plait_lock_close(lock_open("any", PLAIT_REACH_WORKERS));
    const size_t descriptors = test_fd_count();
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *locks[MANY];
        for (int i = 0; i < MANY; i++) {
            char name[16];
            snprintf(name, sizeof name, "n%d", i);
            locks[i] = lock_take(name, kind->reach);
        }
        for (int i = 0; i < MANY; i++) {
            assert_code(in_thread(lock_try, locks[i]), PLAIT_ETIMEOUT);
            assert_ok(plait_lock_release(locks[i]));
            plait_lock_close(locks[i]);
        }
    }
    cr_assert_eq(test_fd_count(), descriptors);
}

Test(holding, a_guard_releases_at_the_end_of_its_block_unless_kept)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_WORKERS);
    {
        PLAIT_LOCK_GUARD(guard, lock, PLAIT_FOREVER);
        assert_ok(guard.code);
        assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
    }
    assert_ok(in_thread(lock_try, lock));
    {
        PLAIT_LOCK_GUARD(guard, lock, 0);
        plait_lock_guard_keep(&guard);
        PLAIT_LOCK_GUARD(failed, lock, -1);
        assert_code(failed.code, PLAIT_EINVAL);
    }
    assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
    plait_lock_close(lock);
}

static atomic_uint step;

static int hold_and_end(void *lock)
{
    const unsigned begin = step;
    const int code = plait_lock_acquire(lock, 0);
    test_signal(&step);
    test_await(&step, begin + 2);
    return code;
}

Test(holding, a_thread_that_ends_releases_though_its_handle_is_gone)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_open("a", kind->reach);
        const unsigned begin = step;
        side thread;
        side_start_in_scope(&thread, hold_and_end, lock);
        cr_assert(test_await(&step, begin + 1));
        plait_lock_close(lock);
        lock = lock_open("a", kind->reach);
        assert_code(lock_try(lock), PLAIT_ETIMEOUT);
        plait_lock_close(lock);
        test_signal(&step);
        assert_ok(side_join(&thread));
        plait_lock_close(lock_take("a", kind->reach));
    }
}

Test(holding, disabled_locks_exclude_nobody_and_stay_balanced)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = lock_open("a", kind->reach);
        test_push("lock.enabled=false");
        assert_ok(plait_lock_acquire(lock, 0));
        assert_ok(plait_lock_check(lock));
        cr_assert_eq(plait_lock_token(lock), 0);
        plait_pop();
        assert_ok(in_thread(lock_try, lock));

        assert_ok(plait_lock_acquire(lock, 0));
        test_push("lock.enabled=false");
        assert_ok(in_thread(lock_try, lock));
        assert_ok(lock_try(lock));
        plait_pop();
        assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);

        test_push("lock.enabled=false");
        assert_ok(plait_lock_release(lock));
        plait_pop();
        assert_ok(in_thread(lock_try, lock));
        assert_ok(plait_lock_release(lock));
        assert_code(plait_lock_release(lock), PLAIT_ESTATE);
        plait_lock_close(lock);
    }
}

Test(holding, disabled_locks_need_no_working_backend)
{
    test_push("lock.enabled=false lock.host=nonesuch");
    plait_lock *lock = lock_take("a", PLAIT_REACH_HOST);
    assert_ok(plait_lock_release(lock));
    plait_pop();
    assert_code(plait_lock_acquire(lock, 0), PLAIT_EBACKEND);
    assert_message("nonesuch");
    plait_lock_close(lock);
}

Test(holding, a_lock_that_was_just_used_is_checked_like_any_other)
{
    plait_lock *lock = lock_take("a", PLAIT_REACH_WORKERS);
    assert_ok(plait_lock_release(lock));
    plait_push("lock.lease=soon");
    assert_code(plait_lock_acquire(lock, 1), PLAIT_ECONFIG);
    plait_pop();
    assert_code(plait_lock_acquire(lock, -1), PLAIT_EINVAL);
    test_push("lock.enabled=false");
    assert_ok(plait_lock_acquire(lock, 1));
    plait_pop();
    assert_ok(in_thread(lock_try, lock));
    assert_ok(plait_lock_release(lock));

    /* A record that was dropped with a count of two starts from one again. */
    plait_lock *other = lock_take("a", PLAIT_REACH_WORKERS);
    assert_ok(plait_lock_acquire(other, 1));
    plait_lock_close(other);
    for (int i = 0; i < 2; i++) {
        assert_ok(plait_lock_acquire(lock, 1));
        assert_code(in_thread(lock_try, lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));
        assert_ok(in_thread(lock_try, lock));
    }
    plait_lock_close(lock);
}

Test(holding, a_bad_scope_fails_an_acquire_but_not_a_release)
{
    plait_lock *lock = lock_take("a", PLAIT_REACH_HOST);
    PLAIT_SCOPE("lock.lease=soon");
    assert_code(plait_lock_acquire(lock, 0), PLAIT_ECONFIG);
    assert_ok(plait_lock_release(lock));
    plait_lock_close(lock);
}

Test(holding, bad_arguments_are_refused)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_WORKERS);
    char text[8];
    assert_code(plait_lock_acquire(lock, NAN), PLAIT_EINVAL);
    assert_code(plait_lock_owner(lock, text, 0), PLAIT_EINVAL);
    plait_lock_close(lock);
    assert_code(plait_lock_open(NULL, "a", PLAIT_REACH_HOST), PLAIT_EINVAL);
    assert_code(plait_lock_open(&lock, "a", (plait_reach)3), PLAIT_EINVAL);
    cr_assert_null(lock);
    assert_code(plait_lock_acquire(NULL, 0), PLAIT_EINVAL);
    assert_code(plait_lock_release(NULL), PLAIT_EINVAL);
    assert_code(plait_lock_check(NULL), PLAIT_EINVAL);
    assert_code(plait_lock_break(NULL), PLAIT_EINVAL);
    assert_code(plait_lock_owner(NULL, text, sizeof text), PLAIT_EINVAL);
    cr_assert_eq(plait_lock_token(NULL), 0);
    plait_lock_close(NULL);
}

Test(holding, a_backend_that_does_not_reach_far_enough_is_refused)
{
    plait_lock *lock = NULL;
    PLAIT_SCOPE("lock.workers=serial lock.host=fork lock.cluster=flock");
    assert_code(plait_lock_open(&lock, "a", PLAIT_REACH_WORKERS), PLAIT_EUNSUPPORTED);
    assert_message("has no locks");
    assert_code(plait_lock_open(&lock, "a", PLAIT_REACH_HOST), PLAIT_EUNSUPPORTED);
    assert_code(plait_lock_open(&lock, "a", PLAIT_REACH_CLUSTER), PLAIT_EUNSUPPORTED);
    assert_message("lock.cluster");
}
