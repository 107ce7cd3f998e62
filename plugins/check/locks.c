/* Locks within one process. */
#include "check.h"
#include "common/hash.h"

#include "common/fd.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void busy(void)
{
    const double timeout = 0.03;
    plait_lock *lock = check_lock_take();
    REQUIRE(check_lock_elsewhere(lock, 0) == PLAIT_ETIMEOUT, "a held lock was granted again");
    const double start = pl_now();
    REQUIRE(check_lock_elsewhere(lock, timeout) == PLAIT_ETIMEOUT, "a held lock was granted again");
    REQUIRE(pl_now() - start >= timeout, "a waiter gave up before its timeout");
    REQUIRE_OK(plait_lock_check(lock));
    REQUIRE_OK(plait_lock_release(lock));
    REQUIRE(check_lock_elsewhere(lock, 0) == PLAIT_OK, "a free lock was refused");
    plait_lock_close(lock);
}

/* A busy machine makes any one try late, so the best of several counts. */
static void prompt(void)
{
    static const double timeouts[] = {0, 0.01};
    plait_lock *lock = check_lock_take();
    for (size_t t = 0; t < CHECK_COUNT(timeouts); t++) {
        double late = PLAIT_FOREVER;
        for (int try = 0; try < 5 && late > 0.1; try++) {
            const double start = pl_now();
            check_lock_elsewhere(lock, timeouts[t]);
            late = pl_now() - start - timeouts[t];
        }
        REQUIRE(late <= 0.1, "a wait of %g s ended %.2f s late", timeouts[t], late);
    }
    check_lock_drop(lock);
}

typedef struct rivals {
    check_board *board;
    plait_lock *shared; /* NULL: each opens its own */
} rivals;

static void *take_turns(void *argument)
{
    const rivals *all = argument;
    plait_lock *own = all->shared == NULL ? check_lock_open("main") : NULL;
    atomic_fetch_add(&all->board->started, 1);
    check_await(&all->board->started, 4, "the other threads");
    check_lock_turns(own != NULL ? own : all->shared, all->board);
    if (own != NULL)
        check_lock_race(own, all->board);
    plait_lock_close(own);
    return NULL;
}

static void threads(void)
{
    for (int share = 0; share <= 1; share++) {
        check_case(share ? "one handle" : "a handle each");
        rivals all = {check_board_new(NULL), share ? check_lock_open("main") : NULL};
        pthread_t others[4];
        for (size_t i = 0; i < CHECK_COUNT(others); i++)
            others[i] = check_thread(take_turns, &all);
        for (size_t i = 0; i < CHECK_COUNT(others); i++)
            check_join(others[i]);
        plait_lock_close(all.shared);
    }
}

static void tokens(void)
{
    check_board *board = check_board_new(NULL);
    for (int round = 0; round < 5; round++) {
        plait_lock *lock = check_lock_take();
        check_token_rose(lock, board);
        REQUIRE(plait_lock_takeover(lock) == NULL, "a released lock was called taken over: %s",
                plait_lock_takeover(lock));
        check_lock_drop(lock);
    }
}

static void reentrant(void)
{
    plait_lock *outer = check_lock_take();
    plait_lock *inner = check_lock_take();
    REQUIRE(plait_lock_token(inner) == plait_lock_token(outer), "the token changed on reentry");
    check_lock_drop(inner);
    REQUIRE(check_lock_elsewhere(outer, 0) == PLAIT_ETIMEOUT, "one release undid two acquires");
    REQUIRE_OK(plait_lock_release(outer));
    REQUIRE_CODE(plait_lock_release(outer), PLAIT_ESTATE);
    plait_lock_close(outer);
}

static void names(void)
{
    static const char *const suffixes[] = {"a",
                                           "A",
                                           "b",
                                           "a b",
                                           "a_b",
                                           "a%20b",
                                           "{a}*\"'",
                                           "\xc3\xa9",
                                           "one-long-name-that-differs-only-at-its-end-1",
                                           "one-long-name-that-differs-only-at-its-end-2"};
    plait_lock *locks[CHECK_COUNT(suffixes)];
    for (size_t i = 0; i < CHECK_COUNT(locks); i++) {
        check_case("name \"%s\"", suffixes[i]);
        locks[i] = check_lock_open(suffixes[i]);
        REQUIRE(check_lock_elsewhere(locks[i], 0) == PLAIT_OK, "another name's holder blocks it");
        REQUIRE_OK(plait_lock_acquire(locks[i], 0));
    }
    for (size_t i = 0; i < CHECK_COUNT(locks); i++) {
        check_case("name \"%s\"", suffixes[i]);
        REQUIRE(check_lock_elsewhere(locks[i], 0) == PLAIT_ETIMEOUT, "another's release freed it");
        check_lock_drop(locks[i]);
    }
}

