/* A callback forks, and the child returns into the job. The parent stays in the callback until the
 * child has ended, and must then find its job as it left it. */
#include "support/children.h"
#include "support/items.h"

#include <criterion/redirect.h>
#include <pthread.h>
#include <stdio.h>

enum { COUNT = 600, FAILING = 7, WENT_ON = 100, WRONG = 101 };

typedef enum callback { PROGRESS, ON_ERROR, SOURCE, SINK, COMBINE, COMBINE_ELSEWHERE } callback;

static struct {
    callback forks;
    bool alone;   /* the job has only the calling thread */
    bool crowded; /* it has other threads that run items beside that one */
    pthread_t caller;
    atomic_bool has_forked;
    bool is_child;
    bool went_on; /* a callback ran in the child after the one that forked */
    int status;
    size_t results;
    size_t errors;
} trial;

/* Workers that are processes see these too. */
static struct {
    atomic_uint arrived;
    atomic_uint child_ended;
} * events;

static void reach(callback which, bool ripe)
{
    if (trial.is_child)
        trial.went_on = true;
    if (which != trial.forks || !ripe || atomic_exchange(&trial.has_forked, true))
        return;
    const pid_t child = child_fork();
    if (child == 0) {
        trial.is_child = true;
        alarm(30);
        return;
    }
    trial.status = child_join(child);
    test_signal(&events->child_ended);
}

static bool on_caller(void)
{
    return pthread_equal(pthread_self(), trial.caller);
}

/* Keeps the job under way, and the wrong thread from making every `combine`. */
static void hold_up(size_t index)
{
    bool waits = !trial.alone && index == COUNT - 1;
    if (trial.crowded && trial.forks >= COMBINE) {
        waits = on_caller() == (trial.forks == COMBINE_ELSEWHERE);
        if (waits)
            test_signal(&events->arrived);
        else if (trial.forks == COMBINE)
            CHECK(test_await(&events->arrived, 1));
    }
    if (waits && !trial.is_child)
        CHECK(test_await(&events->child_ended, 1));
}

static int held_triple(const plait_call *call)
{
    hold_up(call->index);
    if (call->arg != NULL)
        puts("text");
    return trial.forks == ON_ERROR && call->index % 100 == FAILING ? 1 : triple(call);
}
PLAIT_TASK(held_triple);

static void on_progress(const plait_progress *progress, void *context)
{
    (void)progress;
    (void)context;
    reach(PROGRESS, true);
}

static void on_error(const plait_error *error, void *context)
{
    (void)error;
    (void)context;
    trial.errors++;
    reach(ON_ERROR, true);
}

static int source(plait_feed *feed, void *context)
{
    (void)context;
    reach(SOURCE, feed->index == COUNT / 3);
    feed->data = &feed->index;
    feed->size = sizeof feed->index;
    return feed->index < COUNT ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    (void)context;
    trial.results += *(const uint64_t *)result->out.data == 3 * trial.results + 1;
    reach(SINK, result->index == 2);
    return 0;
}

static int combine(const plait_call *call)
{
    if (!trial.is_child)
        reach(on_caller() ? COMBINE : COMBINE_ELSEWHERE, true);
    return add_two(call);
}

/* Gives the job's code, or WRONG if its results are not those of a job that nobody disturbed. */
static int run_job(bool prints)
{
    static uint64_t out[COUNT];
    plait_job job = {.fn = held_triple, .out_size = sizeof *out};
    if (prints) {
        job.arg = &prints;
        job.arg_size = sizeof prints;
    }
    if (trial.forks == SOURCE || trial.forks == SINK) {
        job.in_size = sizeof(size_t);
        job.source = source;
        job.sink = sink;
        const int code = plait_stream(&job);
        return code != PLAIT_OK || trial.results == COUNT ? code : WRONG;
    }
    memset(out, 0, sizeof out);
    job.count = COUNT;
    job.out = out;
    if (trial.forks >= COMBINE) {
        job.combine = combine;
        const int code = plait_reduce(&job);
        return code != PLAIT_OK || out[0] == 3 * COUNT * (COUNT - 1) / 2 + COUNT ? code : WRONG;
    }
    job.on_progress = on_progress;
    job.on_error = on_error;
    job.keep_going = 1;
    const int code = plait_map(&job);
    if (code != PLAIT_OK && code != PLAIT_EFAILED)
        return code;
    size_t right = 0;
    for (size_t i = 0; i < COUNT; i++)
        right += out[i] == 3 * i + 1;
    const size_t failing = trial.forks == ON_ERROR ? COUNT / 100 : 0;
    return right == COUNT - failing && trial.errors == failing ? PLAIT_OK : WRONG;
}

