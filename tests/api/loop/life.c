/* Starting, filling, draining and ending a loop. */
#include "api/loop/tasks.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <uv.h>

TestSuite(loop, .init = make_loop, .fini = free_loop, .timeout = 120);

static void fill(void)
{
    assert_ok(plait_loop_start(loop));
    for (int i = 0; i < SLOTS; i++)
        assert_ok(add_held(&begun));
    cr_assert(test_await(&begun, SLOTS));
}

static int wait_for_all(void *expected)
{
    const int code = plait_loop_wait(loop, PLAIT_FOREVER);
    return code == PLAIT_OK && results != (uintptr_t)expected ? PLAIT_EFAILED : code;
}

Test(loop, adding_to_a_full_loop_blocks_until_a_slot_is_free)
{
    fill();
    assert_code(plait_loop_add(loop, hold, NULL, NULL, 0), PLAIT_ETIMEOUT);
    assert_code(plait_loop_add(loop, hold, NULL, NULL, 0.005), PLAIT_ETIMEOUT);
    assert_message("3 slots");
    side adder;
    side_start(&adder, add_held, NULL);
    assert_blocked(&adder);
    let_go();
    assert_ok(side_join(&adder));
    for (int i = 0; i < 1000; i++)
        assert_ok(add_held(NULL));
    assert_ok(wait_for_all((void *)(SLOTS + 1001)));
    cr_assert_eq(begun, SLOTS + 1001);
    cr_assert_eq(in_flight.most, SLOTS);
}

Test(loop, tasks_queue_until_a_start_that_can_be_repeated)
{
    assert_ok(plait_loop_wait(loop, PLAIT_FOREVER));
    for (int i = 0; i < 50; i++)
        assert_ok(add_held(NULL));
    assert_code(plait_loop_wait(loop, PLAIT_FOREVER), PLAIT_ESTATE);
    assert_code(plait_loop_run(loop, finish, NULL, NULL), PLAIT_ESTATE);
    cr_assert_eq(begun, 0);
    const size_t threads = test_thread_count();
    assert_ok(plait_loop_start(loop));
    assert_ok(plait_loop_start(loop));
    cr_assert_eq(test_thread_count(), threads + 1);
    cr_assert(test_await(&begun, SLOTS));
    let_go();
    assert_ok(wait_for_all((void *)50));
    cr_assert_eq(in_flight.most, SLOTS);
}

static int result_at_gate(void *value, const plait_error *error, void *context)
{
    gate_pass(context);
    return count_result(value, error, context);
}

Test(loop, several_threads_wait_for_all_with_callbacks_included)
{
    gate slow = {0};
    assert_ok(plait_loop_start(loop));
    assert_ok(plait_loop_add(loop, hold, result_at_gate, &slow, 0));
    side waiters[4];
    for (size_t i = 0; i < 4; i++)
        side_start(&waiters[i], wait_for_all, (void *)1);
    let_go();
    gate_await(&slow, 1);
    assert_code(plait_loop_wait(loop, 0.005), PLAIT_ETIMEOUT);
    gate_open(&slow);
    for (size_t i = 0; i < 4; i++)
        assert_ok(side_join(&waiters[i]));
}

Test(loop, shutdown_drains_and_refuses_further_tasks)
{
    fill();
    side adder;
    side_start(&adder, add_held, NULL);
    assert_blocked(&adder);
    assert_code(plait_loop_shutdown(loop, 0.005), PLAIT_ETIMEOUT);
    assert_code(side_join(&adder), PLAIT_ESTATE);
    assert_code(add_held(NULL), PLAIT_ESTATE);
    let_go();
    assert_ok(plait_loop_shutdown(loop, PLAIT_FOREVER));
    cr_assert_eq(results, SLOTS);
    assert_ok(plait_loop_shutdown(loop, 0));
    assert_code(add_held(NULL), PLAIT_ESTATE);
    assert_code(plait_loop_start(loop), PLAIT_ESTATE);
}

Test(loop, shutdown_before_the_start_still_runs_what_was_added)
{
    let_go();
    for (int i = 0; i < 10; i++)
        assert_ok(add_held(NULL));
    assert_ok(plait_loop_shutdown(loop, PLAIT_FOREVER));
    cr_assert_eq(results, 10);
}