/* Names as long as any may be, and enough of them to collide in a table of hashes. */
static void many_names(void)
{
    plait_lock *locks[200];
    for (size_t i = 0; i < CHECK_COUNT(locks); i++) {
        char suffix[192];
        /* A simple hash may keep consecutive numbers apart, but not random ones. */
        snprintf(suffix, sizeof suffix, "%0*zu-%04x", i < 2 ? 175 : 1, i,
                 (unsigned)(pl_random() & 0xffff));
        check_case("name %zu of many", i + 1);
        locks[i] = check_lock_open(suffix);
        REQUIRE(check_lock_elsewhere(locks[i], 0) == PLAIT_OK, "another name's holder blocks it");
        REQUIRE_OK(plait_lock_acquire(locks[i], 0));
    }
    for (size_t i = 0; i < CHECK_COUNT(locks); i++)
        check_lock_drop(locks[i]);
}

static void directory(void)
{
    /* The host makes the directory of a bare name, when the backend says that it is missing. */
    check_push("lock.dir=\"%s/new\" lock.cluster_dir=\"%s/new\"", check_directory(),
               check_directory());
    plait_lock *lock = NULL;
    REQUIRE_OK(plait_lock_open(&lock, "bare", check_reach()));
    REQUIRE_OK(plait_lock_acquire(lock, 0));
    check_lock_drop(lock);
    plait_pop();
}

static void place(void)
{
    char first[PLAIT_LOCK_TEXT_MAX] = "";
    char later[PLAIT_LOCK_TEXT_MAX] = "";
    REQUIRE_OK(check_the.plugin->lock->place(first, sizeof first));
    check_lock_drop(check_lock_take());
    REQUIRE_OK(check_the.plugin->lock->place(later, sizeof later));
    REQUIRE(strcmp(first, later) == 0, "the place was \"%s\", and then \"%s\"", first, later);
}

typedef struct waiter {
    plait_lock *lock;
    plait_cancel *cancel;
    atomic_uint asked;
    int code;
} waiter;

static void *wait_forever(void *argument)
{
    waiter *w = argument;
    atomic_store(&w->asked, 1);
    w->code = plait_lock_acquire_cancellable(w->lock, PLAIT_FOREVER, w->cancel);
    if (w->code == PLAIT_OK)
        REQUIRE_OK(plait_lock_release(w->lock));
    return NULL;
}

static pthread_t start_waiter(waiter *w)
{
    const pthread_t thread = check_thread(wait_forever, w);
    check_await(&w->asked, 1, "a thread to start");
    /* Nothing shows that it is blocked. If it is not yet, the check is only easier. */
    check_nap(0.02);
    return thread;
}

static void handover(void)
{
    waiter w = {.lock = check_lock_take()};
    const pthread_t thread = start_waiter(&w);
    REQUIRE_OK(plait_lock_release(w.lock));
    check_join(thread);
    REQUIRE(w.code == PLAIT_OK, "the waiter got %s", plait_code_name(w.code));
    plait_lock_close(w.lock);
}

static void cancel(void)
{
    waiter w = {.lock = check_lock_take()};
    REQUIRE_OK(plait_cancel_new(&w.cancel));
    const pthread_t thread = start_waiter(&w);
    plait_cancel_trigger(w.cancel);
    check_join(thread);
    REQUIRE(w.code == PLAIT_ECANCELLED, "the waiter got %s", plait_code_name(w.code));
    REQUIRE(check_lock_elsewhere(w.lock, 0.01) == PLAIT_ETIMEOUT, "a waiter that left freed it");
    REQUIRE_OK(plait_lock_release(w.lock));
    REQUIRE(check_lock_elsewhere(w.lock, check_the.patience) == PLAIT_OK,
            "the lock went to a waiter that had left");
    plait_cancel_free(w.cancel);
    plait_lock_close(w.lock);
}

static void exercise(void)
{
    plait_lock *lock = check_lock_take();
    check_lock_elsewhere(lock, 0);
    check_lock_elsewhere(lock, 1e-3);
    check_lock_drop(lock);
}

static void leaks(void)
{
    check_stays_flat(exercise, "/proc/self/fd", 4);
    check_stays_flat(exercise, "/proc/self/task", 4);
}

