/* Workers, callers, connections and servers that fail in the middle of a job. */
#include "suite.h"

#include <stdlib.h>
#include <sys/stat.h>

SUITE(faults);

static trial *start_held(size_t count, unsigned running)
{
    trial *held = trial_start(trial_new(count, (orders){.to = count, .waits = 1}));
    cr_assert(test_await(&board->entered, running));
    return held;
}

static void finish_held(trial *held)
{
    test_signal(&board->gate);
    trial_join(held);
    assert_squares(held);
}

static void await_audits(long count)
{
    const long audits = rig_calls("hlen");
    RIG_AWAIT(rig_calls("hlen") >= audits + count);
}

Test(faults, a_killed_workers_chunk_goes_to_another)
{
    rig_set("PLAIT_REMOTE_LEASE", "1s");
    start_cluster(0);
    const pid_t doomed = rig_worker(NULL);
    trial *held = start_held(1, 1);
    rig_end(doomed, SIGKILL);
    rig_worker(NULL);
    cr_assert(test_await(&board->entered, 2));
    finish_held(held);
}

Test(faults, a_lost_workers_static_slice_goes_to_another)
{
    rig_set("PLAIT_REMOTE_LEASE", "1s");
    rig_set("PLAIT_SCHEDULE", "static");
    rig_set("PLAIT_MAX_DELIVERIES", "3");
    start_cluster(2);
    const pid_t doomed = rig_worker(NULL);
    trial *held = start_held(30, 3);
    rig_end(doomed, SIGKILL);
    rig_worker(NULL);
    finish_held(held);
}

Test(faults, a_chunk_that_loses_every_worker_fails_in_the_end)
{
    rig_set("PLAIT_REMOTE_LEASE", "500ms");
    rig_set("PLAIT_MAX_DELIVERIES", "2");
    start_cluster(0);
    trial *held = start_held(1, 0);
    for (unsigned round = 1; round <= 2; round++) {
        const pid_t doomed = rig_worker(NULL);
        cr_assert(test_await(&board->entered, round));
        rig_end(doomed, SIGKILL);
    }
    cr_assert_eq(trial_join(held), PLAIT_ELOST);
    cr_assert(strstr(held->error->message, "heartbeats"), "%s", held->error->message);
}

Test(faults, a_worker_told_to_quit_hands_its_chunk_back_without_a_lease_of_delay)
{
    rig_set("PLAIT_REMOTE_LEASE", "1h");
    start_cluster(0);
    const pid_t leaving = rig_worker(NULL);
    trial *held = start_held(1, 1);
    rig_worker(NULL);
    cr_assert_eq(rig_end(leaving, SIGQUIT), 0);
    cr_assert(test_await(&board->entered, 2));
    finish_held(held);
}

static void count_progress(const plait_progress *progress, void *context)
{
    *(size_t *)context = progress->done;
}

Test(faults, a_result_from_a_worker_that_was_given_up_counts_once)
{
    rig_set("PLAIT_REMOTE_LEASE", "1s");
    start_cluster(0);
    const pid_t silent = rig_worker(NULL);
    trial *held = trial_new(40, (orders){.to = 1, .waits = 1});
    size_t done = 0;
    held->job.on_progress = count_progress;
    held->job.context = &done;
    trial_start(held);
    cr_assert(test_await(&board->entered, 1));
    kill(silent, SIGSTOP);
    rig_worker(NULL);
    cr_assert(test_await(&board->entered, 2));
    finish_held(held);
    cr_assert_eq(done, 40);
    kill(silent, SIGCONT);
    assert_map_works(100);
}

Test(faults, a_long_item_on_a_live_worker_is_not_delivered_again)
{
    rig_set("PLAIT_REMOTE_LEASE", "2s");
    rig_set("PLAIT_REMOTE_EXPIRY", "2s");
    start_cluster(2);
    trial *held = start_held(1, 1);
    await_audits(20);
    finish_held(held);
    cr_assert_eq(board->runs[0], 1);
}

Test(faults, dropped_connections_cost_no_result)
{
    start_cluster(2);
    trial *held = start_held(300, 2);
    rig_command("CLIENT KILL TYPE normal");
    test_signal(&board->gate);
    for (unsigned seen = 20; seen < 300; seen += 40) {
        cr_assert(test_await(&board->entered, seen));
        rig_command("CLIENT KILL TYPE normal");
    }
    finish_held(held);
    rig_command("CLIENT KILL TYPE normal");
    assert_map_works(10);
}

Test(faults, an_empty_restart_costs_no_result_and_repeats_no_running_item)
{
    start_cluster(3);
    trial *held = trial_start(trial_new(2, (orders){.to = 2, .waits = 1}));
    cr_assert(test_await(&board->entered, 2));
    /* A worker may start before the caller learns that its post arrived; it would post again. */
    await_audits(2);
    rig_server_kill();
    rig_server_start("");
    await_audits(12);
    finish_held(held);
    cr_assert_eq(board->entered, 2);
}

Test(faults, chunks_that_were_queued_in_a_restart_are_posted_again)
{
    start_cluster(2);
    trial *held = start_held(300, 2);
    trial *queued = trial_start(trial_new(300, (orders){0}));
    const char *queue = rig_key("plait:1:queue:????????????????");
    RIG_AWAIT(rig_command("XLEN %s", queue)->integer == 4);
    rig_server_kill();
    test_signal(&board->gate);
    rig_server_start("");
    finish_held(held);
    trial_join(queued);
    assert_squares(queued);
}

