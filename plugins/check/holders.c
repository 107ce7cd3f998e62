/* Locks between processes, which may be killed or stopped. */
#include "check.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHORT_LEASE "lock.lease=200ms"
#define STRANGER "CONFORMANCE_STRANGER"
#define STRANGERS_TOKEN "CONFORMANCE_TOKEN"

enum { HOLDING, RESUMED };

static void take_turns(void *argument)
{
    check_board *board = argument;
    plait_lock *lock = check_lock_open("main");
    atomic_fetch_add(&board->started, 1);
    check_await(&board->started, 4, "the other processes");
    check_lock_turns(lock, board);
    check_lock_race(lock, board);
    plait_lock_close(lock);
}

static void try_held(void *lock)
{
    REQUIRE(plait_lock_acquire(lock, 0) != PLAIT_OK, "the lock had two holders at once");
}

static void processes(void)
{
    /* Taking turns shows a second holder only if two turns happen to overlap. */
    plait_lock *held = check_lock_take();
    check_reap(check_fork(try_held, held));
    check_lock_drop(held);

    check_board *board = check_board_new(NULL);
    pid_t others[3];
    for (size_t i = 0; i < CHECK_COUNT(others); i++)
        others[i] = check_fork(take_turns, board);
    take_turns(board);
    for (size_t i = 0; i < CHECK_COUNT(others); i++)
        check_reap(others[i]);
}

static void run_again(void *unused)
{
    (void)unused;
    execv(check_the.command[0], check_the.command);
    check_fail("cannot run %s: %s", check_the.command[0], strerror(errno));
}

/* The check runs a second time, as a program that has inherited nothing but the lock's name. */
static void unrelated(void)
{
    const char *name = getenv(STRANGER);
    if (name != NULL) {
        plait_lock *lock = NULL;
        REQUIRE_OK(plait_lock_open(&lock, name, check_reach()));
        check_case("another program");
        const char *token = getenv(STRANGERS_TOKEN);
        REQUIRE_CODE(plait_lock_acquire(lock, 0), token != NULL ? PLAIT_OK : PLAIT_ETIMEOUT);
        REQUIRE(token == NULL || plait_lock_token(lock) > strtoull(token, NULL, 10),
                "token %" PRIu64 " came after %s", plait_lock_token(lock), token);
        plait_lock_close(lock);
        return;
    }
    const check_address own = check_lock_name("main");
    REQUIRE(setenv(STRANGER, own.path, 1) == 0, "out of memory");
    plait_lock *lock = check_lock_take();
    check_reap(check_fork(run_again, NULL));
    REQUIRE_OK(plait_lock_check(lock));
    char token[24];
    snprintf(token, sizeof token, "%" PRIu64, plait_lock_token(lock));
    check_lock_drop(lock);
    REQUIRE(setenv(STRANGERS_TOKEN, token, 1) == 0, "out of memory");
    check_reap(check_fork(run_again, NULL));
}

static atomic_bool forks_over;

static void *keep_locking(void *unused)
{
    while (!forks_over)
        check_lock_drop(check_lock_take());
    return unused;
}

static void lock_another(void *unused)
{
    (void)unused;
    plait_lock *lock = check_lock_open("child");
    REQUIRE_OK(plait_lock_acquire(lock, check_the.patience));
    check_lock_drop(lock);
}

static void forked(void)
{
    check_lock_drop(check_lock_take());
    const pthread_t other = check_thread(keep_locking, NULL);
    for (int round = 0; round < 20; round++)
        check_reap(check_fork(lock_another, NULL));
    forks_over = true;
    check_join(other);
}

static void meddle(void *inherited)
{
    REQUIRE(plait_lock_release(inherited) != PLAIT_OK, "a child released its parent's lock");
    plait_lock_close(inherited);
    plait_lock *lock = check_lock_open("main");
    REQUIRE(!check_has(CHECK_LOCKS_FORKS) || plait_lock_acquire(lock, 0) == PLAIT_ETIMEOUT,
            "a child was not kept out by its parent's lock");
    plait_lock_close(lock);
}

static void child(void)
{
    plait_lock *lock = check_lock_take();
    check_reap(check_fork(meddle, lock));
    check_reap(check_fork(check_exit, NULL));
    REQUIRE_OK(plait_lock_check(lock));
    REQUIRE(check_lock_elsewhere(lock, 0) == PLAIT_ETIMEOUT, "a child freed its parent's lock");
    check_lock_drop(lock);
}

static void idle(void *unused)
{
    (void)unused;
    check_nap(2 * check_the.patience);
}

static void living_child(void)
{
    plait_lock *lock = check_lock_take();
    const pid_t bystander = check_fork(idle, NULL);
    REQUIRE_OK(plait_lock_release(lock));
    REQUIRE(check_lock_elsewhere(lock, 0) == PLAIT_OK, "a child keeps its parent's released lock");
    check_kill(bystander);
    plait_lock_close(lock);
}

static plait_lock *hold(check_board *board)
{
    plait_lock *lock = check_lock_take();
    check_token_rose(lock, board);
    atomic_store(&board->steps[HOLDING], 1);
    return lock;
}

static void hold_for_good(void *board)
{
    hold(board);
    idle(NULL);
}

static void hold_and_exit(void *board)
{
    hold(board);
    check_exit(NULL);
}

