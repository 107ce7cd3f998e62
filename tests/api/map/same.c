/* Small things that could make one backend's answer differ from another's. */
#include "support/items.h"

#include <plait/plugin.h>

#include <fenv.h>
#include <stdio.h>

Test(same, automatic_batches_fail_the_same_items)
{
    enum { COUNT = 100000 };
    static int status[COUNT];
    const size_t bad = 77777;
    plait_job job = triple_job(COUNT);
    job.fn = triple_or_fail;
    job.arg = &bad;
    job.batch = PLAIT_BATCH_AUTO;
    job.status = status;
    job.keep_going = 1;
    EACH_BACKEND(backend, test_backends, "workers=3")
    {
        assert_code(plait_map(&job), PLAIT_EFAILED);
        cr_assert_str_eq(plait_last_error()->message, "items 77776 to 77791 failed: bad row 77777");
        for (size_t i = 0; i < COUNT; i++)
            if (status[i] != (i / 16 == bad / 16 ? PLAIT_EFAILED : PLAIT_OK))
                cr_assert_fail("%s: item %zu has status %d", backend, i, status[i]);
    }
}

static int note_count(const plait_call *call)
{
    if (call->index == 0)
        *(size_t *)call->arg = call->count;
    return 0;
}

static int no_value(const plait_call *call)
{
    *(char *)call->out = 0;
    return note_count(call);
}

static int no_sum(const plait_call *call)
{
    *(char *)call->out = 0;
    return 0;
}

/* They are those of the first release, since they decide the bits of results. */
Test(same, automatic_batches_follow_from_the_count)
{
    static const struct {
        size_t count, batch;
    } cases[] = {{63, 1}, {100, 2}, {1000, 16}, {100000, 16}, {1000000, 128}, {100000000, 1024}};
    EACH_BACKEND(backend, test_teams, "workers=3")
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        size_t batch = 0;
        plait_job job = {.fn = note_count,
                         .count = cases[i].count,
                         .arg = &batch,
                         .batch = PLAIT_BATCH_AUTO,
                         .needs = PLAIT_NEED_SHARED_MEMORY};
        assert_ok(plait_map(&job));
        cr_assert_eq(batch, cases[i].batch, "%s, %zu", backend, job.count);
        char value = 0;
        job.fn = no_value;
        job.combine = no_sum;
        job.out = &value;
        job.out_size = sizeof value;
        assert_ok(plait_reduce(&job));
        cr_assert_eq(batch, cases[i].batch, "%s, %zu", backend, job.count);
    }
}

static int divide(const plait_call *call)
{
    const volatile double one = 1;
    *(double *)call->out = one / 3;
    return 0;
}
PLAIT_TASK(divide);

Test(same, items_round_as_their_caller_does)
{
    static double thirds[4];
    const plait_job job = {.fn = divide, .count = 4, .out = thirds, .out_size = sizeof *thirds};
    EACH_BACKEND(backend, test_backends, "workers=4 schedule=static fork.warm=true")
    {
        assert_ok(plait_map(&job));
        const double nearest = thirds[0];
        fesetround(FE_UPWARD);
        assert_ok(plait_map(&job));
        fesetround(FE_TONEAREST);
        for (size_t i = 0; i < 4; i++)
            cr_assert_gt(thirds[i], nearest, "%s", backend);
    }
}

static int report_aliasing(const plait_call *call)
{
    *(uint64_t *)call->out = call->in == call->out;
    return 0;
}
PLAIT_TASK(report_aliasing);

Test(same, in_is_out_for_a_job_in_place)
{
    plait_job job = triple_job(50);
    job.fn = report_aliasing;
    job.in = job.out;
    job.in_size = job.out_size;
    EACH_BACKEND(backend, test_backends, "workers=2 fork.warm=true")
    {
        memset(job.out, 0, job.count * job.out_size);
        assert_ok(plait_map(&job));
        for (size_t i = 0; i < job.count; i++)
            cr_assert_eq(((uint64_t *)job.out)[i], 1, "%s", backend);
    }
}

