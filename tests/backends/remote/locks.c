/* What is particular to the remote lock. */
#include "suite.h"

#include <netinet/in.h>

SUITE(locks);

static plait_lock *open_lock(void)
{
    plait_lock *lock;
    CHECK(plait_lock_open(&lock, "a name\nwith * anything", PLAIT_REACH_CLUSTER) == PLAIT_OK);
    return lock;
}

static plait_lock *hold_lock(void)
{
    plait_lock *lock = open_lock();
    CHECK(plait_lock_acquire(lock, 60) == PLAIT_OK);
    return lock;
}

static long long in_line(void)
{
    return server_command("ZCARD %s", "plait:1:line:a name\nwith * anything")->integer;
}

/* A process that takes the lock, notes its turn and token, and lets go once the gate is open. */
static pid_t start_contender(size_t number)
{
    const pid_t pid = child_fork();
    if (pid != 0)
        return pid;
    plait_lock *lock = hold_lock();
    board->runs[number] = board->waiting;
    CHECK(atomic_exchange(&board->token, plait_lock_token(lock)) < plait_lock_token(lock));
    test_signal(&board->waiting);
    CHECK(test_await(&board->go, 1));
    _exit(plait_lock_release(lock));
}

static int try_elsewhere(void)
{
    const pid_t pid = child_fork();
    if (pid == 0)
        _exit(plait_lock_acquire(open_lock(), 0));
    return WEXITSTATUS(child_end(pid, 0));
}

Test(locks, waiters_get_it_in_order_with_rising_tokens)
{
    start_cluster(0);
    plait_lock *lock = hold_lock();
    board->token = plait_lock_token(lock);
    test_signal(&board->go);
    pid_t waiters[8];
    for (size_t i = 0; i < 8; i++) {
        waiters[i] = start_contender(i);
        AWAIT(in_line() == (long long)i + 1);
    }
    cr_assert_eq(try_elsewhere(), PLAIT_ETIMEOUT);
    cr_assert_eq(in_line(), 8);
    assert_ok(plait_lock_release(lock));
    assert_ok(plait_lock_acquire(lock, 60));
    cr_assert_eq(board->waiting, 8, "the releaser jumped the line");
    cr_assert_null(plait_lock_takeover(lock));
    for (size_t i = 0; i < 8; i++) {
        cr_assert_eq(child_end(waiters[i], 0), 0);
        cr_assert_eq(board->runs[i], i);
    }
    plait_lock_close(lock);
    cr_assert_eq(server_key_count("plait:1:l*") + server_key_count("plait:1:waiters:*"), 0);
}

Test(locks, a_waiter_that_gives_up_leaves_the_line)
{
    start_cluster(0);
    start_contender(0);
    cr_assert(test_await(&board->waiting, 1));
    plait_lock *lock = open_lock();
    const long before = server_calls("eval");
    assert_code(plait_lock_acquire(lock, 0.5), PLAIT_ETIMEOUT);
    assert_message("pid");
    cr_assert_leq(server_calls("eval") - before, 6, "the waiter polls");
    cr_assert_eq(in_line(), 0);
    plait_lock_close(lock);
}

Test(locks, fifty_dead_waiters_cost_one_lease_in_all)
{
    start_cluster(0);
    plait_lock *lock = hold_lock();
    PLAIT_SCOPE("lock.lease=2s");
    pid_t waiters[50];
    for (size_t i = 0; i < 50; i++)
        waiters[i] = start_contender(i);
    AWAIT(in_line() == 50);
    for (size_t i = 0; i < 50; i++)
        child_end(waiters[i], SIGKILL);
    assert_ok(plait_lock_release(lock));
    /* A lease for each would be 100 seconds. */
    assert_ok(plait_lock_acquire(lock, 20));
    cr_assert_null(plait_lock_takeover(lock), "none of them ever held it");
    plait_lock_close(lock);
}

Test(locks, a_stopped_holder_goes_on_unless_another_took_over)
{
    start_cluster(0);
    PLAIT_SCOPE("lock.lease=200ms");
    plait_lock *lock = open_lock();
    for (int taken_over = 0; taken_over < 2; taken_over++) {
        board->go = board->waiting = 0;
        const pid_t holder = start_contender(0);
        cr_assert(test_await(&board->waiting, 1));
        kill(holder, SIGSTOP);
        CHECK(waitpid(holder, NULL, WUNTRACED) == holder);
        char owner[256];
        AWAIT(plait_lock_owner(lock, owner, sizeof owner) == PLAIT_OK && owner[0] == '\0');
        if (taken_over) {
            assert_ok(plait_lock_acquire(lock, 60));
            cr_assert_gt(plait_lock_token(lock), board->token);
            cr_assert_not_null(strstr(plait_lock_takeover(lock), "let its lease run out"));
        }
        test_signal(&board->go);
        cr_assert_eq(WEXITSTATUS(child_end(holder, SIGCONT)), taken_over ? PLAIT_ELOST : PLAIT_OK);
    }
    assert_ok(plait_lock_check(lock));
    plait_lock_close(lock);
}

Test(locks, a_break_hands_it_to_the_next_waiter)
{
    start_cluster(0);
    plait_lock *lock = hold_lock();
    start_contender(0);
    AWAIT(in_line() == 1);
    assert_ok(plait_lock_break(lock));
    cr_assert(test_await(&board->waiting, 1));
    assert_code(plait_lock_check(lock), PLAIT_ELOST);
    assert_code(plait_lock_release(lock), PLAIT_ELOST);
    cr_assert_eq(try_elsewhere(), PLAIT_ETIMEOUT);
    plait_lock_close(lock);
}