static void owner(void)
{
    char first[PLAIT_LOCK_TEXT_MAX];
    char later[PLAIT_LOCK_TEXT_MAX];
    plait_lock *lock = check_lock_take();
    REQUIRE_OK(plait_lock_owner(lock, first, sizeof first));
    REQUIRE(first[0] != '\0', "a held lock has no owner");
    REQUIRE_OK(plait_lock_check(lock));
    REQUIRE_OK(plait_lock_owner(lock, later, sizeof later));
    REQUIRE(strcmp(first, later) == 0, "the owner was \"%s\", and then \"%s\"", first, later);
    REQUIRE_OK(plait_lock_release(lock));
    REQUIRE_OK(plait_lock_owner(lock, later, sizeof later));
    REQUIRE(later[0] == '\0', "a free lock is owned by \"%s\"", later);
    plait_lock_close(lock);
}

static void *break_and_hold(void *argument)
{
    check_board *board = argument;
    plait_lock *lock = check_lock_open("main");
    REQUIRE_OK(plait_lock_break(lock));
    REQUIRE_OK(plait_lock_acquire(lock, check_the.patience));
    check_token_rose(lock, board);
    atomic_store(&board->steps[0], 1);
    check_await(&board->steps[1], 1, "the old holder");
    check_lock_drop(lock);
    return NULL;
}

static void break_once(bool renews)
{
    check_board *board = check_board_new(NULL);
    plait_lock *lock = check_lock_open("main");
    REQUIRE_OK(plait_lock_break(lock));
    REQUIRE_OK(plait_lock_acquire(lock, 0));
    check_token_rose(lock, board);
    plait_lock *bystander = check_lock_open("other");
    REQUIRE_OK(plait_lock_acquire(bystander, 0));
    const pthread_t breaker = check_thread(break_and_hold, board);
    check_await(&board->steps[0], 1, "the break");
    REQUIRE(check_lock_elsewhere(bystander, 0) == PLAIT_ETIMEOUT, "it broke another lock too");
    check_lock_drop(bystander);
    if (renews)
        REQUIRE_CODE(plait_lock_check(lock), PLAIT_ELOST);
    REQUIRE_CODE(plait_lock_release(lock), PLAIT_ELOST);
    REQUIRE(check_lock_elsewhere(lock, 0) == PLAIT_ETIMEOUT, "the old holder freed the new one's");
    atomic_store(&board->steps[1], 1);
    check_join(breaker);
    plait_lock_close(lock);
}

/* Once `renew` has told of the loss, the host no longer depends on what `release` says. */
static void broken(void)
{
    break_once(false);
    if (check_the.plugin->lock->renew != NULL)
        break_once(true);
}

static void spares(void)
{
    static const char data[] = "This is someone's work, and no lock.\n";
    const check_address name = check_lock_name("data");
    const int file = open(name.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && pl_write_all(file, data, strlen(data)), "cannot write %s", name.path);
    close(file);
    plait_lock *lock = NULL;
    if (plait_lock_open(&lock, name.path, check_reach()) == PLAIT_OK)
        plait_lock_break(lock);
    plait_lock_close(lock);
    char left[2 * sizeof data] = "";
    pl_read_file(name.path, left, sizeof left);
    REQUIRE(strcmp(left, data) == 0, "a break destroyed a file that was no lock");
}

const check check_locks[] = {
    {"locks/busy", CHECK_LOCKS, busy, "a held lock is refused, and a free one granted"},
    {"locks/prompt", CHECK_LOCKS, prompt, "a wait ends with its timeout"},
    {"locks/threads", CHECK_LOCKS, threads, "threads exclude each other"},
    {"locks/tokens", CHECK_LOCKS, tokens, "tokens rise, even after the last handle has closed"},
    {"locks/reentrant", CHECK_LOCKS, reentrant, "a holder may acquire again, through any handle"},
    {"locks/names", CHECK_LOCKS, names, "each name is a lock of its own"},
    {"locks/many-names", CHECK_LOCKS, many_names, "however long they are, and however many"},
    {"locks/directory", CHECK_LOCKS_FILES, directory, "the host is told of a missing directory"},
    {"locks/place", CHECK_LOCKS_PLACE, place, "the same settings name the same place"},
    {"locks/handover", CHECK_LOCKS, handover, "a release wakes a waiter"},
    {"locks/cancel", CHECK_LOCKS, cancel, "a cancelled waiter leaves nothing in the way"},
    {"locks/leaks", CHECK_LOCKS, leaks, "descriptors and threads do not pile up"},
    {"locks/owner", CHECK_LOCKS_OWNER, owner, "the holder has a steady description"},
    {"locks/break", CHECK_LOCKS_BREAK, broken, "a break frees the lock, and its holder is told"},
    {"locks/spares", CHECK_LOCKS_BREAK | CHECK_LOCKS_FILES, spares, "it spares what is no lock"},
    {0}};
