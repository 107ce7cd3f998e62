/* What a task can do. */
#include "api/loop/tasks.h"

#include <uv.h>

static void start_loop(void)
{
    make_loop();
    assert_ok(plait_loop_start(loop));
}

TestSuite(loop_tasks, .init = start_loop, .fini = free_loop, .timeout = 120);

static long run(plait_loop_step_fn *start, void *context)
{
    void *value;
    assert_ok(plait_loop_run(loop, start, context, &value));
    return (long)value;
}

static void on_timer(uv_timer_t *timer)
{
    plait_loop_finish(timer->data, (void *)(long)gettid());
}

static int start_timer(plait_loop_task *task, void *context)
{
    uv_timer_t *timer = context;
    uv_timer_init(plait_loop_uv(task), timer);
    timer->data = task;
    return uv_timer_start(timer, on_timer, 2, 1000000);
}

static int give_thread(plait_loop_task *task, void *context)
{
    (void)context;
    return plait_loop_finish(task, (void *)(long)gettid());
}

Test(loop_tasks, use_timers_on_the_loops_thread_and_shutdown_closes_what_they_leave)
{
    uv_timer_t timer;
    const long thread = run(start_timer, &timer);
    cr_assert_neq(thread, gettid());
    cr_assert_eq(thread, run(give_thread, NULL));
    assert_ok(plait_loop_shutdown(loop, PLAIT_FOREVER));
    cr_assert(uv_is_closing((uv_handle_t *)&timer));
}

static int await_context(plait_loop_task *task, void *future)
{
    test_signal(&begun);
    return plait_loop_await(task, future, give_thread);
}

static int resolve_when_begun(void *promise)
{
    test_await(&begun, 1);
    return plait_promise_resolve(promise, NULL, 0);
}

Test(loop_tasks, resume_on_the_loops_thread_after_a_bridged_promise)
{
    side other_library;
    side_start(&other_library, resolve_when_begun, go);
    cr_assert_eq(run(await_context, gone), run(give_thread, NULL));
    assert_ok(side_join(&other_library));
    cr_assert_eq(run(await_context, gone), run(give_thread, NULL), "once it has ended");
}

static int give_workers(const plait_call *call)
{
    *(long *)call->out = workers_setting();
    return 0;
}

static int take_value(plait_loop_task *task, void *future)
{
    const long value = long_of(*(plait_future **)future);
    plait_future_free(*(plait_future **)future);
    return plait_loop_finish(task, (void *)(value + workers_setting()));
}

static int submit_and_await(plait_loop_task *task, void *future)
{
    const int code =
        plait_submit(future, &(plait_job){.fn = give_workers, .out_size = sizeof(long)});
    return code != PLAIT_OK ? code : plait_loop_await(task, *(plait_future **)future, take_value);
}

Test(loop_tasks, await_calls_under_the_scope_that_they_were_added_in)
{
    plait_future *future;
    EACH_BACKEND(name, test_backends, "workers=4")
    cr_assert_eq(run(submit_and_await, &future), 8, "on %s", name);
}

static int run_from_call(const plait_call *call)
{
    (void)call;
    plait_future *future;
    return plait_loop_run(loop, submit_and_await, &future, NULL);
}

Test(loop_tasks, may_await_calls_that_queue_behind_calls_that_wait_for_the_loop)
{
    PLAIT_SCOPE("backend=pthreads workers=1");
    plait_future *calls[4 * SLOTS];
    for (size_t i = 0; i < 4 * SLOTS; i++)
        calls[i] = submit(run_from_call, NULL);
    for (size_t i = 0; i < 4 * SLOTS; i++)
        assert_ok(consume(calls[i]));
}

OWN_FRAME static int fail_at_once(plait_loop_task *task, void *context)
{
    (void)task;
    return context != NULL ? plait_fail(NULL, "%s", (char *)context) : -7;
}

static int fail_later(plait_loop_task *task, void *context)
{
    (void)context;
    return plait_loop_await(task, gone, fail_at_once);
}