static pid_t start_holder(void (*body)(void *), check_board *board, const char *settings)
{
    check_push("%s", settings);
    const pid_t holder = check_fork(body, board);
    plait_pop();
    check_await(&board->steps[HOLDING], 1, "a child to take the lock");
    return holder;
}

static void killed(void)
{
    check_board *board = check_board_new(NULL);
    check_kill(start_holder(hold_for_good, board, SHORT_LEASE));
    check_lock_drop(hold(board));
}

static void exited(void)
{
    check_board *board = check_board_new(NULL);
    check_reap(start_holder(hold_and_exit, board, "lock.lease=1h"));
    check_lock_drop(hold(board));
}

static void described(void)
{
    check_board *board = check_board_new(NULL);
    const pid_t holder = start_holder(hold_for_good, board, "lock.lease=1h");
    char text[PLAIT_LOCK_TEXT_MAX];
    plait_lock *lock = check_lock_open("main");
    REQUIRE_OK(plait_lock_owner(lock, text, sizeof text));
    REQUIRE(text[0] != '\0', "a lock that another process holds has no owner");
    if (check_has(CHECK_LOCKS_BREAK)) {
        REQUIRE_OK(plait_lock_break(lock));
        check_lock_drop(hold(board));
    }
    check_kill(holder);
    plait_lock_close(lock);
}

static void wait_in_line(void *argument)
{
    check_board *board = argument;
    PLAIT_SCOPE(SHORT_LEASE);
    plait_lock *lock = check_lock_open("main");
    atomic_fetch_add(&board->started, 1);
    check_fail("a waiter got %s", plait_code_name(plait_lock_acquire(lock, PLAIT_FOREVER)));
}

static void killed_waiters(void)
{
    check_board *board = check_board_new(NULL);
    plait_lock *lock = check_lock_take();
    pid_t waiters[3];
    for (size_t i = 0; i < CHECK_COUNT(waiters); i++)
        waiters[i] = check_fork(wait_in_line, board);
    check_await(&board->started, CHECK_COUNT(waiters), "the waiters");
    check_nap(0.03);
    for (size_t i = 0; i < CHECK_COUNT(waiters); i++)
        check_kill(waiters[i]);
    check_lock_drop(lock);
    check_lock_drop(check_lock_take());
}

static bool outlasts_lease(double lease)
{
    check_push("lock.lease=%.0fms", lease * 1e3);
    plait_lock *lock = check_lock_take();
    plait_pop();
    const bool kept = check_lock_elsewhere(lock, 3 * lease) == PLAIT_ETIMEOUT;
    const int code = plait_lock_release(lock);
    plait_lock_close(lock);
    return kept && code == PLAIT_OK;
}

static void heartbeat(void)
{
    REQUIRE(check_holds_in_time(outlasts_lease, 0.1), "a live holder lost its lock");
}

static void hold_through_a_stop(void *argument)
{
    check_board *board = argument;
    plait_lock *lock = hold(board);
    while (atomic_load(&board->steps[RESUMED]) == 0)
        check_nap(1e-3);
    check_case("the holder that was stopped");
    REQUIRE_CODE(plait_lock_check(lock), PLAIT_ELOST);
    REQUIRE_CODE(plait_lock_release(lock), PLAIT_ELOST);
    plait_lock_close(lock);
}

static void stopped(void)
{
    check_board *board = check_board_new(NULL);
    const pid_t holder = start_holder(hold_through_a_stop, board, SHORT_LEASE);
    kill(holder, SIGSTOP);
    const double start = pl_now();
    plait_lock *lock = hold(board);
    REQUIRE(pl_now() - start < 5, "a lease of 0.2 s lasted %.0f s", pl_now() - start);
    atomic_store(&board->steps[RESUMED], 1);
    kill(holder, SIGCONT);
    check_reap(holder);
    REQUIRE_OK(plait_lock_check(lock));
    check_lock_drop(lock);
}

const check check_holders[] = {
    {"holders/processes", CHECK_LOCKS_FORKS, processes, "forked processes exclude each other"},
    {"holders/unrelated", CHECK_LOCKS_HOST, unrelated, "so do separate programs"},
    {"holders/child", CHECK_LOCKS, child, "a forked child neither has nor frees its parent's lock"},
    {"holders/living-child", CHECK_LOCKS, living_child, "nor keeps it from being released"},
    {"holders/forked", CHECK_LOCKS, forked, "it can lock, whatever other threads did at the fork"},
    {"holders/owner", CHECK_LOCKS_FORKS | CHECK_LOCKS_OWNER, described,
     "another process can describe the holder, and break its lock"},
    {"holders/killed", CHECK_LOCKS_FORKS, killed, "a killed holder's lock passes on"},
    {"holders/exit", CHECK_LOCKS_FORKS, exited, "one that exits does not cost a lease"},
    {"holders/killed-waiters", CHECK_LOCKS_FORKS, killed_waiters, "killed waiters block nobody"},
    {"holders/heartbeat", CHECK_LOCKS_LEASED, heartbeat, "a live holder outlasts its lease"},
    {"holders/stopped", CHECK_LOCKS_FORKS | CHECK_LOCKS_LEASED, stopped,
     "a stopped one loses the lock, and learns of it"},
    {0}};
