/* The team scheduler, and the threads under it. */
#include "support/children.h"
#include "support/items.h"

#include <plait/plugin.h>

#include <errno.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct blockade {
    size_t stuck;
    atomic_uint others;
    unsigned count;
} blockade;

static int wait_for_all_others(const plait_call *call)
{
    blockade *state = (blockade *)call->arg;
    if (call->index == state->stuck)
        return test_await(&state->others, state->count - 1) ? 0 : 1;
    test_signal(&state->others);
    return 0;
}

Test(teams, what_a_stuck_worker_has_claimed_goes_to_the_others)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    for (size_t stuck = 0; stuck < 600; stuck += 37) {
        blockade state = {.stuck = stuck, .count = 600};
        assert_ok(plait_map(&(plait_job){.fn = wait_for_all_others,
                                         .count = state.count,
                                         .arg = &state,
                                         .needs = PLAIT_NEED_SHARED_MEMORY}));
    }
}

enum { CREW = 6 };

static atomic_uint gathered;

/* With `arg`, it waits for all the others. */
static int work_or_gather(const plait_call *call)
{
    if (*(const bool *)call->arg) {
        test_signal(&gathered);
        return test_await(&gathered, CREW) ? 0 : 1;
    }
    for (volatile int step = 0; step < 500; step = step + 1)
        continue;
    return 0;
}

Test(teams, all_workers_come_to_a_job_that_was_split_among_a_few)
{
    PLAIT_SCOPE("backend=pthreads workers=6");
    bool gather = false;
    const plait_job job = {
        .fn = work_or_gather, .count = CREW, .arg = &gather, .needs = PLAIT_NEED_SHARED_MEMORY};
    for (int round = 0; round < 60; round++) {
        gather = false;
        for (int repeat = 0; repeat < 20 + 7 * round; repeat++)
            assert_ok(plait_map(&job));
        /* The helpers are then spinning, watching, napping or asleep. */
        test_pause(round % 4 * 100e-6);
        gather = true;
        gathered = 0;
        assert_ok(plait_map(&job));
    }
}

static int lopsided(const plait_call *call)
{
    const bool heavy = call->index - *(const size_t *)call->arg < 8;
    for (volatile int step = 0; step < (heavy ? 3000 : 10); step = step + 1)
        continue;
    ++*(unsigned *)call->out;
    return 0;
}

/* The caller's share leans as far as it can, one way and then the other. */
Test(teams, each_item_runs_once_wherever_the_shares_have_moved)
{
    static unsigned runs[300];
    EACH_BACKEND(backend, test_teams, "workers=3")
    for (size_t count = 300; count >= 2; count /= 5) {
        memset(runs, 0, sizeof runs);
        for (size_t round = 0; round < 400; round++) {
            const size_t heavy = round < 200 ? 0 : count - count / 8;
            assert_ok(plait_map(&(plait_job){.fn = lopsided,
                                             .count = count,
                                             .arg = &heavy,
                                             .out = runs,
                                             .out_size = sizeof *runs,
                                             .needs = PLAIT_NEED_SHARED_MEMORY}));
        }
        for (size_t i = 0; i < sizeof runs / sizeof *runs; i++)
            cr_assert_eq(runs[i], i < count ? 400 : 0, "%s, item %zu of %zu", backend, i, count);
    }
}

static const plait_host *host;
static plait_work earlier;
static int team_result;

/* Its threads come so late that they bring the previous job's work. */
static int late_team(plait_work work, unsigned workers)
{
    (void)workers;
    host->join(earlier);
    host->join(~work);
    earlier = work;
    return team_result == PLAIT_OK ? PLAIT_OK : host->fail(team_result, "the pool is on fire");
}

static const plait_plugin *late_init(const plait_host *given)
{
    static const plait_plugin plugin = {.size = sizeof plugin, .name = "late", .team = late_team};
    host = given;
    /* As a runtime that starts a daemon does. */
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    return waitpid(child, NULL, 0) == child ? &plugin : NULL;
}

Test(teams, a_job_is_done_however_few_threads_turn_up)
{
    assert_ok(plait_plugin_register(late_init));
    PLAIT_SCOPE("backend=late workers=5");
    const plait_job job = triple_job(1000);
    for (int round = 0; round < 3; round++) {
        team_result = round == 1 ? PLAIT_EBACKEND : PLAIT_OK;
        assert_code(plait_map(&job), team_result);
        if (team_result == PLAIT_OK)
            assert_tripled(&job);
        else
            assert_message("on fire");
    }
}

static pthread_t main_thread;
static atomic_uint offered;
static atomic_uint lent;