static int use_another_loop(void *unused)
{
    plait_loop *other;
    int code = plait_loop_new(&other, 1);
    if (code == PLAIT_OK && (code = plait_loop_start(other)) == PLAIT_OK)
        code = plait_loop_run(other, finish, unused, NULL);
    plait_loop_free(other);
    return code;
}

Test(loop, loops_leave_no_descriptor_behind)
{
    assert_ok(use_another_loop(NULL)); /* libuv keeps a pipe for the process */
    const size_t before = test_fd_count();
    for (int i = 0; i < 20; i++)
        assert_ok(use_another_loop(NULL));
    cr_assert_eq(test_fd_count(), before);
}

static void end_task(uv_handle_t *socket)
{
    plait_loop_finish(socket->data, NULL);
}

static int open_a_socket(plait_loop_task *task, void *context)
{
    uv_tcp_t *socket = context;
    if (uv_tcp_init_ex(plait_loop_uv(task), socket, AF_INET) != 0)
        return PLAIT_EFAILED;
    socket->data = task;
    uv_close((uv_handle_t *)socket, end_task);
    return PLAIT_OK;
}

static int exit_normally(void *unused)
{
    (void)unused;
    exit(0);
}

static int without_standard_streams(void *unused)
{
    const size_t threads = test_thread_count();
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    plait_loop *other = NULL;
    uv_tcp_t socket;
    int code = plait_loop_new(&other, 1);
    if (code == PLAIT_OK && (code = plait_loop_start(other)) == PLAIT_OK)
        code = plait_loop_run(other, open_a_socket, &socket, NULL);
    plait_loop_free(other);
    for (int fd = 0; fd < 3; fd++)
        if (write(fd, "x", 1) != -1 || read(fd, &(char){0}, 1) != -1 || errno != EBADF)
            return PLAIT_EFAILED;
    /* A child would take what the loop's thread still has for a leak. */
    for (alarm(60); test_thread_count() > threads;)
        sched_yield();
    return code == PLAIT_OK ? in_child(exit_normally, unused) : code;
}

Test(loop, works_with_the_standard_streams_closed)
{
    assert_ok(in_child(without_standard_streams, NULL));
}

Test(loop, a_lack_of_descriptors_is_an_error_and_the_start_can_be_retried)
{
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int code = PLAIT_ESYSTEM;
    rlim_t limit = 3;
    for (; code == PLAIT_ESYSTEM && limit < 1000; limit++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, before.rlim_max});
        code = plait_loop_start(loop);
    }
    setrlimit(RLIMIT_NOFILE, &before);
    assert_ok(code);
    cr_assert_gt(limit, 5);
    assert_ok(plait_loop_run(loop, finish, NULL, NULL));
}

static int exit_while_busy(void *unused)
{
    make_loop();
    plait_loop_start(loop);
    add_held(unused);
    exit(test_await(&begun, 1) ? 0 : 1);
}

Test(loop, a_process_can_exit_without_a_shutdown)
{
    free_loop();
    cr_assert_eq(in_child(exit_while_busy, NULL), 0);
    make_loop();
}

static int use_both_loops(void *unused)
{
    if (add_held(unused) != PLAIT_ESTATE || plait_loop_wait(loop, PLAIT_FOREVER) != PLAIT_ESTATE)
        return PLAIT_EFAILED;
    plait_loop_free(loop);
    return use_another_loop(unused);
}

Test(loop, a_forked_child_is_refused_its_parents_loop_and_can_make_its_own)
{
    fill();
    assert_ok(in_child(use_both_loops, NULL));
    let_go();
    assert_ok(wait_for_all((void *)SLOTS));
}

Test(loop, bad_arguments_are_refused)
{
    plait_loop *other;
    assert_code(plait_loop_new(&other, 0), PLAIT_EINVAL);
    assert_code(plait_loop_start(NULL), PLAIT_EINVAL);
    assert_code(plait_loop_add(loop, NULL, NULL, NULL, 0), PLAIT_EINVAL);
    assert_code(plait_loop_wait(loop, -1), PLAIT_EINVAL);
    PLAIT_SCOPE("workers=many");
    assert_code(add_held(NULL), PLAIT_ECONFIG);
    assert_code(plait_loop_new(&other, 1), PLAIT_ECONFIG);
}
