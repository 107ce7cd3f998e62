/* A kill, a pause or an error at each step of the protocol in turn. */
#include "client.h"

#include <errno.h>
#include <signal.h>

TestSuite(faults, .timeout = 300);

typedef enum start { UNUSED, RELEASED, HOLDER_DEAD, STARTS } start;

/* Returns the last token, or 0. */
static uint64_t set_up(start from)
{
    new_lock();
    if (from == UNUSED)
        return 0;
    client *earlier = client_holding(STEADY, NULL);
    const uint64_t token = earlier->token;
    if (from == RELEASED)
        assert_deed(earlier, RELEASE, 0, PLAIT_OK);
    client_end(earlier);
    return token;
}

/* Runs `trial` for step 0, 1, ... until it says that its fault no longer strikes. */
static void each_step(bool (*trial)(start from, fault plan), start from, fault plan)
{
    while (trial(from, plan))
        plan.step++;
    cr_assert_geq(plan.step, 3, "the shim saw too few steps");
}

static bool kill_during(deed what, start from, fault plan)
{
    uint64_t token = set_up(from);
    client *victim = client_start(STEADY, NULL);
    shim_arm(&victim->shim, plan);
    const bool struck = client_do(victim, what, 0) < 0;
    token = victim->token > token ? victim->token : token;
    client_end(victim);

    /* Only an empty directory, which could be Theano's, is worth a wait. */
    client *waiter = client_start(STEADY, NULL);
    const bool empty = exists("cache") && !exists("cache/lock");
    assert_deed(waiter, CYCLE, 0, empty ? PLAIT_ETIMEOUT : PLAIT_OK);
    client_end(waiter);
    waiter = client_holding(HASTY, NULL);
    cr_assert_gt(waiter->token, token);
    assert_deed(waiter, RELEASE, 0, PLAIT_OK);
    client_end(waiter);
    assert_tidy();
    return struck;
}

static bool kill_holder(start from, fault plan)
{
    return kill_during(CYCLE, from, plan);
}

static bool kill_breaker(start from, fault plan)
{
    return kill_during(BREAK, from, plan);
}

Test(faults, a_holder_killed_at_any_step_blocks_nobody)
{
    each_step(kill_holder, UNUSED, (fault){STEP_CHANGE, .signal = SIGKILL});
    each_step(kill_holder, HOLDER_DEAD, (fault){STEP_CHANGE, .signal = SIGKILL});
}

Test(faults, a_breaker_killed_at_any_step_blocks_nobody)
{
    each_step(kill_breaker, HOLDER_DEAD, (fault){STEP_CHANGE, .signal = SIGKILL});
}

/* Whatever the paused one was about to do, it cannot harm who came after it. */
static bool pause_contender(start from, fault plan)
{
    set_up(from);
    client *paused = client_start(BRIEF, NULL);
    shim_arm(&paused->shim, plan);
    const bool struck = client_do(paused, CYCLE, 0) < 0;
    client *next = client_holding(HASTY, NULL);
    if (struck) {
        client_signal(paused, SIGCONT);
        const int code = client_wait(paused);
        cr_assert(code == PLAIT_OK || code == PLAIT_ETIMEOUT || code == PLAIT_ELOST, "step %u: %s",
                  plan.step, paused->message);
    }
    cr_assert_lt(paused->token, next->token);
    shim_disarm(&paused->shim);
    assert_deed(paused, ACQUIRE, 0, PLAIT_ETIMEOUT);
    assert_deed(next, CHECK, 0, PLAIT_OK);
    assert_deed(next, RELEASE, 0, PLAIT_OK);
    client_end(paused);
    client_end(next);
    assert_tidy();
    return struck;
}

Test(faults, a_taker_paused_at_any_step_leaves_its_successor_alone)
{
    each_step(pause_contender, HOLDER_DEAD, (fault){STEP_CHANGE, .signal = SIGSTOP});
}

Test(faults, a_first_user_paused_at_any_step_leaves_its_successor_alone)
{
    each_step(pause_contender, UNUSED, (fault){STEP_CHANGE, .signal = SIGSTOP});
}

/* Theano's lock is judged stale, and changes hands just before it is moved. */
Test(faults, a_fresh_foreign_lock_is_put_back)
{
    set_up(RELEASED);
    make_directory("cache");
    write_file("cache/lock", "7_1111111111_elm\n");
    client *taker = client_start(HASTY, NULL);
    shim_arm(&taker->shim, (fault){STEP_RENAME, .step = 1, .signal = SIGSTOP});
    while (client_do(taker, ACQUIRE, 0) >= 0)
        cr_assert_eq(taker->code, PLAIT_ETIMEOUT);
    write_file("cache/lock", "8_2222222222_elm\n");
    client_signal(taker, SIGCONT);
    cr_assert_eq(client_wait(taker), PLAIT_ETIMEOUT);
    cr_assert_str_eq(read_file("cache/lock"), "8_2222222222_elm\n");
    client_end(taker);
}