Test(faults, an_old_snapshot_and_a_flush_cost_no_result)
{
    start_cluster(2);
    trial *held = start_held(100, 2);
    rig_command("SAVE");
    finish_held(held);

    board->gate = board->entered = 0;
    held = start_held(100, 2);
    rig_server_kill();
    rig_server_start("");
    finish_held(held);

    board->gate = board->entered = 0;
    held = start_held(100, 2);
    rig_command("FLUSHALL");
    finish_held(held);
}

Test(faults, a_server_that_stays_away_ends_the_job)
{
    rig_set("PLAIT_REMOTE_RECONNECT", "300ms");
    start_cluster(1);
    trial *held = start_held(1, 1);
    rig_server_kill();
    cr_assert_eq(trial_join(held), PLAIT_EBACKEND);
    cr_assert(strstr(held->error->message, "did not come back within 0.3 s"), "%s",
              held->error->message);
}

/* A job outlasts a short refusal of writes. A long one ends it, but not the worker. */
static void ride_out(void (*refuse)(void), const char *relent, const char *error)
{
    start_cluster(1);
    trial *held = start_held(100, 1);
    refuse();
    test_signal(&board->gate);
    {
        PLAIT_SCOPE("remote.reconnect=300ms");
        assert_code(trial_run(trial_new(1, (orders){0})), PLAIT_EBACKEND);
        assert_message("did not come back within 0.3 s");
        assert_message(error);
    }
    rig_command(relent);
    finish_held(held);
}

static void want_a_replica(void)
{
    rig_command("CONFIG SET min-replicas-to-write 1");
}

Test(faults, a_lack_of_replicas_costs_no_result)
{
    ride_out(want_a_replica, "CONFIG SET min-replicas-to-write 0", "NOREPLICAS");
}

static long connections(void)
{
    static const char field[] = "total_connections_received:";
    return strtol(strstr(rig_command("INFO stats")->str, field) + sizeof field - 1, NULL, 10);
}

Test(faults, a_caller_that_can_read_but_not_write_pauses_between_tries)
{
    start_cluster(1);
    const pid_t caller = rig_fork();
    if (caller == 0)
        _exit(trial_run(trial_new(100, (orders){.to = 100, .waits = 1})));
    cr_assert(test_await(&board->entered, 1));
    RIG_CHECK(kill(caller, SIGSTOP) == 0 && waitpid(caller, NULL, WUNTRACED) == caller);
    const long posted = rig_calls("xack");
    test_signal(&board->gate);
    RIG_AWAIT(rig_calls("xack") > posted);
    want_a_replica();

    /* Four connections, each at most 20 times a second; a slow machine only adds to the time. */
    const double start = rig_now();
    const long before = connections();
    RIG_CHECK(kill(caller, SIGCONT) == 0);
    RIG_AWAIT(connections() >= before + 50);
    cr_assert_gt(rig_now() - start, 0.4);
    rig_command("CONFIG SET min-replicas-to-write 0");
    cr_assert_eq(rig_end(caller, 0), 0);
}

static void fail_a_snapshot(void)
{
    RIG_CHECK(mkdir(rig_path("dump.rdb"), S_IRWXU) == 0);
    rig_command("CONFIG SET save %s", "3600 1");
    rig_command("BGSAVE");
    RIG_AWAIT(strstr(rig_command("INFO persistence")->str, "rdb_last_bgsave_status:err") != NULL);
}

Test(faults, a_failed_snapshot_costs_no_result)
{
    ride_out(fail_a_snapshot, "CONFIG SET stop-writes-on-bgsave-error no", "MISCONF");
}

Test(faults, the_last_worker_leaving_ends_the_job)
{
    rig_set("PLAIT_REMOTE_WAIT", "200ms");
    start_cluster(0);
    const pid_t last = rig_worker(NULL);
    trial *held = start_held(5, 1);
    rig_end(last, SIGQUIT);
    cr_assert_eq(trial_join(held), PLAIT_EBACKEND);
    cr_assert(strstr(held->error->message, "no worker"), "%s", held->error->message);
    cr_assert_eq(rig_command("XLEN %s", rig_key("plait:1:queue:*"))->integer, 0);
}

Test(faults, a_dead_callers_item_is_stopped_and_every_key_expires)
{
    rig_set("PLAIT_REMOTE_LEASE", "500ms");
    rig_set("PLAIT_REMOTE_EXPIRY", "1s");
    start_cluster(0);
    const pid_t worker = rig_worker(NULL);
    const pid_t caller = rig_fork();
    if (caller == 0) {
        static orders large[1000] = {{.to = 1, .waits = 1}};
        trial *held = trial_new(1, (orders){0});
        held->job.arg = large;
        held->job.arg_size = sizeof large;
        _exit(trial_run(held));
    }
    cr_assert(test_await(&board->entered, 1));
    rig_end(caller, SIGKILL);
    RIG_AWAIT(kill(board->pids[0], 0) != 0);
    RIG_AWAIT(rig_key_count("plait:1:inbox:*") + rig_key_count("plait:1:arg:*") == 0);
    rig_end(worker, SIGKILL);
    RIG_AWAIT(rig_key_count("*") == 0);
}

Test(faults, an_executor_dies_with_its_monitor)
{
    start_cluster(0);
    const pid_t worker = rig_worker(NULL);
    assert_map_works(1);
    rig_end(worker, SIGKILL);
    RIG_AWAIT(strstr(rig_command("CLIENT LIST")->str, "cmd=xreadgroup") == NULL);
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
    const pid_t worker = rig_worker(NULL);
    assert_ok(plait_map(&(plait_job){.fn = close_everything, .count = 1}));
    assert_map_works(1);
    RIG_AWAIT(rig_is_asleep(board->pids[0]));
    cr_assert_eq(rig_end(worker, SIGTERM), 0);
}