/* Gives the child's exit status. */
static int try_forking(callback which, const char *backend, bool journal, bool prints)
{
    const bool alone = strcmp(backend, "serial") == 0;
    memset(&trial, 0, sizeof trial);
    trial.forks = which;
    trial.alone = alone;
    trial.crowded = !alone && !journal && strcmp(backend, "fork") != 0;
    trial.caller = pthread_self();
    events = test_shared(sizeof *events);
    if (journal)
        test_push("journal=%s", test_directory());
    const int code = run_job(prints);
    if (trial.is_child)
        _exit(code == PLAIT_ESTATE && trial.went_on ? WENT_ON : code);
    if (journal)
        plait_pop();
    cr_assert(code == PLAIT_OK && trial.has_forked, "callback %d on %s gave the parent %d", which,
              backend, code);
    return trial.status;
}

static void expect_on_every_backend(callback which)
{
    cr_redirect_stderr();
    EACH_BACKEND(backend, test_backends, "workers=2 progress=on")
    {
        const bool alone = strcmp(backend, "serial") == 0;
        int status = try_forking(which, backend, false, false);
        cr_assert_eq(status, alone ? PLAIT_OK : PLAIT_ESTATE, "%d on %s", status, backend);
        /* On `serial` the only call of on_progress is the last, when the journal is closed. */
        if (which == (alone ? PROGRESS : COMBINE) && strcmp(backend, "fork") != 0)
            continue;
        status = try_forking(which, backend, true, false);
        cr_assert_eq(status, PLAIT_ESTATE, "%d on %s, with a journal", status, backend);
    }
}

Test(forks, in_on_progress)
{
    expect_on_every_backend(PROGRESS);
}

Test(forks, in_on_error)
{
    expect_on_every_backend(ON_ERROR);
}

Test(forks, in_a_source)
{
    expect_on_every_backend(SOURCE);
}

static int quick_source(plait_feed *feed, void *context)
{
    (void)context;
    reach(SOURCE, feed->index == 150001);
    feed->data = &feed->index;
    feed->size = sizeof feed->index;
    return feed->index < 200000 ? PLAIT_OK : PLAIT_END;
}

static int quick_sink(const plait_result *result, void *context)
{
    (void)context;
    reach(SINK, result->index == 150001);
    trial.results++;
    return 0;
}

/* These are called in tight loops. */
Test(forks, in_a_long_stream_of_tiny_items)
{
    PLAIT_SCOPE("backend=pthreads workers=2");
    events = test_shared(sizeof *events);
    for (callback which = SOURCE; which <= SINK; which++) {
        memset(&trial, 0, sizeof trial);
        trial.forks = which;
        const int code = plait_stream(&(plait_job){.fn = triple,
                                                   .in_size = sizeof(size_t),
                                                   .out_size = sizeof(uint64_t),
                                                   .batch = PLAIT_BATCH_AUTO,
                                                   .source = quick_source,
                                                   .sink = quick_sink});
        if (trial.is_child)
            _exit(trial.went_on ? WENT_ON : code);
        assert_ok(code);
        cr_assert_eq(trial.results, 200000);
        cr_assert_eq(trial.status, PLAIT_ESTATE);
    }
}

Test(forks, in_a_sink)
{
    expect_on_every_backend(SINK);
}

Test(forks, in_combine)
{
    expect_on_every_backend(COMBINE);
}

Test(forks, a_child_with_no_caller_to_return_to_ends)
{
    cr_redirect_stderr();
    EACH_BACKEND(backend, test_teams + 1, "workers=2")
    for (int journal = 0; journal < 2; journal++)
        cr_assert_eq(try_forking(COMBINE_ELSEWHERE, backend, journal, false), EXIT_FAILURE, "on %s",
                     backend);
}

Test(forks, the_child_of_a_started_job_ends)
{
    cr_redirect_stderr();
    events = test_shared(sizeof *events);
    EACH_BACKEND(backend, test_backends, "workers=2")
    {
        /* The first job leaves a runtime's threads behind on the background thread. */
        plait_job job = triple_job(COUNT);
        for (int round = 0; round < 2; round++, job.on_progress = on_progress) {
            memset(&trial, 0, sizeof trial);
            plait_future *future = NULL;
            assert_ok(plait_map_start(&future, &job));
            assert_ok(plait_future_get(future, NULL));
            plait_future_free(future);
        }
        assert_tripled(&job);
        cr_assert_eq(trial.status, EXIT_FAILURE, "%d on %s", trial.status, backend);
    }
}

Test(forks, the_child_leaves_captured_output_to_the_parent)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/output", test_directory());
    cr_assert_not_null(freopen(path, "w+", stdout));
    PLAIT_SCOPE("backend=fork workers=2 output=ordered");
    const callback kinds[] = {PROGRESS, ON_ERROR, SOURCE, SINK, COMBINE};
    for (size_t i = 0; i < 5; i++) {
        cr_assert_eq(try_forking(kinds[i], "fork", kinds[i] == COMBINE, true), PLAIT_ESTATE);
        cr_assert_eq((size_t)lseek(STDOUT_FILENO, 0, SEEK_END), (i + 1) * COUNT * strlen("text\n"));
    }
}
