/* Futures of maps and of single calls, on each backend. */
#include "support/futures.h"

#include <fenv.h>
#include <signal.h>
#include <sys/resource.h>

TestSuite(jobs, .timeout = 60);

enum { ITEMS = 100 };

static int square_index(const plait_call *call)
{
    *(long *)call->out = (long)(call->index * call->index);
    return call->arg != NULL ? pass_gate(call) : 0;
}

Test(jobs, a_map_starts_without_blocking)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        gate *held = test_shared(sizeof *held);
        long out[ITEMS];
        plait_job job = {
            .fn = square_index, .count = ITEMS, .out = out, .out_size = sizeof *out, .arg = held};
        plait_future *future;
        assert_ok(plait_map_start(&future, &job));
        memset(&job, 0xff, sizeof job);
        gate_await(held, 1);
        assert_code(plait_future_wait(future, 0.005), PLAIT_ETIMEOUT);
        gate_open(held);
        assert_ok(consume(future));
        for (long i = 0; i < ITEMS; i++)
            cr_assert_eq(out[i], i * i, "on %s", name);
    }
}

static int add(const plait_call *call)
{
    const long *pair = call->in;
    *(long *)call->out = pair[0] + pair[1];
    return 0;
}

static int count_up(plait_feed *feed, void *context)
{
    (void)context;
    return feed->index < ITEMS ? PLAIT_OK : PLAIT_END;
}

static int add_to_total(const plait_result *result, void *total)
{
    *(long *)total += *(const long *)result->out.data;
    return 0;
}

Test(jobs, so_do_reductions_and_streams)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        long sums[2] = {0, 0};
        plait_future *futures[2];
        assert_ok(plait_reduce_start(&futures[0], &(plait_job){.fn = square_index,
                                                               .count = ITEMS,
                                                               .combine = add,
                                                               .out = &sums[0],
                                                               .out_size = sizeof *sums}));
        assert_ok(plait_stream_start(&futures[1], &(plait_job){.fn = square_index,
                                                               .source = count_up,
                                                               .sink = add_to_total,
                                                               .context = &sums[1],
                                                               .out_size = sizeof *sums}));
        for (size_t i = 0; i < 2; i++) {
            assert_ok(consume(futures[i]));
            cr_assert_eq(sums[i], 328350, "on %s", name);
        }
    }
}

static int emit_both(const plait_call *call)
{
    plait_emit(call, call->in, call->in_size);
    return plait_emit(call, call->arg, 4);
}

Test(jobs, a_call_has_copies_of_its_input_and_gives_what_it_emits)
{
    EACH_BACKEND(name, test_backends, "workers=1")
    {
        gate *held = test_shared(sizeof *held);
        plait_future *ahead = submit(pass_gate, held), *future;
        char in[] = "abc", arg[] = "def";
        assert_ok(plait_submit(
            &future,
            &(plait_job){.fn = emit_both, .in = in, .in_size = 3, .arg = arg, .arg_size = 4}));
        in[0] = arg[0] = 'x';
        gate_open(held);
        plait_bytes value;
        assert_ok(plait_future_get(future, &value));
        cr_assert_eq(value.size, 7);
        cr_assert_str_eq(value.data, "abcdef");
        plait_future_free(future);
        assert_ok(consume(ahead));
    }
}

static int report_surroundings(const plait_call *call)
{
    *(long *)call->out = workers_setting() + 10 * (fegetround() == FE_UPWARD) +
                         100 * (getpid() != *(const pid_t *)call->in);
    return 0;
}

Test(jobs, a_call_runs_on_the_scopes_backend_with_the_callers_settings_and_rounding)
{
    const pid_t caller = getpid();
    const plait_job job = {.fn = report_surroundings,
                           .in = &caller,
                           .in_size = sizeof caller,
                           .out_size = sizeof(long)};
    for (long upward = 0; upward < 2; upward++) {
        fesetround(upward ? FE_UPWARD : FE_TONEAREST);
        EACH_BACKEND(name, test_backends, "workers=3")
        {
            plait_future *future;
            assert_ok(plait_submit(&future, &job));
            assert_gives(future, 3 + 10 * upward + 100 * (strcmp(name, "fork") == 0));
        }
    }
}

OWN_FRAME static int fail_from_seven(const plait_call *call)
{
    return call->index >= 7 ? plait_fail(call, "bad row") : 0;
}

Test(jobs, a_future_has_the_maps_own_error)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        char label[] = "rows";
        plait_future *future;
        assert_ok(plait_map_start(
            &future, &(plait_job){.fn = fail_from_seven, .count = ITEMS, .label = label}));
        label[0] = 'x';
        assert_ok(plait_future_wait(future, PLAIT_FOREVER));
        assert_code(consume(future), PLAIT_EFAILED);
        assert_message("rows");
        assert_message("bad row");
        cr_assert_eq(plait_last_error()->index, 7);
        assert_contains(plait_error_trace(plait_last_error()), "fail_from_seven");
    }
}

