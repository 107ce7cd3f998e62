/* Several jobs on one pool. */
#include "suite.h"

#include "backends/remote/share.h"
#include "support/log.h"

#include <stdlib.h>

SUITE(jobs);

/* Waits until `board->go` has passed its index. */
static int wait_for_turn(const plait_call *call)
{
    test_signal(&board->waiting);
    *(uint64_t *)call->out = (uint64_t)call->index * call->index;
    return !test_await(&board->go, (unsigned)call->index + 1);
}
PLAIT_TASK(wait_for_turn);

static void open_gates(unsigned count)
{
    while (board->go < count)
        test_signal(&board->go);
}

/* Until every job has heard of the others. */
static void await_shares(size_t jobs)
{
    AWAIT(server_key_count("plait:1:wants:*") == 1 &&
          server_command("ZCARD %s", server_key("plait:1:wants:*"))->integer == (long long)jobs);
    const char *rounds = "local all = {} for _, job in ipairs(redis.call('KEYS', '*:job:*')) do "
                         "all[#all + 1] = redis.call('HGET', job, 'elapsed') end return all";
    for (size_t job = 0; job < jobs; job++)
        for (int round = 0; round < 2; round++) {
            const char *before =
                format("%s", server_command("EVAL %s 0", rounds)->element[job]->str);
            AWAIT(strcmp(server_command("EVAL %s 0", rounds)->element[job]->str, before) != 0);
        }
}

Test(jobs, a_small_job_keeps_a_worker_beside_one_with_long_items)
{
    start_cluster(2);
    squares_map *large = squares_new(6, (orders){0});
    large->job.fn = wait_for_turn;
    squares_start(large);
    cr_assert(test_await(&board->waiting, 2));
    squares_map *small = squares_start(squares_new(ITEMS_MAX, (orders){0}));
    await_shares(2);
    /* The large job's next item would take this worker for good, before the small job's end. */
    open_gates(1);
    AWAIT(board->runs[ITEMS_MAX - 1] == 1);
    squares_join(small);
    assert_squares(small);
    /* Alone again, it gets both. */
    cr_assert(test_await(&board->waiting, 3));
    open_gates(6);
    squares_join(large);
    assert_squares(large);
    AWAIT(server_key_count("plait:1:job*") + server_key_count("plait:1:wants:*") == 0);
}

Test(jobs, what_one_job_does_not_want_goes_to_the_other)
{
    start_cluster(4);
    squares_map *narrow = squares_new(1, (orders){0});
    narrow->job.fn = wait_for_turn;
    squares_start(narrow);
    cr_assert(test_await(&board->waiting, 1));
    squares_map *wide = squares_new(8, (orders){0});
    wide->job.fn = wait_for_turn;
    squares_start(wide);
    cr_assert(test_await(&board->waiting, 4));
    open_gates(8);
    cr_assert(squares_join(narrow) == PLAIT_OK && squares_join(wide) == PLAIT_OK);
}

static int fail_first(const plait_call *call)
{
    return call->index == 0 ? plait_fail(call, "the first fails") : wait_for_turn(call);
}
PLAIT_TASK(fail_first);

Test(jobs, the_record_counts_failed_items)
{
    start_cluster(1);
    squares_map *held = squares_new(2, (orders){0});
    held->job.fn = fail_first;
    held->job.keep_going = 1;
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    const char *record = format("%s", server_key("plait:1:job:*"));
    AWAIT(strcmp(server_command("HGET %s failed", record)->str, "1") == 0);
    cr_assert_str_eq(server_command("HGET %s done", record)->str, "1");
    open_gates(2);
    cr_assert_eq(squares_join(held), PLAIT_EFAILED);
}

Test(jobs, a_fraction_of_a_worker_is_shared_by_time)
{
    remote_share share = {0};
    cr_assert_eq(remote_share_chunks(&share), SIZE_MAX);
    remote_share_update(&share, 1.5, false, 100, 0);
    cr_assert_eq(remote_share_chunks(&share), 2);
    remote_share_update(&share, 1.5, false, 104, 2);
    cr_assert_eq(remote_share_chunks(&share), 1);
    remote_share_update(&share, 1.5, false, 106, 4);
    cr_assert_eq(remote_share_chunks(&share), 2);
    remote_share_update(&share, 1.5, true, 110, 6);
    cr_assert_eq(remote_share_chunks(&share), 2, "a job waits although a worker is idle");
    remote_share_update(&share, 0, false, 200, 7);
    cr_assert_eq(remote_share_chunks(&share), SIZE_MAX);
}

Test(jobs, run_with_a_warning_where_the_server_refuses_what_shares_need)
{
    server_start("user default on nopass ~* +@all -xinfo -zcount");
    worker_start(NULL);
    PLAIT_SCOPE("log=warning");
    log_capture();
    for (int round = 0; round < 3; round++)
        assert_map_works(100);
    cr_assert_eq(log_count("without fair shares"), 1, "%s", log_text());
}

