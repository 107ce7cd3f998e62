/* Many futures take few threads, and may wait for each other. */
#include "support/futures.h"

#include <sched.h>
#include <sys/resource.h>

TestSuite(queues, .timeout = 60);

enum { MANY = 2000 };
static plait_future *futures[MANY];

static void consume_all(size_t count)
{
    assert_ok(plait_future_wait_all(futures, count, PLAIT_FOREVER));
    for (size_t i = 0; i < count; i++)
        assert_ok(consume(futures[i]));
}

typedef struct crowd {
    gate gate;
    gauge gauge;
} crowd;

static int join_crowd(const plait_call *call)
{
    crowd *self = (crowd *)call->arg;
    gauge_enter(&self->gauge);
    const int code = gate_pass(&self->gate);
    gauge_leave(&self->gauge);
    return code;
}

Test(queues, as_many_calls_run_at_once_as_there_are_workers)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        const unsigned width = strcmp(name, "serial") == 0 ? 1 : 3;
        const size_t count = strcmp(name, "fork") == 0 ? 20 : MANY;
        crowd *shared = test_shared(sizeof *shared);
        for (size_t i = 0; i < count; i++)
            futures[i] = submit(join_crowd, shared);
        gate_await(&shared->gate, width);
        cr_assert_lt(test_thread_count(), 20, "on %s", name);
        gate_open(&shared->gate);
        consume_all(count);
        cr_assert_eq(shared->gauge.most, width, "%u on %s", shared->gauge.most, name);
    }
}

Test(queues, started_jobs_queue_beyond_background_jobs)
{
    PLAIT_SCOPE("backend=serial background_jobs=4");
    crowd shared = {0};
    for (size_t i = 0; i < 100; i++)
        assert_ok(plait_map_start(&futures[i],
                                  &(plait_job){.fn = join_crowd, .count = 2, .arg = &shared}));
    gate_await(&shared.gate, 4);
    gate_open(&shared.gate);
    consume_all(100);
    cr_assert_eq(shared.gauge.most, 4);
}

static int sleep_until_cancelled(const plait_call *call)
{
    test_signal((atomic_uint *)call->arg);
    while (!plait_cancelled(call))
        test_pause(0.02);
    return 0;
}

Test(queues, hundreds_of_calls_may_be_cancelled_at_once)
{
    enum { CALLS = 400 };
    EACH_BACKEND(name, test_backends, "workers=40 stack_size=256KiB")
    {
        plait_job job = {.fn = sleep_until_cancelled, .arg = test_shared(sizeof(atomic_uint))};
        assert_ok(plait_cancel_new(&job.cancel));
        for (size_t i = 0; i < CALLS; i++)
            assert_ok(plait_submit(&futures[i], &job));
        cr_assert(test_await((atomic_uint *)job.arg, strcmp(name, "serial") == 0 ? 1 : 40));
        for (size_t i = 0; i < CALLS; i += 2)
            plait_future_cancel(futures[i]);
        plait_cancel_trigger(job.cancel);
        for (size_t i = 0; i < CALLS; i++)
            assert_code(consume(futures[i]), PLAIT_ECANCELLED);
        plait_cancel_free(job.cancel);
        assert_ok(consume(submit(pass_gate, &(gate){.open = 1})));
    }
}

static int wait_for_the_rest(const plait_call *call)
{
    atomic_uint *arrived = (atomic_uint *)call->arg;
    if (arrived == NULL)
        return 0;
    test_signal(arrived);
    return !test_await(arrived, 8);
}

Test(queues, calls_that_block_amid_tiny_ones_all_get_their_thread)
{
    PLAIT_SCOPE("backend=pthreads workers=8");
    for (size_t round = 1; round <= 20; round++) {
        atomic_uint arrived = 0;
        for (size_t i = 0; i < 8 * round * 10; i++)
            futures[i] = submit(wait_for_the_rest, i % (round * 10) == round ? &arrived : NULL);
        consume_all(8 * round * 10);
    }
}

/* Nobody waits for a future meanwhile, so only the standby's own clock can bring the threads. */
Test(queues, calls_that_block_after_a_long_run_of_tiny_ones_all_get_their_thread)
{
    PLAIT_SCOPE("backend=pthreads workers=8");
    for (size_t round = 0; round < 20; round++) {
        atomic_uint arrived = 0;
        for (size_t i = 0; i < 5000 + 100 * round; i++)
            plait_future_free(submit(wait_for_the_rest, NULL));
        for (size_t i = 0; i < 8; i++)
            futures[i] = submit(wait_for_the_rest, &arrived);
        cr_assert(test_await(&arrived, 8));
        consume_all(8);
    }
}

