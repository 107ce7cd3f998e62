/* Jobs on a cluster in good health. */
#include "suite.h"

#include <stdlib.h>
#include <sys/stat.h>

SUITE(maps);

Test(maps, each_item_runs_once_in_another_process_and_nothing_is_left_queued)
{
    start_cluster(2);
    assert_map_works(ITEMS_MAX);
    for (size_t i = 0; i < ITEMS_MAX; i++)
        CHECK(board->runs[i] == 1 && board->pids[i] != getpid());
    const char *queue = server_key("plait:1:queue:????????????????");
    AWAIT(server_command("XLEN %s", queue)->integer == 0);
    AWAIT(server_command("XPENDING %s workers - + 10", queue)->elements == 0);
}

Test(maps, jobs_share_their_connections)
{
    start_cluster(1);
    assert_map_works(1);
    const size_t fds = test_fd_count();
    const long greetings = server_calls("hello");
    for (int i = 0; i < 50; i++)
        assert_map_works(3);
    cr_assert_eq(test_fd_count(), fds);
    cr_assert_eq(server_calls("hello"), greetings);
}

Test(maps, items_of_any_size_cross_whole)
{
    start_cluster(2);
    enum { LARGE = (20 << 20) + 1 };
    unsigned char *data = test_shared(LARGE);
    for (size_t i = 0; i < LARGE; i++)
        data[i] = (unsigned char)(i * 2654435761U >> 13);
    const plait_bytes in[] = {{data, 0}, {"\r\n\0$", 4}, {data, LARGE}, {data + 1, 70000}};
    plait_bytes out[4] = {0};
    assert_ok(plait_map(&(plait_job){.fn = twice, .count = 4, .in_bytes = in, .out_bytes = out}));
    for (size_t i = 0; i < 4; i++) {
        cr_assert_eq(out[i].size, 2 * in[i].size);
        for (size_t at = 0; at < out[i].size; at += in[i].size)
            cr_assert_eq(memcmp((const char *)out[i].data + at, in[i].data, in[i].size), 0);
    }
    plait_bytes_free(out, 4);
}

Test(maps, a_crash_names_its_item_and_the_worker_goes_on)
{
    start_cluster(1);
    squares_map *crash = squares_new(500, (orders){.from = 321, .to = 322, .raises = SIGSEGV});
    crash->job.keep_going = 1;
    assert_code(squares_run(crash), PLAIT_ECRASHED);
    cr_assert_eq(crash->error->index, 321);
    cr_assert_eq(crash->error->signal, SIGSEGV);
    cr_assert(strstr(plait_error_trace(crash->error), "work") != NULL);
    for (size_t i = 0; i < 500; i++)
        CHECK(board->runs[i] == 1 && (i == 321 || crash->out[i] == i * i));

    assert_code(squares_run(squares_new(9, (orders){.from = 4, .to = 5, .exits = 1})),
                PLAIT_ECRASHED);
    cr_assert_eq(plait_last_error()->index, 4);
    assert_map_works(10);
}

Test(maps, an_item_that_is_always_killed_is_delivered_a_bounded_number_of_times)
{
    start_cluster(2);
    PLAIT_SCOPE("max_deliveries=3");
    squares_map *poison = squares_new(4, (orders){.from = 2, .to = 3, .raises = SIGKILL});
    assert_code(squares_run(poison), PLAIT_ECRASHED);
    cr_assert_eq(poison->error->signal, SIGKILL);
    cr_assert_eq(poison->error->index, 2);
    cr_assert_eq(board->runs[2], 3);
}

Test(maps, an_item_is_stopped_at_its_timeout)
{
    start_cluster(1);
    squares_map *stuck = squares_new(1, (orders){.to = 1, .waits = 1});
    stuck->job.timeout = 0.2;
    assert_code(squares_run(stuck), PLAIT_ETIMEOUT);
    assert_map_works(10);
}

Test(maps, cancelling_stops_running_items_and_withdraws_queued_ones)
{
    start_cluster(3);
    squares_map *other = squares_start(squares_new(1, (orders){.to = 1, .waits = 1}));
    cr_assert(test_await(&board->waiting, 1));
    squares_map *stuck = squares_new(100, (orders){.to = 101, .waits = 1});
    stuck->job.first_index = 1;
    assert_ok(plait_cancel_new(&stuck->job.cancel));
    squares_start(stuck);
    cr_assert(test_await(&board->waiting, 3));
    plait_cancel_trigger(stuck->job.cancel);
    cr_assert_eq(squares_join(stuck), PLAIT_ECANCELLED);
    for (size_t i = 1; i <= 100; i++)
        CHECK(board->runs[i] == 0 || kill(board->pids[i], 0) != 0);
    assert_map_works(10);
    cr_assert_eq(board->waiting, 3);
    test_signal(&board->go);
    squares_join(other);
    assert_squares(other);
    plait_cancel_free(stuck->job.cancel);
}

