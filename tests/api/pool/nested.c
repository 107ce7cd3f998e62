/* Work inside items, plait_both, and callers that share the pool. */
#include "support/children.h"
#include "support/items.h"
#include "support/threads.h"

#include <fenv.h>

static plait_job job_of(plait_fn *fn, size_t count, const void *arg)
{
    return (plait_job){.fn = fn, .count = count, .arg = arg, .needs = PLAIT_NEED_SHARED_MEMORY};
}

/* Two of these end only if they run at once. */
static int meet(void *arrivals)
{
    test_signal(arrivals);
    return test_await(arrivals, 2) ? 0 : 1;
}

static int meet_as_item(const plait_call *call)
{
    return meet((void *)call->arg);
}

static int map_two_that_meet(const plait_call *call)
{
    atomic_uint arrivals = 0;
    (void)call;
    const plait_job job = job_of(meet_as_item, 2, &arrivals);
    return plait_map(&job);
}

static const char *const *threaded_teams(void)
{
    CHECK(strcmp(test_teams[0], "serial") == 0);
    return test_teams + 1;
}

Test(nested, idle_threads_help_with_a_job_inside_an_item)
{
    const plait_job job = job_of(map_two_that_meet, 1, NULL);
    EACH_BACKEND(backend, threaded_teams(), "nested=shared workers=2")
    for (int round = 0; round < 3; round++)
        assert_ok(plait_map(&job));
}

/* The pause lets the caller, which has nothing left to do, fall asleep. */
static int nest_on_the_helper(const plait_call *call)
{
    if (meet_as_item(call) != 0)
        return 1;
    if (call->worker == 0)
        return 0;
    test_pause(0.02);
    return map_two_that_meet(call);
}

Test(nested, a_caller_that_waits_helps_with_what_its_items_start)
{
    PLAIT_SCOPE("backend=pthreads nested=shared workers=2");
    atomic_uint arrivals = 0;
    const plait_job job = job_of(nest_on_the_helper, 2, &arrivals);
    assert_ok(plait_map(&job));
}

static int note_count(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        ((size_t *)call->out)[i] = call->count;
    return 0;
}

static int batch_of_a_map(const plait_call *call)
{
    size_t counts[2000];
    const int code = plait_map(&(plait_job){.fn = note_count,
                                            .count = 2000,
                                            .out = counts,
                                            .out_size = sizeof *counts,
                                            .batch = PLAIT_BATCH_AUTO});
    *(size_t *)call->out = counts[0];
    return code;
}

Test(nested, a_shared_job_has_the_calls_that_it_would_have_outside)
{
    size_t outside = 0;
    size_t inside = 0;
    assert_ok(batch_of_a_map(&(plait_call){.out = &outside}));
    EACH_BACKEND(backend, test_backends, "nested=shared workers=2")
    {
        assert_ok(plait_map(&(plait_job){
            .fn = batch_of_a_map, .count = 1, .out = &inside, .out_size = sizeof inside}));
        cr_assert_eq(inside, outside, "on %s", backend);
    }
}

typedef struct level {
    gauge *leaves;
    unsigned depth;
    unsigned needs;
    unsigned bound; /* on the workers of this job */
} level;

static int descend(const plait_call *call);

static int descend_from(void *argument)
{
    level below = *(const level *)argument;
    if (below.depth-- == 0) {
        gauge_enter(below.leaves);
        test_pause(0.001);
        gauge_leave(below.leaves);
        return 0;
    }
    if (below.depth == 1 && below.needs == 0)
        return plait_both(descend_from, &below, &below);
    below.bound = plait_workers();
    return plait_map(&(plait_job){.fn = descend, .count = 3, .arg = &below, .needs = below.needs});
}

static int descend(const plait_call *call)
{
    return call->worker < ((const level *)call->arg)->bound ? descend_from((void *)call->arg) : 1;
}