static int die(const plait_call *call)
{
    (void)call;
    return raise(SIGKILL);
}

Test(jobs, a_call_that_needs_isolation_may_crash)
{
    plait_future *future;
    assert_ok(plait_submit(&future, &(plait_job){.fn = die, .needs = PLAIT_NEED_ISOLATION}));
    assert_code(consume(future), PLAIT_ECRASHED);
    cr_assert_eq(plait_last_error()->signal, SIGKILL);
}

static int until_cancelled(const plait_call *call)
{
    test_signal((atomic_uint *)call->arg);
    while (!plait_cancelled(call))
        usleep(1000);
    return 0;
}

Test(jobs, cancel_stops_one_future_and_the_jobs_token_stops_the_rest)
{
    EACH_BACKEND(name, test_backends, "workers=1")
    {
        atomic_uint *began = test_shared(sizeof *began);
        plait_job job = {.fn = until_cancelled, .count = ITEMS, .arg = began};
        assert_ok(plait_cancel_new(&job.cancel));
        plait_future *futures[2];
        assert_ok(plait_map_start(&futures[0], &job));
        assert_ok(plait_map_start(&futures[1], &job));
        cr_assert(test_await(began, 2));
        plait_future_cancel(futures[0]);
        assert_code(consume(futures[0]), PLAIT_ECANCELLED);
        assert_code(plait_future_wait(futures[1], 0.005), PLAIT_ETIMEOUT);
        plait_cancel_trigger(job.cancel);
        assert_code(consume(futures[1]), PLAIT_ECANCELLED);
        plait_cancel_free(job.cancel);
    }
}

Test(jobs, a_queued_job_is_cancelled_without_waiting_for_its_turn)
{
    EACH_BACKEND(name, test_backends, "background_jobs=1")
    {
        gate *held = test_shared(sizeof *held);
        int status[2] = {-1, -1};
        plait_future *ahead, *queued;
        assert_ok(plait_map_start(&ahead, &(plait_job){.fn = pass_gate, .count = 1, .arg = held}));
        assert_ok(plait_map_start(
            &queued, &(plait_job){.fn = pass_gate, .count = 2, .arg = held, .status = status}));
        gate_await(held, 1);
        plait_future_cancel(queued);
        assert_code(consume(queued), PLAIT_ECANCELLED);
        cr_assert(status[0] == PLAIT_ESKIPPED && status[1] == PLAIT_ESKIPPED);
        gate_open(held);
        assert_ok(consume(ahead));
        cr_assert_eq(held->arrived, 1);
    }
}

Test(jobs, queued_jobs_notice_their_token_without_waiting_for_their_turn)
{
    EACH_BACKEND(name, test_backends, "background_jobs=1")
    {
        gate *held = test_shared(sizeof *held);
        plait_job job = {.fn = pass_gate, .count = 1, .arg = held};
        plait_future *ahead, *queued[2];
        assert_ok(plait_map_start(&ahead, &job));
        assert_ok(plait_cancel_new(&job.cancel));
        /* The token is triggered after the first is queued, and before the second is. */
        for (size_t i = 0; i < 2; i++) {
            assert_ok(plait_map_start(&queued[i], &job));
            plait_cancel_trigger(job.cancel);
            assert_ok(plait_future_wait(queued[i], 20));
            assert_code(consume(queued[i]), PLAIT_ECANCELLED);
        }
        plait_cancel_free(job.cancel);
        gate_open(held);
        assert_ok(consume(ahead));
    }
}

Test(jobs, work_goes_on_after_its_future_is_freed)
{
    PLAIT_SCOPE("workers=1");
    static gate held;
    plait_future_free(submit(pass_gate, &held));
    plait_future_free(submit(pass_gate, &held));
    gate_open(&held);
    gate_await(&held, 2);
}

static int submit_from_item(const plait_call *call)
{
    const pid_t self = getpid();
    plait_future *future;
    if (plait_submit(&future, &(plait_job){.fn = report_surroundings,
                                           .in = &self,
                                           .in_size = sizeof self,
                                           .out_size = sizeof(long)}) != PLAIT_OK)
        return PLAIT_EFAILED;
    const long seen = long_of(future);
    plait_future_free(future);
    return seen == 2 ? 0 : plait_fail(call, "it saw %ld", seen);
}

Test(jobs, a_call_that_an_item_submits_stays_in_the_items_process)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    assert_ok(plait_map(&(plait_job){.fn = submit_from_item, .count = 8}));
}

Test(jobs, a_job_that_cannot_start_leaves_no_future)
{
    plait_future *future = (plait_future *)&future;
    assert_code(plait_map_start(&future, &(plait_job){0}), PLAIT_EINVAL);
    cr_assert_null(future);
    assert_code(plait_map_start(NULL, &(plait_job){.fn = die}), PLAIT_EINVAL);
    assert_code(plait_submit(&future, &(plait_job){.fn = die, .count = 2}), PLAIT_EINVAL);
    assert_code(plait_submit_sized(&future, &(plait_job){.fn = die}, 8), PLAIT_EINVAL);
    PLAIT_SCOPE("schedule=never");
    assert_code(plait_submit(&future, &(plait_job){.fn = die}), PLAIT_ECONFIG);
}