static int arrive(const plait_call *call)
{
    test_signal((atomic_uint *)call->arg);
    return 0;
}

/* The pauses cross the time for which a thread spins before it leaves the queue. */
Test(queues, a_call_that_comes_just_as_the_last_thread_leaves_is_run)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    static atomic_uint arrived;
    for (unsigned i = 1; i <= MANY; i++) {
        plait_future_free(submit(arrive, &arrived));
        while (arrived < i)
            sched_yield();
        for (const double end = test_now() + 15e-6 + i % 200 * 50e-9; test_now() < end;)
            continue;
    }
}

static int note_turn(const plait_call *call)
{
    static uintptr_t turn;
    return (uintptr_t)call->arg == turn++ ? 0 : plait_fail(call, "out of turn");
}

Test(queues, calls_start_in_the_order_of_submission)
{
    PLAIT_SCOPE("backend=serial");
    for (uintptr_t i = 0; i < MANY; i++)
        futures[i] = submit(note_turn, (void *)i);
    assert_ok(plait_future_wait(futures[MANY - 1], PLAIT_FOREVER));
    consume_all(MANY);
}

Test(queues, calls_under_other_settings_do_not_queue_behind_these)
{
    gate held = {0};
    PLAIT_SCOPE("backend=serial");
    futures[0] = submit(pass_gate, &held);
    PLAIT_SCOPE("backend=pthreads workers=1");
    futures[1] = submit(pass_gate, &held);
    gate_await(&held, 2);
    gate_open(&held);
    consume_all(2);
}

static gauge begun;

static int fibonacci(const plait_call *call);

static int submit_fibonacci(plait_future **future, long n)
{
    return plait_submit(
        future, &(plait_job){.fn = fibonacci, .in = &n, .in_size = sizeof n, .out_size = sizeof n});
}

static int fibonacci(const plait_call *call)
{
    const long n = *(const long *)call->in;
    long sum = n < 2 ? n : 0;
    plait_future *parts[2] = {NULL, NULL};
    gauge_enter(&begun);
    for (long i = 0; i < 2 && n >= 2; i++)
        submit_fibonacci(&parts[i], n - 1 - i);
    for (long i = 0; i < 2 && n >= 2; i++) {
        sum += long_of(parts[i]);
        plait_future_free(parts[i]);
    }
    gauge_leave(&begun);
    *(long *)call->out = sum;
    return 0;
}

Test(queues, recursion_takes_threads_by_its_depth_and_not_its_breadth)
{
    EACH_BACKEND(name, test_backends, "workers=1")
    {
        assert_ok(submit_fibonacci(&futures[0], 14));
        assert_gives(futures[0], 377);
        cr_assert_leq(begun.most, 14, "%u on %s", begun.most, name);
    }
    PLAIT_SCOPE("backend=pthreads workers=3");
    assert_ok(submit_fibonacci(&futures[0], 15));
    assert_gives(futures[0], 610);
}

static gate all_submitted;

static int wait_for(const plait_call *call)
{
    gate_pass(&all_submitted);
    return plait_future_get(*(plait_future *const *)call->arg, NULL);
}

static int do_nothing(plait_future *ended, plait_promise *next, void *context)
{
    (void)next;
    (void)context;
    return plait_future_get(ended, NULL);
}

Test(queues, a_call_may_wait_for_the_continuation_of_one_that_is_queued_behind_it)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    futures[0] = submit(wait_for, &futures[2]);
    futures[1] = submit(pass_gate, &all_submitted);
    assert_ok(plait_future_then(futures[1], do_nothing, NULL, &futures[2]));
    gate_open(&all_submitted);
    consume_all(3);
}

Test(queues, the_items_of_a_started_map_may_wait_for_a_queued_one)
{
    PLAIT_SCOPE("backend=pthreads workers=3 background_jobs=1");
    assert_ok(
        plait_map_start(&futures[0], &(plait_job){.fn = wait_for, .count = 3, .arg = &futures[1]}));
    assert_ok(plait_map_start(&futures[1],
                              &(plait_job){.fn = pass_gate, .count = 1, .arg = &all_submitted}));
    gate_await(&all_submitted, 3);
    gate_open(&all_submitted);
    consume_all(2);
}

static int resolve(const plait_call *call)
{
    return plait_promise_resolve((plait_promise *)call->arg, NULL, 0);
}