Test(maps, work_in_flight_is_bounded_and_obeys_the_workers_setting)
{
    start_cluster(4);
    const char *queue = server_key("plait:1:queue:????????????????");
    const struct {
        const char *workers;
        unsigned running;
    } cases[] = {{"auto", 4}, {"50%", 2}, {"1", 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        board->go = board->waiting = 0;
        set_variable("PLAIT_WORKERS", "%s", cases[i].workers);
        squares_map *held = squares_start(squares_new(1000, (orders){.to = 1000, .waits = 1}));
        cr_assert(test_await(&board->waiting, cases[i].running));
        const long audits = server_calls("hlen");
        AWAIT(server_calls("hlen") > audits);
        cr_assert_eq(server_command("XLEN %s", queue)->integer, cases[i].running);
        cr_assert_eq(board->waiting, cases[i].running);
        test_signal(&board->go);
        squares_join(held);
        assert_squares(held);
    }
}

Test(maps, workers_join_and_drain_in_the_middle_of_a_map)
{
    start_cluster(0);
    squares_map *held = squares_start(squares_new(200, (orders){.to = 200, .waits = 1}));
    AWAIT(server_calls("eval") > 0);
    const pid_t first = worker_start(NULL);
    cr_assert(test_await(&board->waiting, 1));
    worker_start(NULL);
    worker_start(NULL);
    cr_assert(test_await(&board->waiting, 3));

    kill(first, SIGTERM);
    AWAIT(server_command("EVAL %s 0", "for _, key in ipairs(redis.call('KEYS', '*:worker:*')) do "
                                      "if redis.call('HGET', key, 'state') == 'draining' then "
                                      "return 1 end end return 0")
              ->integer == 1);
    test_signal(&board->go);
    cr_assert_eq(child_end(first, 0), 0);
    cr_assert_eq(server_key_count("plait:1:worker:*"), 2);
    squares_join(held);
    assert_squares(held);
    for (size_t i = 0; i < 200; i++)
        CHECK(board->runs[i] == 1);
}

static int parent_of_worker(const plait_call *call)
{
    *(pid_t *)call->out = getppid();
    return 0;
}
PLAIT_TASK(parent_of_worker);

Test(maps, other_builds_and_prefixes_on_the_server_get_none_of_the_work)
{
    start_cluster(0);
    char ours[41];
    char theirs[41];
    worker_start(another_build("remote.test", ours, theirs));
    set_variable("PLAIT_REMOTE_PREFIX", "elsewhere");
    worker_start(NULL);
    set_variable("PLAIT_REMOTE_PREFIX", NULL);
    const pid_t own = worker_start(NULL);
    PLAIT_SCOPE("any_build=true");
    for (int round = 0; round < 20; round++) {
        pid_t out[8];
        assert_ok(plait_map(
            &(plait_job){.fn = parent_of_worker, .count = 8, .out = out, .out_size = sizeof *out}));
        for (size_t i = 0; i < 8; i++)
            CHECK(out[i] == own);
    }
}

Test(maps, one_callers_failure_leaves_anothers_items_alone)
{
    start_cluster(2);
    squares_map *patient = squares_start(squares_new(1, (orders){.to = 1, .waits = 1}));
    cr_assert(test_await(&board->waiting, 1));
    squares_map *failing = squares_new(50, (orders){.from = 7, .to = 8, .fails = 1});
    assert_code(squares_run(failing), PLAIT_EFAILED);
    assert_message("told to fail");
    test_signal(&board->go);
    squares_join(patient);
    assert_squares(patient);
}

Test(maps, every_worker_is_asked_whether_it_shares_a_directory)
{
    start_cluster(0);
    CHECK(chdir(scratch_path("")) == 0 && mkdir("here", 0700) == 0 && mkdir("apart", 0700) == 0);
    worker_start(NULL);
    worker_start(NULL);
    int shared = -1;
    assert_ok(plait_workers_share("/proc/self/cwd/here", &shared));
    cr_assert_eq(shared, 1);

    set_variable("TEST_WORKER_DIRECTORY", "apart");
    worker_start(NULL);
    test_pause(0.11); /* a count of workers is good for a tenth of a second */
    for (int round = 0; round < 10; round++) {
        assert_ok(plait_workers_share("/proc/self/cwd/here", &shared));
        cr_assert_eq(shared, 0);
    }
}

Test(maps, a_forked_child_has_connections_of_its_own)
{
    start_cluster(2);
    assert_map_works(10);
    const pid_t child = child_fork();
    for (int round = 0; round < 20; round++) {
        squares_map *plain = squares_new(child == 0 ? 30 : 40, (orders){0});
        CHECK(squares_run(plain) == PLAIT_OK && plain->out[29] == 29 * 29);
    }
    if (child == 0)
        _exit(0);
    cr_assert_eq(child_end(child, 0), 0);
}

static int fork_a_child_that_returns(const plait_call *call)
{
    const pid_t child = fork();
    if (child == 0)
        return plait_fail(call, "the child answered");
    return waitpid(child, NULL, 0) != child;
}
PLAIT_TASK(fork_a_child_that_returns);

Test(maps, an_items_child_that_returns_does_not_answer_for_the_worker)
{
    start_cluster(1);
    assert_ok(plait_map(&(plait_job){.fn = fork_a_child_that_returns, .count = 1}));
    assert_map_works(10);
}