Test(nested, all_the_levels_together_keep_within_workers)
{
    /* The pool has more threads than any of these jobs may use. */
    test_push("workers=8");
    const plait_job wide = triple_job(8);
    assert_ok(plait_map(&wide));
    plait_pop();
    for (const char *const *backend = test_backends; *backend != NULL; backend++)
        for (unsigned variant = 0; variant < 4; variant++) {
            const unsigned workers = variant < 2 ? 2 : 7;
            test_push("backend=%s,fork nested=%s workers=%u", *backend,
                      variant == 1 ? "inline" : "shared", workers);
            level top = {test_shared(sizeof(gauge)), 3, variant % 2 * PLAIT_NEED_ISOLATION, 0};
            assert_ok(descend_from(&top));
            cr_assert_leq(top.leaves->most, workers, "on %s, variant %u", *backend, variant);
            plait_pop();
        }
}

Test(nested, workers_bounds_the_jobs_that_could_start)
{
    EACH_BACKEND(backend, test_backends, "workers=5")
    cr_assert_eq(plait_workers(), strcmp(backend, "serial") == 0 ? 1 : 5);
    PLAIT_SCOPE("backend=nowhere");
    cr_assert_eq(plait_workers(), 0);
}

typedef struct term {
    unsigned n;
    uint64_t value;
} term;

static int fibonacci(void *argument)
{
    term *ours = argument;
    ours->value = ours->n;
    if (ours->n < 2)
        return 0;
    term a = {ours->n - 1, 0};
    term b = {ours->n - 2, 0};
    const int code = plait_both(fibonacci, &a, &b);
    ours->value = a.value + b.value;
    return code;
}

/* Deeper than the board. */
static int count_down(void *argument)
{
    term *ours = argument;
    term rest = {ours->n - 1, 0};
    term one = {0, 0};
    const int code = ours->n > 0 ? plait_both(count_down, &rest, &one) : 0;
    ours->value = ours->n > 0 ? rest.value + one.value : 1;
    return code;
}

Test(both, a_recursion_is_right_on_every_backend)
{
    EACH_BACKEND(backend, test_backends, "workers=4")
    {
        term wide = {24, 0};
        term deep = {2000, 0};
        assert_ok(fibonacci(&wide));
        assert_ok(count_down(&deep));
        cr_assert(wide.value == 46368 && deep.value == 2001, "on %s", backend);
    }
    assert_code(plait_both(NULL, NULL, NULL), PLAIT_EINVAL);
}

typedef struct side_of {
    atomic_uint *arrivals; /* NULL if the halves need not meet */
    int value;
    plait_lock *lock;
    int lock_code;
    int rounding;
    int64_t retries;
} side_of;

static int observe_half(void *argument)
{
    side_of *ours = argument;
    if (ours->arrivals != NULL && meet(ours->arrivals) != 0)
        return -1;
    plait_value retries;
    OK(plait_setting_get("lock.retries", &retries));
    ours->retries = retries.integer;
    ours->rounding = fegetround();
    ours->lock_code = ours->lock != NULL ? plait_lock_acquire(ours->lock, 10) : 0;
    plait_push("lock.retries=1");
    if (ours->value != 0)
        plait_fail(NULL, "half %d", ours->value);
    return ours->value;
}

static int observe_below(void *halves)
{
    side_of *pair = halves;
    return pair != NULL ? plait_both(observe_half, &pair[0], &pair[1]) : 0;
}

Test(both, the_error_is_that_of_the_left_half_or_else_the_right)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        test_push("backend=%s workers=2", variant < 2 ? "serial" : "pthreads");
        atomic_uint arrivals = 0;
        atomic_uint *meeting = variant < 2 ? NULL : &arrivals;
        side_of pair[] = {{meeting, .value = variant % 2 == 0 ? 0 : 7}, {meeting, .value = 9}};
        assert_code(plait_both(observe_below, pair, NULL), PLAIT_EFAILED);
        cr_assert_eq(plait_last_error()->value, variant % 2 ? 7 : 9);
        cr_assert_str_eq(plait_last_error()->message, variant % 2
                                                          ? "a half of plait_both failed: half 7"
                                                          : "a half of plait_both failed: half 9");
        cr_assert_neq(pair[1].retries, 0, "the right half must run too");
        plait_pop();
    }
}

