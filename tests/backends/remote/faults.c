/* Workers, callers, connections and servers that fail in the middle of a job. */
#include "suite.h"

#include <stdlib.h>
#include <sys/stat.h>

SUITE(faults);

static squares_map *start_held(size_t count, unsigned running)
{
    squares_map *held = squares_start(squares_new(count, (orders){.to = count, .waits = 1}));
    cr_assert(test_await(&board->waiting, running));
    return held;
}

static void finish_held(squares_map *held)
{
    test_signal(&board->go);
    squares_join(held);
    assert_squares(held);
}

static void await_audits(long count)
{
    const long audits = server_calls("hlen");
    AWAIT(server_calls("hlen") >= audits + count);
}

Test(faults, a_killed_workers_chunk_goes_to_another)
{
    set_variable("PLAIT_REMOTE_LEASE", "1s");
    start_cluster(0);
    const pid_t doomed = worker_start(NULL);
    squares_map *held = start_held(1, 1);
    child_end(doomed, SIGKILL);
    worker_start(NULL);
    cr_assert(test_await(&board->waiting, 2));
    finish_held(held);
}

Test(faults, a_lost_workers_static_slice_goes_to_another)
{
    set_variable("PLAIT_REMOTE_LEASE", "1s");
    set_variable("PLAIT_SCHEDULE", "static");
    set_variable("PLAIT_MAX_DELIVERIES", "3");
    start_cluster(2);
    const pid_t doomed = worker_start(NULL);
    squares_map *held = start_held(30, 3);
    child_end(doomed, SIGKILL);
    worker_start(NULL);
    finish_held(held);
}

Test(faults, a_chunk_that_loses_every_worker_fails_in_the_end)
{
    set_variable("PLAIT_REMOTE_LEASE", "500ms");
    set_variable("PLAIT_MAX_DELIVERIES", "2");
    start_cluster(0);
    squares_map *held = start_held(1, 0);
    for (unsigned round = 1; round <= 2; round++) {
        const pid_t doomed = worker_start(NULL);
        cr_assert(test_await(&board->waiting, round));
        child_end(doomed, SIGKILL);
    }
    cr_assert_eq(squares_join(held), PLAIT_ELOST);
    cr_assert(strstr(held->error->message, "heartbeats"), "%s", held->error->message);
}

Test(faults, a_worker_told_to_quit_hands_its_chunk_back_without_a_lease_of_delay)
{
    set_variable("PLAIT_REMOTE_LEASE", "1h");
    start_cluster(0);
    const pid_t leaving = worker_start(NULL);
    squares_map *held = start_held(1, 1);
    worker_start(NULL);
    cr_assert_eq(child_end(leaving, SIGQUIT), 0);
    cr_assert(test_await(&board->waiting, 2));
    finish_held(held);
}

static void count_progress(const plait_progress *progress, void *context)
{
    *(size_t *)context = progress->done;
}

Test(faults, a_result_from_a_worker_that_was_given_up_counts_once)
{
    set_variable("PLAIT_REMOTE_LEASE", "1s");
    start_cluster(0);
    const pid_t silent = worker_start(NULL);
    squares_map *held = squares_new(40, (orders){.to = 1, .waits = 1});
    size_t done = 0;
    held->job.on_progress = count_progress;
    held->job.context = &done;
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    kill(silent, SIGSTOP);
    worker_start(NULL);
    cr_assert(test_await(&board->waiting, 2));
    finish_held(held);
    cr_assert_eq(done, 40);
    kill(silent, SIGCONT);
    assert_map_works(100);
}

Test(faults, a_long_item_on_a_live_worker_is_not_delivered_again)
{
    set_variable("PLAIT_REMOTE_LEASE", "2s");
    set_variable("PLAIT_REMOTE_EXPIRY", "2s");
    start_cluster(2);
    squares_map *held = start_held(1, 1);
    await_audits(20);
    finish_held(held);
    cr_assert_eq(board->runs[0], 1);
}

Test(faults, dropped_connections_cost_no_result)
{
    start_cluster(2);
    squares_map *held = start_held(300, 2);
    server_command("CLIENT KILL TYPE normal");
    test_signal(&board->go);
    for (unsigned seen = 20; seen < 300; seen += 40) {
        cr_assert(test_await(&board->waiting, seen));
        server_command("CLIENT KILL TYPE normal");
    }
    finish_held(held);
    server_command("CLIENT KILL TYPE normal");
    assert_map_works(10);
}

Test(faults, an_empty_restart_costs_no_result_and_repeats_no_running_item)
{
    start_cluster(3);
    squares_map *held = squares_start(squares_new(2, (orders){.to = 2, .waits = 1}));
    cr_assert(test_await(&board->waiting, 2));
    /* A worker may start before the caller learns that its post arrived; it would post again. */
    await_audits(2);
    server_kill();
    server_start("");
    await_audits(12);
    finish_held(held);
    cr_assert_eq(board->waiting, 2);
}

Test(faults, chunks_that_were_queued_in_a_restart_are_posted_again)
{
    start_cluster(2);
    squares_map *held = start_held(300, 2);
    squares_map *queued = squares_start(squares_new(300, (orders){0}));
    const char *queue = server_key("plait:1:queue:????????????????");
    /* Two run, and the second job's share is one. */
    AWAIT(server_command("XLEN %s", queue)->integer == 3);
    server_kill();
    test_signal(&board->go);
    server_start("");
    finish_held(held);
    squares_join(queued);
    assert_squares(queued);
}