Test(loop_tasks, run_gives_the_error_and_its_trace)
{
    void *value = &value;
    let_go();
    assert_code(plait_loop_run(loop, fail_later, "refused", &value), PLAIT_EFAILED);
    cr_assert_null(value);
    assert_message("refused");
    const char *trace = plait_error_trace(plait_last_error());
    assert_contains(trace, "fail_at_once");
    cr_assert_str_eq(strchr(trace, '\n'), "\n", "%s", trace);
    assert_code(plait_loop_run(loop, fail_at_once, NULL, NULL), PLAIT_EFAILED);
    assert_message("it returned -7");
}

static int refuse_result(void *value, const plait_error *error, void *context)
{
    (void)value;
    (void)context;
    return plait_fail(NULL, "cannot use %s", error != NULL ? error->message : "it");
}

Test(loop_tasks, failures_are_logged_and_free_their_slots)
{
    PLAIT_SCOPE("log=error");
    log_capture();
    for (int i = 0; i < 2 * SLOTS; i++) {
        assert_ok(plait_loop_add(loop, fail_at_once, refuse_result, "a\nb", PLAIT_FOREVER));
        assert_ok(plait_loop_add(loop, finish, refuse_result, NULL, PLAIT_FOREVER));
    }
    assert_ok(plait_loop_wait(loop, PLAIT_FOREVER));
    cr_assert_eq(log_count(""), 6 * SLOTS);
    assert_contains(log_text(), "task failed: a\\x0ab");
    assert_contains(log_text(), "callback failed: cannot use a\\x0ab");
    assert_contains(log_text(), "callback failed: cannot use it");
}

static int give_up(plait_loop_task *task, void *context)
{
    plait_loop_await(task, gone, fail_at_once);
    *(int *)context = plait_loop_await(task, gone, fail_at_once);
    return plait_loop_finish(task, NULL);
}

Test(loop_tasks, one_that_ends_while_it_awaits_is_not_resumed_even_after_the_loop_is_gone)
{
    int second_await;
    run(give_up, &second_await);
    assert_code(second_await, PLAIT_ESTATE);
    plait_loop_free(loop);
    loop = NULL;
    let_go();
}

static int try_to_block(plait_loop_task *task, void *context)
{
    int *codes = context;
    codes[0] = plait_loop_add(loop, finish, NULL, NULL, PLAIT_FOREVER);
    codes[1] = plait_loop_run(loop, finish, NULL, NULL);
    codes[2] = plait_loop_wait(loop, 1);
    codes[3] = plait_loop_shutdown(loop, PLAIT_FOREVER);
    codes[4] = plait_future_get(gone, NULL);
    const int code = plait_loop_add(loop, hold, count_result, NULL, 0);
    return code != PLAIT_OK ? code : plait_loop_finish(task, NULL);
}

Test(loop_tasks, a_blocking_call_is_an_error_but_an_add_that_only_tries_is_not)
{
    int codes[5];
    run(try_to_block, codes);
    for (size_t i = 0; i < 5; i++)
        assert_code(codes[i], PLAIT_EDEADLOCK);
    let_go();
    cr_assert(test_await(&results, 1));
}

static int show_task(plait_loop_task *task, void *shown)
{
    *(plait_loop_task **)shown = task;
    return hold(task, NULL);
}

static int finish_twice(plait_loop_task *task, void *second)
{
    plait_loop_finish(task, NULL);
    *(int *)second = plait_loop_finish(task, second);
    return 0;
}

Test(loop_tasks, end_once_and_only_on_the_loops_thread)
{
    plait_loop_task *task;
    assert_ok(plait_loop_add(loop, show_task, NULL, &task, 0));
    cr_assert(test_await(&begun, 1));
    assert_code(plait_loop_finish(task, NULL), PLAIT_ESTATE);
    assert_message("promise");
    int second;
    cr_assert_eq(run(finish_twice, &second), 0);
    assert_code(second, PLAIT_ESTATE);
}

static int free_own_loop(plait_loop_task *task, void *context)
{
    plait_loop_free(context);
    return hold(task, context);
}

Test(loop_tasks, may_free_their_own_loop_which_then_drains)
{
    assert_ok(plait_loop_add(loop, free_own_loop, count_result, loop, 0));
    loop = NULL;
    let_go();
    cr_assert(test_await(&results, 1));
}
