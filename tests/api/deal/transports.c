/* What the core does when a transport loses or repeats messages. */
#include "support/items.h"
#include "support/loopback.h"

TestSuite(transports, .init = loopback_setup);

static unsigned sent;

static int lose_every_third(void)
{
    return sent++ % 3 == 0 ? 1 : -1;
}

static void note_progress(const plait_progress *progress, void *context)
{
    *(size_t *)context = progress->done;
}

Test(transports, lost_chunks_run_again_and_each_result_counts_once)
{
    PLAIT_SCOPE("max_deliveries=50");
    loopback = (loopback_hooks){.lose = lose_every_third, .twice = 1};
    size_t done = 0;
    plait_job job = triple_job(5000);
    job.on_progress = note_progress;
    job.context = &done;
    assert_ok(plait_map(&job));
    assert_tripled(&job);
    cr_assert_eq(done, job.count);
}

static int lose_started(void)
{
    sent++;
    return 1;
}

static int lose_unstarted(void)
{
    return 0;
}

Test(transports, deliveries_are_bounded)
{
    const plait_job job = triple_job(1);
    loopback.lose = lose_started;
    assert_code(plait_map(&job), PLAIT_ELOST);
    assert_message("item 0 went to a worker that was lost, 3 times: the cable was cut");
    cr_assert_eq(sent, 3);
    loopback.lose = lose_unstarted;
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("without a result: the cable was cut");
}

Test(transports, a_job_that_is_not_self_contained_is_told_what_it_lacks)
{
    assert_code(plait_map(&(plait_job){.fn = do_nothing, .count = 1}), PLAIT_EUNSUPPORTED);
    assert_message("PLAIT_TASK");
    plait_job job = triple_job(1);
    job.arg = "text";
    assert_code(plait_map(&job), PLAIT_EUNSUPPORTED);
    assert_message("`arg_size`");
}

static int lose_the_first(void)
{
    return sent++ == 0 ? 1 : -1;
}

static int fail_until_a_reply_is_sent(const plait_call *call)
{
    return sent == 0 ? 1 : triple(call);
}
PLAIT_TASK(fail_until_a_reply_is_sent);

Test(transports, a_failure_whose_reply_was_lost_does_not_stop_its_worker_for_good)
{
    loopback.lose = lose_the_first;
    plait_job job = triple_job(100);
    job.fn = fail_until_a_reply_is_sent;
    assert_ok(plait_map(&job));
    assert_tripled(&job);
}

static bool between_items;
static bool died;

static int pass_at_the_second_attempt(const plait_call *call)
{
    between_items = call->attempt == 1;
    return call->attempt == 1 ? triple(call) : 1;
}
PLAIT_TASK(pass_at_the_second_attempt);

static int end_of_chunk(void)
{
    between_items = false;
    return -1;
}

static bool die_once_between_items(void)
{
    const bool now = between_items && !died;
    died = died || now;
    return now;
}

Test(transports, a_death_between_items_does_not_charge_one_with_anothers_attempts)
{
    loopback = (loopback_hooks){.lose = end_of_chunk, .dies = die_once_between_items};
    plait_job job = triple_job(5000);
    job.fn = pass_at_the_second_attempt;
    job.retries = 1;
    assert_ok(plait_map(&job));
    cr_assert(died);
    assert_tripled(&job);
}