static int cycle(plait_lock *lock)
{
    const int code = plait_lock_acquire(lock, 0);
    if (code != PLAIT_OK)
        return code;
    const int checked = plait_lock_check(lock);
    cr_assert_neq(checked, PLAIT_ELOST, "%s", plait_last_error()->message);
    return plait_lock_release(lock);
}

/* Returns whether the fault struck. This process lives on, so nothing may stay in its name. */
static bool fail_step(start from, fault plan, int *code)
{
    set_up(from);
    PLAIT_SCOPE(STEADY " lock.poll_min=1ms lock.poll_max=1ms");
    const size_t fds = test_fd_count();
    plait_lock *lock = open_lock();
    shim_arm(the_shim, plan);
    *code = cycle(lock);
    const bool struck = shim_disarm(the_shim);
    plait_lock_close(lock);
    cr_assert_leq(test_fd_count(), fds + 1); /* the host may start a thread with a descriptor */

    client *next = client_start(STEADY, NULL);
    cr_assert_eq(client_do(next, CYCLE, 0), PLAIT_OK, "step %u: %s", plan.step, next->message);
    client_end(next);
    assert_tidy();
    return struck;
}

static bool ride_out(start from, fault plan)
{
    int code = PLAIT_OK;
    const bool struck = fail_step(from, plan, &code);
    cr_assert_eq(code, PLAIT_OK, "step %u: %s", plan.step, plait_last_error()->message);
    return struck;
}

Test(faults, a_stale_handle_at_any_step_is_retried)
{
    each_step(ride_out, UNUSED, (fault){STEP_ANY, .error = ESTALE});
    each_step(ride_out, HOLDER_DEAD, (fault){STEP_ANY, .error = ESTALE});
}

Test(faults, a_step_that_happened_but_reported_failure_is_recognised)
{
    const unsigned kinds = STEP_RENAME | STEP_LINK;
    each_step(ride_out, UNUSED, (fault){kinds, .error = ENOENT, .happens = true});
    each_step(ride_out, HOLDER_DEAD, (fault){kinds, .error = ENOENT, .happens = true});
    each_step(ride_out, HOLDER_DEAD, (fault){kinds, .error = EIO, .happens = true, .lasts = true});
}

static bool fill_disk(start from, fault plan)
{
    int code = PLAIT_OK;
    const bool struck = fail_step(from, plan, &code);
    cr_assert(code == PLAIT_OK || code == PLAIT_ESYSTEM, "%s", plait_last_error()->message);
    if (plan.step == 0)
        cr_assert_eq(code, PLAIT_ESYSTEM);
    if (code != PLAIT_OK)
        assert_message("No space left on device; make room");
    return struck;
}

Test(faults, a_full_disk_at_any_step_leaves_nothing_blocking)
{
    for (start from = UNUSED; from < STARTS; from++) {
        each_step(fill_disk, from, (fault){STEP_GROW | STEP_LINK, .error = ENOSPC, .lasts = true});
        each_step(fill_disk, from, (fault){STEP_RENAME, .error = ENOSPC});
    }
}

Test(faults, a_fault_that_does_not_pass_ends_the_wait)
{
    new_lock();
    PLAIT_SCOPE("lock.retries=3");
    plait_lock *lock = open_lock();
    shim_arm(the_shim, (fault){STEP_ANY, .error = ESTALE, .lasts = true});
    cr_assert_neq(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_OK);
    assert_message("Stale file handle");
    cr_assert_leq(the_shim->steps, 8);
    shim_disarm(the_shim);
    plait_lock_close(lock);
}

Test(faults, a_file_system_without_links_is_refused)
{
    int code = PLAIT_OK;
    fail_step(UNUSED, (fault){STEP_LINK, .error = EPERM, .lasts = true}, &code);
    cr_assert_eq(code, PLAIT_ESYSTEM);
    assert_message("hard links");
}

Test(faults, a_holder_hears_of_failing_heartbeats_and_recovers)
{
    new_lock();
    client *holder = client_holding(BRIEF " lock.retries=1000000", NULL);
    shim_arm(&holder->shim, (fault){STEP_ANY, .error = EIO, .lasts = true});
    for (unsigned heard = 1; holder->trouble != PLAIT_ETIMEOUT; heard++)
        cr_assert(test_await(&holder->troubles, heard));
    shim_disarm(&holder->shim);
    assert_deed(holder, CHECK, 0, PLAIT_OK);
    assert_deed(holder, RELEASE, 0, PLAIT_OK);
    client_end(holder);
    assert_tidy();
}
