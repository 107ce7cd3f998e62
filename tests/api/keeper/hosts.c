/* Several hosts behind a launcher, and what may befall them. */
#include "api/keeper/suite.h"

#include <fcntl.h>

static void setup(void)
{
    keeper_setup();
    plait_pop();
    test_push("log=warning backend=shell shell.hosts='one two'");
}

TestSuite(hosts, .init = setup, .fini = plait_pop, .timeout = 120);

static void assert_all_done(const plait_job *job)
{
    assert_ok(plait_map(job));
    for (size_t i = 0; i < job->count; i++)
        cr_assert_neq(keeper_out[i], 0, "item %zu", i);
}

static int meet_three_others(const plait_call *call)
{
    tell_pid(call);
    test_signal(&board->waiting);
    return !test_await(&board->waiting, 4);
}
PLAIT_TASK(meet_three_others);

Test(hosts, each_serves_its_workers_over_one_connection_job_after_job)
{
    pid_t agents[2][2];
    for (int round = 0; round < 2; round++) {
        const plait_job job = keeper_job(meet_three_others, 4);
        assert_all_done(&job);
        agents[round][0] = agent_of("one");
        agents[round][1] = agent_of("two");
    }
    cr_assert_arr_eq(agents[0], agents[1], sizeof agents[0]);
    cr_assert_str_empty(log_text());
}

Test(hosts, one_that_is_down_is_named_and_costs_nothing)
{
    write_file("two", "echo 'no route' >&2; exit 255");
    const plait_job job = keeper_job(tell_pid, 500);
    assert_all_done(&job);
    assert_contains(log_text(), "host \"two\": its workers did not start (the command exited with "
                                "status 255): no route");
}

Test(hosts, with_none_left_the_error_gives_each_cause)
{
    write_file("one", "echo 'Password:'; exec sleep 60");
    write_file("two", "set -- \"$1\" \"$2\" \"$3\" \"$4\" \"$5\" /nonesuch");
    PLAIT_SCOPE("start_timeout=1s");
    const plait_job job = keeper_job(tell_pid, 5);
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("host \"one\": it did not answer within 1 s (start_timeout): Password:");
    assert_message("host \"two\": its workers did not start (the command exited with status 127)");
    assert_message("/nonesuch");
    cr_assert_not(has_children());
}

Test(hosts, one_that_lacks_the_task_is_refused_at_once)
{
    write_file("two",
               format("set -- \"$1\" \"$2\" \"$3\" \"$4\" \"$5\" '%s/cli/plait'", test_builddir));
    const plait_job job = keeper_job(tell_pid, 50);
    assert_all_done(&job);
    log_await("host \"two\"", 1);
    PLAIT_SCOPE("shell.hosts=two");
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("host \"two\": the worker has no task \"tell_pid\"");
}

/* The items of host two never end. Those of host one wait until that has both its workers busy. */
static int hang_on_two(const plait_call *call)
{
    const char *host = getenv("HOST");
    if (host == NULL || strcmp(host, "two") != 0)
        return test_await(&board->go, 1) ? tell_pid(call) : 1;
    board->pids[MOST_ITEMS - 1 - board->events++] = getpid();
    test_signal(&board->waiting);
    return pause();
}
PLAIT_TASK(hang_on_two);

static void signal_two(const plait_progress *progress, void *signal)
{
    (void)progress;
    if (board->waiting < 2 || board->go > 0)
        return;
    write_file("two", "exit 1");
    kill(agent_of("two"), *(const int *)signal);
    test_signal(&board->go);
}

static void assert_survives(int signal, const char *warning)
{
    PLAIT_SCOPE("max_deliveries=1 host_timeout=1500ms");
    plait_job job = keeper_job(hang_on_two, 300);
    job.on_progress = signal_two;
    job.context = &signal;
    assert_all_done(&job);
    assert_contains(log_text(), warning);
    AWAIT(!is_alive(board->pids[MOST_ITEMS - 1]) && !is_alive(board->pids[MOST_ITEMS - 2]));
}

Test(hosts, one_that_drops_costs_no_item)
{
    assert_survives(SIGKILL, "host \"two\": the connection was lost");
}

Test(hosts, one_that_falls_silent_costs_no_item)
{
    assert_survives(SIGSTOP, "host \"two\": it has been silent for 1.5 s");
}