Test(faults, an_old_snapshot_and_a_flush_cost_no_result)
{
    start_cluster(2);
    squares_map *held = start_held(100, 2);
    server_command("SAVE");
    finish_held(held);

    board->go = board->waiting = 0;
    held = start_held(100, 2);
    server_kill();
    server_start("");
    finish_held(held);

    board->go = board->waiting = 0;
    held = start_held(100, 2);
    server_command("FLUSHALL");
    finish_held(held);
}

Test(faults, a_server_that_stays_away_ends_the_job)
{
    set_variable("PLAIT_REMOTE_RECONNECT", "300ms");
    start_cluster(1);
    squares_map *held = start_held(1, 1);
    server_kill();
    cr_assert_eq(squares_join(held), PLAIT_EBACKEND);
    cr_assert(strstr(held->error->message, "did not come back within 0.3 s"), "%s",
              held->error->message);
}

/* A job outlasts a short refusal of writes. A long one ends it, but not the worker. */
static void ride_out(void (*refuse)(void), const char *relent, const char *error)
{
    start_cluster(1);
    squares_map *held = start_held(100, 1);
    refuse();
    test_signal(&board->go);
    {
        PLAIT_SCOPE("remote.reconnect=300ms");
        assert_code(squares_run(squares_new(1, (orders){0})), PLAIT_EBACKEND);
        assert_message("did not come back within 0.3 s");
        assert_message(error);
    }
    server_command(relent);
    finish_held(held);
}

static void want_a_replica(void)
{
    server_command("CONFIG SET min-replicas-to-write 1");
}

Test(faults, a_lack_of_replicas_costs_no_result)
{
    ride_out(want_a_replica, "CONFIG SET min-replicas-to-write 0", "NOREPLICAS");
}

static long connections(void)
{
    static const char field[] = "total_connections_received:";
    return strtol(strstr(server_command("INFO stats")->str, field) + sizeof field - 1, NULL, 10);
}

Test(faults, a_caller_that_can_read_but_not_write_pauses_between_tries)
{
    start_cluster(1);
    const pid_t caller = child_fork();
    if (caller == 0)
        _exit(squares_run(squares_new(100, (orders){.to = 100, .waits = 1})));
    cr_assert(test_await(&board->waiting, 1));
    CHECK(kill(caller, SIGSTOP) == 0 && waitpid(caller, NULL, WUNTRACED) == caller);
    const long posted = server_calls("xack");
    test_signal(&board->go);
    AWAIT(server_calls("xack") > posted);
    want_a_replica();

    /* Four connections, each at most 20 times a second; a slow machine only adds to the time. */
    const double start = test_now();
    const long before = connections();
    CHECK(kill(caller, SIGCONT) == 0);
    AWAIT(connections() >= before + 50);
    cr_assert_gt(test_now() - start, 0.4);
    server_command("CONFIG SET min-replicas-to-write 0");
    cr_assert_eq(child_end(caller, 0), 0);
}

static void fail_a_snapshot(void)
{
    CHECK(mkdir(scratch_path("dump.rdb"), S_IRWXU) == 0);
    server_command("CONFIG SET save %s", "3600 1");
    server_command("BGSAVE");
    AWAIT(strstr(server_command("INFO persistence")->str, "rdb_last_bgsave_status:err") != NULL);
}

Test(faults, a_failed_snapshot_costs_no_result)
{
    ride_out(fail_a_snapshot, "CONFIG SET stop-writes-on-bgsave-error no", "MISCONF");
}

Test(faults, the_last_worker_leaving_ends_the_job)
{
    set_variable("PLAIT_REMOTE_WAIT", "200ms");
    start_cluster(0);
    const pid_t last = worker_start(NULL);
    squares_map *held = start_held(5, 1);
    child_end(last, SIGQUIT);
    cr_assert_eq(squares_join(held), PLAIT_EBACKEND);
    cr_assert(strstr(held->error->message, "no worker"), "%s", held->error->message);
    cr_assert_eq(server_command("XLEN %s", server_key("plait:1:queue:*"))->integer, 0);
}

Test(faults, a_dead_callers_item_is_stopped_and_every_key_expires)
{
    set_variable("PLAIT_REMOTE_LEASE", "500ms");
    set_variable("PLAIT_REMOTE_EXPIRY", "1s");
    start_cluster(0);
    const pid_t worker = worker_start(NULL);
    const pid_t caller = child_fork();
    if (caller == 0) {
        static orders large[1000] = {{.to = 1, .waits = 1}};
        squares_map *held = squares_new(1, (orders){0});
        held->job.arg = large;
        held->job.arg_size = sizeof large;
        _exit(squares_run(held));
    }
    cr_assert(test_await(&board->waiting, 1));
    child_end(caller, SIGKILL);
    AWAIT(kill(board->pids[0], 0) != 0);
    AWAIT(server_key_count("plait:1:inbox:*") + server_key_count("plait:1:arg:*") == 0);
    child_end(worker, SIGKILL);
    AWAIT(server_key_count("*") == 0);
}

Test(faults, an_executor_dies_with_its_monitor)
{
    start_cluster(0);
    const pid_t worker = worker_start(NULL);
    assert_map_works(1);
    child_end(worker, SIGKILL);
    AWAIT(strstr(server_command("CLIENT LIST")->str, "cmd=xreadgroup") == NULL);
}

static int close_everything(const plait_call *call)
{
    (void)call;
    closefrom(STDERR_FILENO + 1);
    return 0;
}
PLAIT_TASK(close_everything);

Test(faults, a_worker_whose_item_closed_its_descriptors_still_works_sleeps_and_drains)
{
    start_cluster(0);
    const pid_t worker = worker_start(NULL);
    assert_ok(plait_map(&(plait_job){.fn = close_everything, .count = 1}));
    assert_map_works(1);
    AWAIT(is_asleep(board->pids[0]));
    cr_assert_eq(child_end(worker, SIGTERM), 0);
}