Test(locks, no_lease_is_longer_than_the_maximum)
{
    start_cluster(0);
    PLAIT_SCOPE("lock.lease=never remote.max_lease=200ms");
    const pid_t holder = start_contender(0);
    cr_assert(test_await(&board->waiting, 1));
    child_end(holder, SIGKILL);
    plait_lock *lock = open_lock();
    assert_ok(plait_lock_acquire(lock, 20));
    plait_lock_close(lock);
}

Test(locks, a_holder_and_a_waiter_outlive_an_empty_restart)
{
    set_variable("PLAIT_REMOTE_NEW_SERVER", "false");
    set_variable("PLAIT_REMOTE_MAX_LEASE", "3s");
    const double started = test_now();
    start_cluster(0);
    plait_lock *lock = hold_lock();
    cr_assert_geq(test_now() - started, 3.0);
    board->token = plait_lock_token(lock);
    const pid_t waiter = start_contender(0);
    AWAIT(in_line() == 1);
    assert_ok(plait_lock_check(lock));

    server_kill();
    server_start("");
    assert_ok(plait_lock_check(lock));
    AWAIT(in_line() == 1);
    cr_assert_eq(board->waiting, 0);
    test_signal(&board->go);
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(child_end(waiter, 0), 0);
    plait_lock_close(lock);
}

Test(locks, a_reader_outlives_an_empty_restart)
{
    set_variable("PLAIT_REMOTE_NEW_SERVER", "false");
    set_variable("PLAIT_REMOTE_MAX_LEASE", "2s");
    start_cluster(0);
    plait_lock *lock = open_lock();
    assert_ok(plait_lock_acquire_shared(lock, 60));
    board->token = plait_lock_token(lock);
    server_kill();
    server_start("");
    assert_ok(plait_lock_check(lock));
    const pid_t writer = start_contender(0);
    AWAIT(in_line() == 1);
    cr_assert_eq(board->waiting, 0);
    test_signal(&board->go);
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(child_end(writer, 0), 0);
    plait_lock_close(lock);
}

Test(locks, a_server_that_forgets_in_another_way_is_noticed)
{
    start_cluster(0);
    plait_lock *lock = hold_lock();
    const uint64_t token = plait_lock_token(lock);
    server_command("CLIENT KILL TYPE normal");
    assert_ok(plait_lock_check(lock));
    server_command("FLUSHALL");
    assert_code(plait_lock_release(lock), PLAIT_ELOST);
    assert_ok(plait_lock_acquire(lock, 0));
    cr_assert_gt(plait_lock_token(lock), token);
    plait_lock_close(lock);
}

Test(locks, a_missing_or_silent_server_is_an_error)
{
    PLAIT_SCOPE("remote.timeout=100ms");
    plait_lock *lock = open_lock();
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EBACKEND);
    assert_message("cannot connect");
    start_cluster(0);
    server_signal(SIGSTOP);
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EBACKEND);
    assert_message("silent");
    plait_lock_close(lock);
}

/* Its primary is a port of ours that takes no connection. */
static void demote_server(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
          getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    server_command("REPLICAOF 127.0.0.1 %d", ntohs(address.sin_port));
}

Test(locks, a_server_that_answers_but_takes_no_writes_is_an_error)
{
    PLAIT_SCOPE("remote.reconnect=200ms lock.retries=1 lock.lease=1s");
    start_cluster(0);
    plait_lock *lock = hold_lock();
    demote_server();
    cr_assert_neq(plait_lock_release(lock), PLAIT_OK);
    assert_code(plait_lock_acquire(lock, 0), PLAIT_EBACKEND);
    assert_message("READONLY");
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EBACKEND);
    assert_message("READONLY");
    server_command("REPLICAOF NO ONE");
    assert_ok(plait_lock_acquire(lock, 60));
    plait_lock_close(lock);
}

static int count_under_lock(const plait_call *call)
{
    plait_lock *lock;
    int code = plait_lock_open(&lock, "counter", PLAIT_REACH_WORKERS);
    if (code == PLAIT_OK && (code = plait_lock_acquire(lock, 60)) == PLAIT_OK) {
        const unsigned seen = board->events;
        test_pause(0.001);
        board->events = seen + 1;
        code = plait_lock_release(lock);
    }
    plait_lock_close(lock);
    return code == PLAIT_OK ? 0 : plait_fail(call, "%s", plait_code_name(code));
}
PLAIT_TASK(count_under_lock);

Test(locks, a_workers_lock_spans_the_pool_and_its_caller)
{
    set_variable("PLAIT_LOCK_CLUSTER", NULL);
    start_cluster(3);
    const plait_job job = {.fn = count_under_lock, .count = 100};
    assert_ok(plait_map(&job));
    cr_assert_eq(board->events, 100);
    plait_lock *lock;
    assert_ok(plait_lock_open(&lock, "counter", PLAIT_REACH_WORKERS));
    assert_ok(plait_lock_acquire(lock, 60));
    assert_code(plait_map(&job), PLAIT_EFAILED);
    assert_message("PLAIT_EDEADLOCK");
    plait_lock_close(lock);
}
