#include "support/futures.h"

static plait_runner *runner;
static gate stuck;

static void make_runner(void)
{
    assert_ok(plait_runner_new(&runner));
}

static void free_runner(void)
{
    plait_runner_free(runner);
}

TestSuite(runner, .init = make_runner, .fini = free_runner, .timeout = 60);

static int give_workers(plait_runner *self, void **value, void *context)
{
    (void)self;
    *value = (void *)workers_setting();
    return context != NULL ? gate_pass(context) : 0;
}

Test(runner, runs_under_the_callers_scope_and_can_be_polled)
{
    void *value;
    cr_assert_not(plait_runner_running(runner));
    {
        PLAIT_SCOPE("workers=37");
        assert_ok(plait_runner_run(runner, give_workers, &stuck));
    }
    cr_assert(plait_runner_running(runner));
    gate_await(&stuck, 1);
    assert_code(plait_runner_value(runner, &value), PLAIT_ESTATE);
    cr_assert_null(value);
    assert_code(plait_runner_join(runner, 0), PLAIT_ETIMEOUT);
    assert_code(plait_runner_join(runner, 0.01), PLAIT_ETIMEOUT);
    gate_open(&stuck);
    assert_ok(plait_runner_join(runner, PLAIT_FOREVER));
    cr_assert_not(plait_runner_running(runner));
    cr_assert_null(plait_runner_error(runner));
    assert_ok(plait_runner_value(runner, &value));
    cr_assert_eq(value, (void *)37);
}

Test(runner, join_before_run_and_a_second_run_are_errors)
{
    assert_code(plait_runner_join(runner, PLAIT_FOREVER), PLAIT_ESTATE);
    assert_ok(plait_runner_run(runner, give_workers, NULL));
    assert_code(plait_runner_run(runner, give_workers, NULL), PLAIT_ESTATE);
    assert_code(plait_runner_join(runner, -1), PLAIT_EINVAL);
    assert_ok(plait_runner_join(runner, PLAIT_FOREVER));
    assert_code(plait_runner_run(runner, give_workers, NULL), PLAIT_ESTATE);
}

Test(runner, a_bad_scope_runs_nothing)
{
    PLAIT_SCOPE("workers=many");
    assert_code(plait_runner_run(runner, give_workers, NULL), PLAIT_ECONFIG);
    cr_assert_not(plait_runner_running(runner));
}

OWN_FRAME static int users_code(void *unused)
{
    (void)unused;
    return plait_fail(NULL, "bad row %d", 7);
}

/* With a context, it marks where traces start. */
OWN_FRAME static int framework(plait_runner *self, void **value, void *context)
{
    *value = self;
    return context != NULL ? plait_trace_start(users_code, NULL) : users_code(NULL);
}

static const char *trace_of_framework(void *context)
{
    assert_ok(plait_runner_run(runner, framework, context));
    assert_code(plait_runner_join(runner, PLAIT_FOREVER), PLAIT_EFAILED);
    assert_message("bad row 7");
    void *value;
    assert_code(plait_runner_value(runner, &value), PLAIT_EFAILED);
    cr_assert_null(value);
    return plait_error_trace(plait_runner_error(runner));
}

static size_t lines_in(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == '\n';
    return count;
}

Test(runner, an_error_has_the_users_frames_only_and_no_value)
{
    const char *trace = trace_of_framework(NULL);
    assert_contains(trace, "users_code");
    assert_contains(trace, "framework");
    cr_assert_eq(lines_in(trace), 2, "%s", trace);
}

Test(runner, a_framework_can_mark_where_traces_start)
{
    const char *trace = trace_of_framework(&stuck);
    assert_contains(trace, "users_code");
    cr_assert_eq(lines_in(trace), 1, "%s", trace);
}

static void *report_twice(void *self)
{
    users_code(NULL);
    plait_runner_report(self, plait_last_error());
    plait_fail(NULL, "a later one");
    plait_runner_report(self, plait_last_error());
    return NULL;
}

static int start_a_thread(plait_runner *self, void **value, void *context)
{
    pthread_t thread;
    pthread_create(&thread, NULL, report_twice, self);
    pthread_join(thread, NULL);
    return give_workers(self, value, context);
}

Test(runner, the_first_reported_error_shows_while_the_function_is_stuck)
{
    assert_ok(plait_runner_run(runner, start_a_thread, &stuck));
    gate_await(&stuck, 1);
    cr_assert(plait_runner_running(runner));
    const plait_error *error = plait_runner_error(runner);
    assert_contains(error->message, "bad row 7");
    assert_contains(plait_error_trace(error), "users_code");
    gate_open(&stuck);
    assert_code(plait_runner_join(runner, PLAIT_FOREVER), PLAIT_EFAILED);
    cr_assert_eq(plait_runner_error(runner), error);
    void *value;
    assert_code(plait_runner_value(runner, &value), PLAIT_EFAILED);
    cr_assert_null(value);
}

Test(runner, a_poller_never_sees_it_stopped_with_neither_value_nor_error)
{
    for (int i = 0; i < 200; i++) {
        plait_runner *polled;
        assert_ok(plait_runner_new(&polled));
        assert_ok(plait_runner_run(polled, i % 2 ? framework : give_workers, NULL));
        while (plait_runner_running(polled))
            sched_yield();
        void *value;
        assert_code(plait_runner_value(polled, &value), i % 2 ? PLAIT_EFAILED : PLAIT_OK);
        plait_runner_free(polled);
    }
}

static int join_itself(plait_runner *self, void **value, void *context)
{
    gate_pass(context);
    *value = context;
    if (plait_runner_join(self, PLAIT_FOREVER) == PLAIT_EDEADLOCK)
        test_signal(&stuck.arrived);
    return 0;
}

Test(runner, a_function_outlives_its_owner_and_cannot_join_itself)
{
    assert_ok(plait_runner_run(runner, join_itself, &stuck));
    plait_runner_free(runner);
    runner = NULL;
    gate_open(&stuck);
    gate_await(&stuck, 2);
}

static int exit_thread(plait_runner *self, void **value, void *context)
{
    *value = self;
    pthread_exit(context);
}

Test(runner, a_function_that_ends_its_thread_is_an_error)
{
    assert_ok(plait_runner_run(runner, exit_thread, NULL));
    assert_code(plait_runner_join(runner, PLAIT_FOREVER), PLAIT_ELOST);
}

static int join(void *self)
{
    return plait_runner_join(self, PLAIT_FOREVER);
}

Test(runner, a_forked_child_does_not_wait_for_its_parents)
{
    assert_ok(plait_runner_run(runner, give_workers, &stuck));
    assert_code(in_child(join, runner), PLAIT_ESTATE);
    gate_open(&stuck);
    assert_ok(join(runner));
}