Test(both, a_half_has_the_same_surroundings_on_any_thread)
{
    plait_lock *lock = NULL;
    assert_ok(plait_lock_open(&lock, "both", PLAIT_REACH_WORKERS));
    assert_ok(plait_lock_acquire(lock, 0));
    fesetround(FE_UPWARD);
    EACH_BACKEND(backend, test_teams, "workers=2 lock.retries=33")
    {
        atomic_uint arrivals = 0;
        const side_of blank = {strcmp(backend, "serial") != 0 ? &arrivals : NULL, .lock = lock};
        side_of pair[] = {blank, blank};
        assert_ok(observe_below(pair));
        for (size_t i = 0; i < 2; i++)
            cr_assert(pair[i].retries == 33 && pair[i].rounding == FE_UPWARD &&
                          pair[i].lock_code == PLAIT_EDEADLOCK,
                      "half %zu on %s", i, backend);
    }
    fesetround(FE_TONEAREST);
    plait_lock_close(lock);
}

typedef struct forking {
    atomic_uint arrivals;
    pid_t child;
} forking;

static int fork_or_meet(void *argument)
{
    static forking *shared;
    if (argument == NULL) {
        AWAIT(__atomic_load_n(&shared, __ATOMIC_ACQUIRE) != NULL);
        test_signal(&shared->arrivals);
        return test_await(&shared->arrivals, 2) ? 0 : 1;
    }
    forking *state = argument;
    __atomic_store_n(&shared, state, __ATOMIC_RELEASE);
    test_await(&state->arrivals, 1);
    state->child = child_fork();
    if (state->child != 0)
        test_signal(&state->arrivals);
    return 0;
}

Test(both, a_forked_child_that_returns_without_the_other_half_is_told_so)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    forking state = {0};
    const int code = plait_both(fork_or_meet, &state, NULL);
    if (state.child == 0)
        _exit(code == PLAIT_EFAILED || code == PLAIT_ESTATE ? code : 0);
    assert_ok(code);
    cr_assert_eq(child_join(state.child), PLAIT_ESTATE);
}

static int pass_gate(const plait_call *call)
{
    return gate_pass((gate *)call->arg);
}

static atomic_uint halves_met;

static int submit_and_meet(void *held)
{
    if (held == NULL)
        return meet(&halves_met);
    const plait_job job = job_of(pass_gate, 1, held);
    plait_future *future = NULL;
    OK(plait_map_start(&future, &job));
    const int missed = meet(&halves_met);
    gate_open(held);
    OK(plait_future_get(future, NULL));
    plait_future_free(future);
    return missed;
}

/* The pause lets the helper fall asleep, so that it is still waking when the work is submitted. */
static int submit_in_a_half(void *unused)
{
    (void)unused;
    const plait_job job = job_of(map_two_that_meet, 1, NULL);
    OK(plait_map(&job));
    test_pause(0.005);
    gate held = {0};
    return plait_both(submit_and_meet, &held, NULL);
}

Test(both, a_helper_that_submitted_work_takes_away_is_replaced)
{
    PLAIT_SCOPE("backend=pthreads nested=shared workers=2");
    for (int round = 0; round < 10; round++)
        cr_assert_eq(in_child(submit_in_a_half, NULL), PLAIT_OK);
}

static int map_through(void *held)
{
    const plait_job job = job_of(pass_gate, 2, held);
    return plait_map(&job);
}

Test(callers, helpers_that_are_blocked_in_other_jobs_are_replaced)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    gate held = {0};
    side callers[3];
    for (unsigned i = 0; i < 3; i++) {
        side_start_in_scope(&callers[i], map_through, &held);
        gate_await(&held, 2 * (i + 1));
    }
    gate_open(&held);
    for (unsigned i = 0; i < 3; i++)
        assert_ok(side_join(&callers[i]));
}

static int map_often(void *threads)
{
    const plait_job job = triple_job(20000);
    for (int round = 0; round < 20; round++) {
        OK(plait_map(&job));
        gauge_note(threads, (unsigned)test_thread_count());
    }
    return PLAIT_OK;
}

Test(callers, they_share_one_set_of_helpers)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    const size_t before = test_thread_count();
    const plait_job job = triple_job(2);
    assert_ok(plait_map(&job));
    gauge threads = {0};
    side callers[8];
    for (unsigned i = 0; i < 8; i++)
        side_start_in_scope(&callers[i], map_often, &threads);
    for (unsigned i = 0; i < 8; i++)
        assert_ok(side_join(&callers[i]));
    /* One helper, and the thread that looks whether it is blocked. */
    cr_assert_leq(threads.most, before + 8 + 2);
}