Test(jobs, a_worker_that_missed_a_cancellation_is_told_again)
{
    server_start("");
    const pid_t monitor = worker_start(NULL);
    squares_map *held = squares_new(1, (orders){.to = 1, .waits = 1});
    assert_ok(plait_cancel_new(&held->job.cancel));
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    CHECK(kill(monitor, SIGSTOP) == 0);
    /* The read that it has under way gets the first note, which only marks the job as cancelled. */
    plait_cancel_trigger(held->job.cancel);
    AWAIT(server_key_count("plait:1:notes:*") == 1 &&
          server_command("XLEN %s", server_key("plait:1:notes:*"))->integer >= 2);
    server_command("DEL %s", server_key("plait:1:notes:*"));
    CHECK(kill(monitor, SIGCONT) == 0);
    cr_assert_eq(squares_join(held), PLAIT_ECANCELLED);
    cr_assert_neq(kill(board->pids[0], 0), 0, "the item runs on");
    plait_cancel_free(held->job.cancel);
}

Test(jobs, hundreds_of_cancellations_wait_for_a_worker_that_lags)
{
    enum { CALLS = 150 };
    set_variable("PLAIT_BACKGROUND_JOBS", "%d", CALLS);
    server_start("");
    const pid_t monitor = worker_start(NULL);
    plait_cancel *token;
    assert_ok(plait_cancel_new(&token));
    plait_future *futures[CALLS];
    const plait_job call = {.fn = wait_for_turn, .out_size = sizeof(uint64_t), .cancel = token};
    for (size_t i = 0; i < CALLS; i++)
        assert_ok(plait_submit(&futures[i], &call));
    const char *queue = format("%s", server_key("plait:1:queue:????????????????"));
    AWAIT(server_command("XLEN %s", queue)->integer == CALLS);
    CHECK(kill(monitor, SIGSTOP) == 0);
    plait_cancel_trigger(token);
    AWAIT(server_command("XLEN %s", queue)->integer == 1);
    AWAIT(server_command("XLEN %s", server_key("plait:1:notes:*"))->integer >= 2 * CALLS);
    CHECK(kill(monitor, SIGCONT) == 0);
    for (size_t i = 0; i < CALLS; i++) {
        assert_code(plait_future_get(futures[i], NULL), PLAIT_ECANCELLED);
        plait_future_free(futures[i]);
    }
    plait_cancel_free(token);
    assert_map_works(2);
}

static int read_retries(const plait_call *call)
{
    plait_value value = {0};
    const int code = plait_setting_get("lock.retries", &value);
    *(int64_t *)call->out = value.integer;
    board->pids[0] = getpid();
    return code;
}
PLAIT_TASK(read_retries);

static int read_in_inner_job(const plait_call *call)
{
    return plait_map(&(plait_job){.fn = read_retries,
                                  .count = 1,
                                  .out = call->out,
                                  .out_size = sizeof(int64_t),
                                  .label = "inner"});
}
PLAIT_TASK(read_in_inner_job);

static int64_t retries_in(plait_fn *fn, const char *label)
{
    int64_t out = -1;
    assert_ok(plait_map(
        &(plait_job){.fn = fn, .count = 1, .out = &out, .out_size = sizeof out, .label = label}));
    return out;
}

Test(jobs, sections_of_the_caller_and_of_the_worker_hold_on_the_cluster)
{
    set_variable("PLAIT_CONFIG", "%s",
                 write_file("worker.conf", "[job \"far*\"]\nlock.retries = 1\n"));
    start_cluster(1);
    set_variable("PLAIT_BACKEND", "pthreads");
    set_variable("PLAIT_LOCK_RETRIES", "2");
    set_variable("PLAIT_CONFIG", "%s",
                 write_file("caller.conf", "[job \"far*\"]\nbackend = remote\n"
                                           "[job \"far 3\"]\nlock.retries = 3\n"
                                           "[job \"inner\"]\nlock.retries = 4\n"));
    cr_assert_eq(retries_in(read_retries, "near"), 2);
    cr_assert_eq(board->pids[0], getpid());
    cr_assert_eq(retries_in(read_retries, "far"), 1);
    cr_assert_neq(board->pids[0], getpid());
    cr_assert_eq(retries_in(read_retries, "far 3"), 3);
    cr_assert_eq(retries_in(read_in_inner_job, "far 3"), 4);
    PLAIT_SCOPE("lock.retries=5");
    cr_assert_eq(retries_in(read_in_inner_job, "far 3"), 5);

    /* A lock among workers reaches those of every job. */
    plait_lock *lock;
    assert_ok(plait_lock_open(&lock, "shared", PLAIT_REACH_WORKERS));
    assert_ok(plait_lock_acquire(lock, PLAIT_FOREVER));
    cr_assert_eq(server_key_count("plait:1:lock:*"), 1);
    assert_ok(plait_lock_release(lock));
    plait_lock_close(lock);
}