Test(hosts, a_connection_that_dropped_between_jobs_is_made_again)
{
    PLAIT_SCOPE("shell.hosts=one");
    for (int round = 0; round < 3; round++) {
        const plait_job job = keeper_job(tell_pid, 20);
        assert_all_done(&job);
        kill(agent_of("one"), SIGKILL);
    }
}

static int end_agent(const plait_call *call)
{
    if (call->index == 0 && kill(getppid(), SIGKILL) == 0)
        pause();
    return tell_pid(call);
}
PLAIT_TASK(end_agent);

Test(hosts, an_item_that_takes_every_host_down_ends_the_job)
{
    const plait_job job = keeper_job(end_agent, 1);
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("has no host left");
}

static void hold_up_once(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
    if (board->waiting > 0 && board->go == 0) {
        test_pause(2.5);
        test_signal(&board->go);
    }
}

Test(hosts, neither_a_long_item_nor_a_long_callback_is_silence)
{
    PLAIT_SCOPE("host_timeout=1500ms");
    plait_job job = keeper_job(wait_for_go, 2);
    job.on_progress = hold_up_once;
    assert_all_done(&job);
    cr_assert_str_empty(log_text());
}

static int map_for_ever(void *unused)
{
    (void)unused;
    PLAIT_SCOPE("host_timeout=1500ms");
    return plait_map(
        &(plait_job){.fn = wait_for_go, .count = 4, .out = keeper_out, .out_size = sizeof(int)});
}

Test(hosts, no_worker_outlives_a_caller_that_dies_or_falls_silent)
{
    for (int silent = 0; silent < 2; silent++) {
        memset(board, 0, sizeof *board);
        const pid_t caller = child_start(map_for_ever, NULL);
        cr_assert(test_await(&board->waiting, 4));
        kill(caller, silent ? SIGSTOP : SIGKILL);
        for (size_t i = 0; i < 4; i++)
            AWAIT(!is_alive(board->pids[i]));
        AWAIT(!is_alive(agent_of("one")) && !is_alive(agent_of("two")));
        child_end(caller, SIGKILL);
    }
}

enum { ROW = 100000, ROWS = 60 };

static int print_and_copy(const plait_call *call)
{
    memcpy(call->out, call->in, ROW);
    return printf("<%zu>\n", call->index) < 0;
}
PLAIT_TASK(print_and_copy);

static int map_into_file(void *unused)
{
    (void)unused;
    static unsigned char in[ROWS * ROW];
    static unsigned char out[ROWS * ROW];
    for (size_t i = 0; i < sizeof in; i++)
        in[i] = (unsigned char)(i % 253);
    CHECK(dup2(open(scratch_path("printed"), O_WRONLY | O_CREAT, 0600), STDOUT_FILENO) >= 0);
    OK(plait_map(&(plait_job){.fn = print_and_copy,
                              .count = ROWS,
                              .in = in,
                              .in_size = ROW,
                              .out = out,
                              .out_size = ROW}));
    return memcmp(in, out, sizeof in) != 0 || log_text()[0] != '\0';
}

Test(hosts, noise_does_no_harm_and_what_items_print_comes_out)
{
    write_file("one", "printf 'Welcome \\367Plait'; echo warning >&2");
    write_file(
        "two",
        "(while [ -e /proc/$$ ]; do printf '\\367Plait\\000\\376 noise'; done) 2>/dev/null &");
    cr_assert_eq(in_child(map_into_file, NULL), 0);
    for (size_t i = 0; i < ROWS; i++)
        assert_contains(read_file("printed"), format("<%zu>\n", i));
    cr_assert_null(strstr(read_file("printed"), "Plait"));
}

Test(hosts, a_stream_that_loses_bytes_is_told_from_noise)
{
    write_file(
        "one",
        "\"$@\" | { dd bs=1 count=1000; dd bs=1 count=1 of=/dev/null; cat; } 2>/dev/null; exit");
    PLAIT_SCOPE("shell.hosts=one");
    static unsigned char in[ROW];
    static unsigned char out[ROW];
    assert_code(plait_map(&(plait_job){.fn = print_and_copy,
                                       .count = 1,
                                       .in = in,
                                       .in_size = ROW,
                                       .out = out,
                                       .out_size = ROW}),
                PLAIT_EBACKEND);
    assert_message("the stream was damaged");
}