/* As a runtime that steals work does, it has one job's caller help with another job. */
static int lending_team(plait_work work, unsigned workers)
{
    (void)workers;
    if (pthread_equal(pthread_self(), main_thread)) {
        earlier = work;
        test_signal(&offered);
        CHECK(test_await(&lent, 1));
    } else {
        CHECK(test_await(&offered, 1));
        host->join(earlier);
        test_signal(&lent);
    }
    return PLAIT_OK;
}

static const plait_plugin *lending_init(const plait_host *given)
{
    static const plait_plugin plugin = {.size = sizeof plugin,
                                        .capabilities = PLAIT_CAP_SHARED_MEMORY,
                                        .name = "lending",
                                        .team = lending_team};
    host = given;
    return &plugin;
}

static int await_signal(const plait_call *call)
{
    return test_await((atomic_uint *)call->arg, 1) ? 0 : 1;
}

static int give_signal(const plait_call *call)
{
    test_signal((atomic_uint *)call->arg);
    return 0;
}

Test(teams, a_background_thread_that_was_lent_is_not_taken_for_idle)
{
    main_thread = pthread_self();
    assert_ok(plait_plugin_register(lending_init));
    PLAIT_SCOPE("backend=lending workers=2");
    atomic_uint signals = 0;
    plait_job job = {
        .fn = await_signal, .count = 2, .arg = &signals, .needs = PLAIT_NEED_SHARED_MEMORY};
    plait_future *futures[2];
    assert_ok(plait_map_start(&futures[0], &job));
    const plait_job other = triple_job(100);
    assert_ok(plait_map(&other));

    PLAIT_SCOPE("backend=serial");
    job.fn = give_signal;
    assert_ok(plait_map_start(&futures[1], &job));
    for (int i = 0; i < 2; i++) {
        assert_ok(plait_future_get(futures[i], NULL));
        plait_future_free(futures[i]);
    }
}

typedef struct desertion {
    atomic_uint helper_calls;
    atomic_uint forked;
    pid_t child;
} desertion;

/* The helper's second call is the first of a claim of several. */
static int fork_beside_a_claim(const plait_call *call)
{
    desertion *state = (desertion *)call->arg;
    if (call->worker != 0) {
        test_signal(&state->helper_calls);
        return state->helper_calls != 2 || test_await(&state->forked, 1) ? 0 : 1;
    }
    if (state->forked == 0) {
        CHECK(test_await(&state->helper_calls, 2));
        state->child = child_fork();
        test_signal(&state->forked);
    }
    return 0;
}

Test(teams, a_forked_child_does_not_wait_for_a_claim_that_it_cannot_cut)
{
    if (!forbid_call(SYS_membarrier, ENOSYS))
        cr_skip_test("system calls cannot be forbidden here");
    PLAIT_SCOPE("backend=pthreads workers=2");
    desertion state = {.child = -1};
    const int code = plait_map(&(plait_job){.fn = fork_beside_a_claim,
                                            .count = 1000,
                                            .arg = &state,
                                            .needs = PLAIT_NEED_SHARED_MEMORY});
    if (state.child == 0)
        _exit(code);
    assert_ok(code);
    cr_assert_eq(child_join(state.child), PLAIT_ESTATE);
}

/* The pause is the workload. A busy machine only makes the share smaller. */
Test(teams, rare_tiny_maps_leave_the_processors_idle)
{
    PLAIT_SCOPE("backend=pthreads workers=8");
    const plait_job job = triple_job(16);
    assert_ok(plait_map(&job));
    const double cpu = test_clock(CLOCK_PROCESS_CPUTIME_ID);
    const double wall = test_clock(CLOCK_MONOTONIC);
    for (int i = 0; i < 40; i++) {
        assert_ok(plait_map(&job));
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    cr_assert_lt(test_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu,
                 0.25 * (test_clock(CLOCK_MONOTONIC) - wall));
}

typedef struct victim {
    atomic_uint started;
    atomic_uint cancelled;
    int code;
} victim;

static int reach_a_cancellation_point(const plait_call *call)
{
    victim *state = (victim *)call->arg;
    test_signal(&state->started);
    test_await(&state->cancelled, 1);
    pthread_testcancel();
    return 0;
}

static void *map_until_cancelled(void *argument)
{
    victim *state = argument;
    plait_push("workers=2");
    state->code =
        plait_map(&(plait_job){.fn = reach_a_cancellation_point, .count = 8, .arg = state});
    pthread_testcancel();
    return NULL;
}

Test(teams, pthread_cancel_waits_for_the_end_of_the_job)
{
    victim state = {.code = -1};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, map_until_cancelled, &state), 0);
    cr_assert(test_await(&state.started, 2));
    pthread_cancel(thread);
    test_signal(&state.cancelled);
    void *result = NULL;
    pthread_join(thread, &result);
    cr_assert_eq(result, PTHREAD_CANCELED);
    cr_assert_eq(state.code, PLAIT_OK);
}