static int find_misalignment(const plait_call *call)
{
    const uintptr_t places = (uintptr_t)call->in | (uintptr_t)call->arg | (uintptr_t)call->out;
    memset(call->out, 0, call->out_size);
    *(long *)call->out = (long)(places % call->in_size);
    return 0;
}

Test(jobs, a_call_finds_its_copies_as_aligned_as_a_map_finds_the_originals)
{
    static _Alignas(4096) const char page[4096];
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        /* Between processes, a map keeps the alignment of a cache line at most. */
        const size_t most = strcmp(name, "fork") == 0 ? 64 : sizeof page;
        for (size_t size = 16; size <= most; size *= 2) {
            plait_future *futures[4];
            for (size_t i = 0; i < 4; i++)
                assert_ok(plait_submit(&futures[i], &(plait_job){.fn = find_misalignment,
                                                                 .in = page,
                                                                 .in_size = size,
                                                                 .arg = page,
                                                                 .arg_size = size,
                                                                 .out_size = size,
                                                                 .label = i % 2 ? "odd" : NULL}));
            for (size_t i = 0; i < 4; i++) {
                plait_bytes value;
                assert_ok(plait_future_get(futures[i], &value));
                cr_assert_eq(*(const long *)value.data, 0, "%zu bytes on %s", size, name);
                plait_future_free(futures[i]);
            }
        }
    }
}

Test(jobs, unread_futures_and_their_tokens_hold_no_descriptors)
{
    enum { UNREAD = 80 };
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        plait_future *futures[UNREAD];
        plait_cancel *tokens[UNREAD];
        for (size_t i = 0; i < UNREAD; i++) {
            assert_ok(plait_cancel_new(&tokens[i]));
            assert_ok(plait_submit(&futures[i], &(plait_job){.fn = square_index,
                                                             .first_index = i,
                                                             .out_size = sizeof(long),
                                                             .cancel = tokens[i]}));
        }
        assert_ok(plait_future_wait_all(futures, UNREAD, PLAIT_FOREVER));
        for (size_t i = 0; i < UNREAD; i++) {
            assert_gives(futures[i], (long)(i * i));
            plait_cancel_free(tokens[i]);
        }
    }
}

static int see_mask(const plait_call *call)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    *(long *)call->out = sigismember(&mask, SIGUSR2) + 2 * sigismember(&mask, SIGTERM);
    return 0;
}

Test(jobs, work_has_the_signal_mask_that_its_starter_had_at_the_time)
{
    sigset_t usr2;
    sigemptyset(&usr2);
    sigaddset(&usr2, SIGUSR2);
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        enum { CALLS = 100 };
        const size_t count = strcmp(name, "fork") == 0 ? 10 : CALLS;
        const plait_job job = {.fn = see_mask, .out_size = sizeof(long)};
        plait_future *futures[CALLS];
        for (size_t i = 0; i < count; i++) {
            if (i % 5 == 0)
                pthread_sigmask(i % 10 == 0 ? SIG_BLOCK : SIG_UNBLOCK, &usr2, NULL);
            plait_submit(&futures[i], &job);
        }
        for (size_t i = 0; i < count; i++)
            assert_gives(futures[i], i % 10 < 5);

        long sum = 0;
        pthread_sigmask(SIG_BLOCK, &usr2, NULL);
        assert_ok(plait_stream_start(&futures[0], &(plait_job){.fn = see_mask,
                                                               .out_size = sizeof sum,
                                                               .source = count_up,
                                                               .sink = add_to_total,
                                                               .context = &sum}));
        pthread_sigmask(SIG_UNBLOCK, &usr2, NULL);
        assert_ok(consume(futures[0]));
        cr_assert_eq(sum, ITEMS, "%ld on %s", sum, name);
    }
}

static OWN_FRAME int fill_stack(const plait_call *call)
{
    volatile unsigned char pad[24 << 20];
    for (size_t i = sizeof pad; i > 0; i -= 4096)
        pad[i - 1] = 1;
    *(long *)call->out = pad[sizeof pad - 1];
    return 0;
}

Test(jobs, work_has_the_stack_size_of_its_scope)
{
    /* This leaves an idle thread with a smaller stack. */
    assert_ok(consume(submit(pass_gate, &(gate){.open = 1})));
    EACH_BACKEND(name, test_backends, "workers=2 stack_size=32MiB")
    {
        plait_job job = {.fn = fill_stack, .out_size = sizeof(long)};
        plait_future *future;
        assert_ok(plait_submit(&future, &job));
        assert_gives(future, 1);

        long sum = 0;
        job.source = count_up;
        job.sink = add_to_total;
        job.context = &sum;
        assert_ok(plait_stream_start(&future, &job));
        assert_ok(consume(future));
        assert_ok(plait_stream(&job));
        cr_assert_eq(sum, 2 * ITEMS, "on %s", name);
    }
}