static int leave_a_scope_behind(const plait_call *call)
{
    plait_value value;
    plait_setting_get("max_deliveries", &value);
    plait_push("max_deliveries=9");
    return value.integer == 3 ? 0 : plait_fail(call, "it saw another item's scope");
}

Test(same, an_item_does_not_see_what_the_one_before_left_pushed)
{
    EACH_BACKEND(backend, test_backends, "workers=2 max_deliveries=3")
    {
        assert_ok(plait_map(&(plait_job){.fn = leave_a_scope_behind, .count = 200}));
    }
}

static int recover(const plait_call *call)
{
    if (call->index == 0)
        plait_fail(call, "a trouble that passed");
    return 0;
}

static int recover_then_fail(const plait_call *call)
{
    return call->index == 1 ? 7 : recover(call);
}

Test(same, a_message_belongs_to_the_call_that_gave_it)
{
    EACH_BACKEND(backend, test_backends, "workers=1")
    {
        assert_code(plait_map(&(plait_job){.fn = recover_then_fail, .count = 2}), PLAIT_EFAILED);
        cr_assert_str_eq(plait_last_error()->message, "item 1 failed: it returned 7");
        cr_assert_eq(plait_last_error()->value, 7);
    }
}

static int fail_with_escapes(const plait_call *call)
{
    return plait_fail(call, "\033[2Jgone\n");
}

Test(same, labels_and_messages_cannot_reach_the_terminal)
{
    const plait_job job = {.fn = fail_with_escapes, .count = 1, .label = "a\033]0;b\a"};
    EACH_BACKEND(backend, test_backends, "")
    {
        assert_code(plait_map(&job), PLAIT_EFAILED);
        cr_assert_str_eq(plait_last_error()->message,
                         "item 0 of \"a\\x1b]0;b\\x07\" failed: \\x1b[2Jgone");
    }
}

static int refuse_large_sums(const plait_call *call)
{
    add_two(call);
    return *(uint64_t *)call->out > 1000 ? plait_fail(call, "too large") : 0;
}

Test(same, a_failure_of_combine_names_the_lowest_node)
{
    uint64_t sum = 5;
    const plait_job job = {.fn = triple,
                           .combine = refuse_large_sums,
                           .count = 5000,
                           .out = &sum,
                           .out_size = sizeof sum};
    EACH_BACKEND(backend, test_backends, "workers=4")
    {
        assert_code(plait_reduce(&job), PLAIT_EFAILED);
        cr_assert_str_eq(plait_last_error()->message,
                         "items 16 to 31 could not be combined: too large");
        cr_assert_eq(sum, 5);
    }
}

static void count_error(const plait_error *error, void *context)
{
    *(size_t *)context += error->index + 1;
}

static int always_fail(const plait_call *call)
{
    (void)call;
    return 1;
}

Test(same, every_one_of_many_failures_is_reported_once)
{
    const size_t count = 60000;
    EACH_BACKEND(backend, test_backends, "workers=3")
    {
        size_t total = 0;
        const plait_job job = {.fn = always_fail,
                               .count = count,
                               .keep_going = 1,
                               .on_error = count_error,
                               .context = &total};
        assert_code(plait_map(&job), PLAIT_EFAILED);
        cr_assert_eq(plait_last_error()->index, 0);
        cr_assert_eq(total, count * (count + 1) / 2, "%s", backend);
    }
}

Test(seeds, neighbours_differ_in_about_half_their_bits)
{
    enum { PAIRS = 4096 };
    const plait_call call = {0};
    unsigned flips[64] = {0};
    for (size_t i = 0; i < PAIRS; i++) {
        const uint64_t difference = plait_seed(&call, i) ^ plait_seed(&call, i + 1);
        for (unsigned bit = 0; bit < 64; bit++)
            flips[bit] += difference >> bit & 1;
    }
    for (unsigned bit = 0; bit < 64; bit++)
        cr_assert(flips[bit] > PAIRS * 0.45 && flips[bit] < PAIRS * 0.55, "bit %u", bit);
}