Test(queues, calls_may_wait_for_a_promise_that_a_later_call_completes)
{
    enum { WAITERS = 100 }; /* more than a queue has spare threads for at first */
    PLAIT_SCOPE("backend=pthreads workers=1 stack_size=256KiB");
    plait_promise *promise;
    assert_ok(plait_promise_new(&promise, &futures[WAITERS + 1]));
    gate_open(&all_submitted);
    for (size_t i = 0; i < WAITERS; i++)
        futures[i] = submit(wait_for, &futures[WAITERS + 1]);
    futures[WAITERS] = submit(resolve, promise);
    consume_all(WAITERS + 2);
    plait_promise_free(promise);
}

Test(queues, a_circle_of_waits_is_an_error)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    for (size_t length = 1; length <= 4; length++) {
        all_submitted = (gate){0};
        for (size_t i = 0; i < length; i++)
            futures[i] = submit(wait_for, &futures[(i + 1) % length]);
        gate_open(&all_submitted);
        assert_ok(plait_future_wait_all(futures, length, PLAIT_FOREVER));
        for (size_t i = 0; i < length; i++) {
            assert_code(consume(futures[i]), PLAIT_EFAILED);
            assert_message("could never end");
        }
    }
}

static int wait_for_any(const plait_call *call)
{
    size_t index;
    gate_pass(&all_submitted);
    return plait_future_wait_any(call->arg, 2, PLAIT_FOREVER, &index);
}

Test(queues, a_wait_for_any_is_a_circle_only_if_every_way_leads_back)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    futures[0] = submit(wait_for_any, &futures[0]);
    futures[1] = submit(pass_gate, &all_submitted);
    futures[2] = submit(wait_for_any, &futures[2]);
    assert_ok(plait_future_then(futures[2], do_nothing, NULL, &futures[3]));
    gate_open(&all_submitted);
    assert_ok(plait_future_wait_all(futures, 4, PLAIT_FOREVER));
    assert_code(consume(futures[2]), PLAIT_EFAILED);
    assert_message("could never end");
    plait_future_free(futures[3]);
    consume_all(2);
}

static atomic_int refusal;

static int recurse_for_ever(const plait_call *call)
{
    plait_future *deeper;
    int code = plait_submit(&deeper, &(plait_job){.fn = recurse_for_ever, .arg = call->arg});
    if (code == PLAIT_OK && (code = plait_future_wait(deeper, PLAIT_FOREVER)) != PLAIT_OK)
        plait_future_cancel(deeper);
    else if (code == PLAIT_OK)
        code = plait_future_get(deeper, NULL);
    plait_future_free(deeper);
    if (code != PLAIT_OK)
        atomic_compare_exchange_strong(&refusal, &(int){0}, code);
    return 0;
}

Test(queues, waiting_without_end_is_refused_at_a_limit)
{
    PLAIT_SCOPE("backend=serial stack_size=128KiB");
    assert_ok(consume(submit(recurse_for_ever, NULL)));
    /* The system may run out of threads first. */
    cr_assert(refusal == PLAIT_ELIMIT || refusal == PLAIT_ESYSTEM, "%s", plait_code_name(refusal));
}

static int submit_without_threads(void *unused)
{
    long pages = 0;
    FILE *usage = fopen("/proc/self/statm", "re");
    char line[128];
    if (usage != NULL && fgets(line, sizeof line, usage) != NULL)
        pages = strtol(line, NULL, 10);
    const rlim_t room = (rlim_t)pages * (rlim_t)getpagesize() + (1UL << 30);
    setrlimit(RLIMIT_AS, &(struct rlimit){room, room});
    PLAIT_SCOPE("backend=serial stack_size=2GiB");
    plait_future *call, *next;
    if (plait_submit(&call, &(plait_job){.fn = note_turn, .arg = unused}) != PLAIT_OK ||
        plait_future_then(call, do_nothing, NULL, &next) != PLAIT_OK)
        return PLAIT_EFAILED;
    return consume(call) == PLAIT_ESYSTEM ? consume(next) : PLAIT_EFAILED;
}

Test(queues, work_for_which_no_thread_can_be_started_ends_in_an_error)
{
    assert_code(in_child(submit_without_threads, NULL), PLAIT_ESYSTEM);
}

static int submit_and_wait(void *open)
{
    plait_future *future;
    const int code = plait_submit(&future, &(plait_job){.fn = pass_gate, .arg = open});
    return code != PLAIT_OK ? code : consume(future);
}

Test(queues, a_forked_child_has_queues_of_its_own)
{
    PLAIT_SCOPE("backend=serial");
    gate *held = test_shared(sizeof *held);
    futures[0] = submit(pass_gate, held);
    futures[1] = submit(pass_gate, held);
    gate_await(held, 1);
    assert_ok(in_child(submit_and_wait, &(gate){.open = 1}));
    gate_open(held);
    consume_all(2);
    cr_assert_eq(held->arrived, 2);
}
