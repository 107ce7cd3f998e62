/* What the core does when a transport loses, repeats or damages messages. */
#include "support/items.h"
#include "support/loopback.h"

static void use_loopback(void)
{
    assert_ok(plait_plugin_register(loopback_init));
    assert_ok(plait_push("backend=loopback workers=2 max_deliveries=3"));
}

TestSuite(transports, .init = use_loopback);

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

static size_t kept;
static bool was_cut;

static void cut(char *message, size_t *size)
{
    (void)message;
    was_cut = was_cut || kept < *size;
    *size = kept < *size ? kept : *size;
}

Test(transports, a_message_that_is_cut_anywhere_is_refused)
{
    const plait_job job = triple_job(1);
    const loopback_hooks hooks[] = {{.job = cut}, {.chunk = cut}, {.reply = cut}};
    for (size_t i = 0; i < 3; i++) {
        loopback = hooks[i];
        for (kept = 0, was_cut = true; was_cut; kept++) {
            was_cut = false;
            const int code = plait_map(&job);
            cr_assert_eq(code, was_cut ? PLAIT_EBACKEND : PLAIT_OK, "hook %zu at %zu", i, kept);
        }
        cr_assert_gt(kept, 40);
    }
}

static void next_version(char *message, size_t *size)
{
    (void)size;
    uint32_t tag;
    memcpy(&tag, message, sizeof tag);
    tag++;
    memcpy(message, &tag, sizeof tag);
}

Test(transports, another_version_is_refused_by_name)
{
    const plait_job job = triple_job(1);
    loopback.job = next_version;
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("has version 2, but this library speaks version 1");
}

static const char *damaged;

/* Changes the first letter of the field that follows the text `damaged`. */
static void damage_field(char *message, size_t *size)
{
    char *text = memmem(message, *size, damaged, strlen(damaged) + 1);
    text[strlen(damaged) + 1 + sizeof(uint64_t)] = 'X';
}

Test(transports, another_build_is_refused_unless_it_is_allowed)
{
    const plait_job job = triple_job(3);
    loopback.job = damage_field;
    damaged = "items.c";
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("task \"triple\" is from build X");
    assert_message("but the worker runs build ");
    PLAIT_SCOPE("any_build=true");
    assert_ok(plait_map(&job));
    assert_tripled(&job);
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

static int check_alignment(const plait_call *call)
{
    return ((uintptr_t)call->in | (uintptr_t)call->out) % 32 != 0;
}
PLAIT_TASK(check_alignment);

Test(transports, items_are_aligned_for_their_size_whatever_the_message_is)
{
    static _Alignas(32) char in[100][32];
    static _Alignas(32) char out[100][32];
    assert_ok(plait_map(&(plait_job){
        .fn = check_alignment, .count = 100, .in = in, .in_size = 32, .out = out, .out_size = 32}));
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

#if defined(__x86_64__)
static void trap_everything(char *message, size_t *size)
{
    (void)size;
    enum { FLOAT_MODE_AT = 60 };
    memset(message + FLOAT_MODE_AT, 0, sizeof(uint32_t));
}

Test(transports, a_floating_point_mode_cannot_make_the_library_trap)
{
    const plait_job job = triple_job(100);
    loopback.job = trap_everything;
    assert_ok(plait_map(&job));
    assert_tripled(&job);
}
#endif
