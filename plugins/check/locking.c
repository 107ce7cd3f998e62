/* What the checks of locks share. */
#include "check.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

check_address check_lock_name(const char *suffix)
{
    const char *stem = check_directory();
    const bool path = check_has(CHECK_LOCKS_FILES);
    check_address name = {""};
    const int length = snprintf(name.path, sizeof name.path, "%s%c%s",
                                path ? stem : strrchr(stem, '/') + 1, path ? '/' : '-', suffix);
    REQUIRE((size_t)length < sizeof name.path, "TMPDIR is too long");
    return name;
}

plait_lock *check_lock_open(const char *suffix)
{
    const check_address name = check_lock_name(suffix);
    plait_lock *lock = NULL;
    REQUIRE_OK(plait_lock_open(&lock, name.path, check_reach()));
    return lock;
}

plait_lock *check_lock_take(void)
{
    plait_lock *lock = check_lock_open("main");
    REQUIRE_OK(plait_lock_acquire(lock, check_the.patience));
    return lock;
}

void check_lock_drop(plait_lock *lock)
{
    REQUIRE_OK(plait_lock_release(lock));
    plait_lock_close(lock);
}

typedef struct attempt {
    plait_lock *lock;
    double timeout;
    int code;
} attempt;

static void *try_lock(void *argument)
{
    attempt *a = argument;
    a->code = plait_lock_acquire(a->lock, a->timeout);
    if (a->code == PLAIT_OK)
        REQUIRE_OK(plait_lock_release(a->lock));
    else
        check_code(a->code, PLAIT_ETIMEOUT, "plait_lock_acquire");
    return NULL;
}

int check_lock_elsewhere(plait_lock *lock, double timeout)
{
    attempt a = {lock, timeout, PLAIT_OK};
    check_join(check_thread(try_lock, &a));
    return a.code;
}

void check_lock_visit(check_board *board)
{
    if (atomic_fetch_add(&board->inside, 1) != 0)
        atomic_fetch_add(&board->clashes, 1);
    check_nap(200e-6);
    atomic_fetch_sub(&board->inside, 1);
}

void check_token_rose(const plait_lock *lock, check_board *board)
{
    const uint64_t token = plait_lock_token(lock);
    const uint64_t last = atomic_exchange(&board->token, token);
    REQUIRE(token > last, "token %" PRIu64 " came after %" PRIu64, token, last);
}

void check_lock_turns(plait_lock *lock, check_board *board)
{
    for (int turn = 0; turn < CHECK_TURNS; turn++) {
        REQUIRE_OK(plait_lock_acquire(lock, check_the.patience));
        check_lock_visit(board);
        REQUIRE(board->clashes == 0, "the lock had two holders at once");
        check_token_rose(lock, board);
        REQUIRE_OK(plait_lock_release(lock));
        /* Lets a waiter in, if the lock is not fair. */
        check_nap(100e-6);
    }
}

void check_lock_race(plait_lock *lock, check_board *board)
{
    for (const double end = pl_now() + 0.08; pl_now() < end;) {
        const int code = plait_lock_acquire(lock, 0);
        if (code == PLAIT_ETIMEOUT)
            continue;
        check_code(code, PLAIT_OK, "plait_lock_acquire");
        REQUIRE(atomic_fetch_add(&board->inside, 1) == 0, "the lock had two holders at once");
        check_token_rose(lock, board);
        sched_yield();
        atomic_fetch_sub(&board->inside, 1);
        REQUIRE_OK(plait_lock_release(lock));
    }
}