static atomic_size_t retried;

static void count_retries(const plait_event *event)
{
    retried += event->kind == PLAIT_EVENT_RETRY ? event->index : 0;
}

static const plait_plugin *counter_init(const plait_host *host)
{
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "counter", .observe = count_retries};
    (void)host;
    return &plugin;
}

static int fail_as_often_as_the_index(const plait_call *call)
{
    return call->attempt < call->index;
}

Test(same, observers_hear_of_every_retry)
{
    assert_ok(plait_plugin_register(counter_init));
    const plait_job job = {.fn = fail_as_often_as_the_index, .count = 5, .retries = 3};
    EACH_BACKEND(backend, test_backends, "workers=2 observers=counter")
    {
        retried = 0;
        assert_code(plait_map(&job), PLAIT_EFAILED);
        cr_assert_eq(retried, 1 * 1 + 2 * 2 + 3 * 3 + 4 * 3, "%s", backend);
    }
}

static int add_and_leave_a_scope_behind(const plait_call *call)
{
    add_two(call);
    return leave_a_scope_behind(call);
}

static int triple_in_the_callers_scope(const plait_call *call)
{
    triple(call);
    return leave_a_scope_behind(call);
}

Test(same, no_call_sees_what_combine_left_pushed)
{
    plait_job job = sum_job(200);
    job.fn = triple_in_the_callers_scope;
    job.combine = add_and_leave_a_scope_behind;
    EACH_BACKEND(backend, test_backends, "workers=2 max_deliveries=3")
    {
        assert_ok(plait_reduce(&job));
    }
}

Test(same, combine_does_not_take_an_items_message)
{
    plait_job job = sum_job(2);
    job.fn = recover;
    job.combine = always_fail;
    EACH_BACKEND(backend, test_backends, "workers=1")
    {
        assert_code(plait_reduce(&job), PLAIT_EFAILED);
        cr_assert_str_eq(plait_last_error()->message,
                         "items 0 to 1 could not be combined: it returned 1");
    }
}

static void cancel_when_done(const plait_progress *progress, void *token)
{
    if (progress->done == progress->total)
        plait_cancel_trigger(token);
}

Test(same, a_reduction_that_is_cancelled_at_its_end_leaves_out_alone)
{
    plait_job job = sum_job(100);
    job.on_progress = cancel_when_done;
    EACH_BACKEND(backend, test_backends, "workers=2")
    {
        assert_ok(plait_cancel_new(&job.cancel));
        job.context = job.cancel;
        assert_code(plait_reduce(&job), PLAIT_ECANCELLED);
        cr_assert_eq(*(uint64_t *)job.out, 0, "%s", backend);
        plait_cancel_free(job.cancel);
    }
}

static int see_the_first_scope(const plait_call *call)
{
    plait_value value;
    plait_setting_get("max_deliveries", &value);
    return call->index < 2 || value.integer != 3;
}

static void replace_the_scope(const plait_error *error, void *failures)
{
    ++*(unsigned *)failures;
    plait_pop();
    /* Enough other scopes that no cache keeps the first. */
    for (int i = 10; i < 200; i++) {
        test_push("max_deliveries=%d", i);
        plait_pop();
    }
    test_push("max_deliveries=%zu", 4 + error->index);
}

Test(same, a_job_keeps_its_scope_when_a_callback_pops_it)
{
    EACH_BACKEND(backend, test_backends, "workers=1 max_deliveries=3")
    {
        unsigned failures = 0;
        const plait_job job = {.fn = see_the_first_scope,
                               .count = 100000,
                               .keep_going = 1,
                               .on_error = replace_the_scope,
                               .context = &failures};
        assert_code(plait_map(&job), PLAIT_EFAILED);
        cr_assert_eq(failures, 2, "%s", backend);
    }
}
