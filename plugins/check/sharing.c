/* Readers and slots: the backend's own shared claims, or those that the host makes of its locks. */
#include "check.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define SHORT_LEASE "lock.lease=400ms"
#define SLOTS 2U

enum { HOLDING, RESUMED };

/* How to hold a lock: one of these, or a number of slots. */
enum { WRITE = -1, READ = 0 };

static plait_lock *open_as(int use)
{
    if (use <= READ)
        return check_lock_open("main");
    const check_address name = check_lock_name("main");
    plait_lock *lock = NULL;
    REQUIRE_OK(plait_lock_open_slots(&lock, name.path, check_reach(), (unsigned)use));
    return lock;
}

static int acquire_as(plait_lock *lock, int use, double timeout)
{
    return use == READ ? plait_lock_acquire_shared(lock, timeout)
                       : plait_lock_acquire(lock, timeout);
}

static plait_lock *take_as(int use)
{
    plait_lock *lock = open_as(use);
    REQUIRE_OK(acquire_as(lock, use, check_the.patience));
    return lock;
}

/* Another thread, which asks for the lock and keeps what it gets until it is dismissed. */
typedef struct guest {
    int use;
    double timeout;
    pthread_t thread;
    atomic_uint answered;
    atomic_uint dismissed;
    int code;
    int slot;
    uint64_t token;
} guest;

static void *visit(void *argument)
{
    guest *g = argument;
    plait_lock *lock = open_as(g->use);
    g->code = acquire_as(lock, g->use, g->timeout);
    g->slot = plait_lock_slot(lock);
    g->token = plait_lock_token(lock);
    atomic_store(&g->answered, 1);
    check_await(&g->dismissed, 1, "the end of a hold");
    if (g->code == PLAIT_OK)
        REQUIRE_OK(plait_lock_release(lock));
    plait_lock_close(lock);
    return NULL;
}

static void invite(guest *g, int use, double timeout)
{
    *g = (guest){.use = use, .timeout = timeout};
    g->thread = check_thread(visit, g);
}

static int answer_of(guest *g)
{
    check_await(&g->answered, 1, "an acquire");
    return g->code;
}

static int dismiss(guest *g)
{
    atomic_store(&g->dismissed, 1);
    check_join(g->thread);
    return g->code;
}

static int elsewhere(int use, double timeout)
{
    guest g;
    invite(&g, use, timeout);
    return dismiss(&g);
}

static void readers(void)
{
    guest second;
    plait_lock *first = take_as(READ);
    invite(&second, READ, 0);
    REQUIRE(answer_of(&second) == PLAIT_OK, "a reader kept another out");
    REQUIRE(elsewhere(WRITE, 0) == PLAIT_ETIMEOUT, "a writer entered beside readers");
    REQUIRE_OK(plait_lock_check(first));
    check_lock_drop(first);
    REQUIRE(elsewhere(WRITE, 0.02) == PLAIT_ETIMEOUT, "the first reader's release freed the lock");
    REQUIRE(elsewhere(READ, 0) == PLAIT_OK, "a writer that gave up keeps readers out");
    dismiss(&second);
    REQUIRE(elsewhere(READ, 0) == PLAIT_OK, "a free lock was refused to a reader");
    plait_lock *writer = check_lock_take();
    REQUIRE(elsewhere(READ, 0) == PLAIT_ETIMEOUT, "a reader entered beside a writer");
    REQUIRE(elsewhere(SLOTS, 0.02) == PLAIT_ETIMEOUT, "a slot was granted beside a writer");
    invite(&second, READ, check_the.patience);
    check_lock_drop(writer);
    REQUIRE(dismiss(&second) == PLAIT_OK, "a writer's release did not let a reader in");
}

static void tokens(void)
{
    check_board *board = check_board_new(NULL);
    for (int round = 0; round < 6; round++) {
        plait_lock *lock = take_as(round % 3 == 0 ? WRITE : READ);
        check_token_rose(lock, board);
        REQUIRE(plait_lock_takeover(lock) == NULL, "a released lock was called taken over: %s",
                plait_lock_takeover(lock));
        if (round % 3 != 0) {
            guest other;
            invite(&other, READ, 0);
            REQUIRE(dismiss(&other) == PLAIT_OK && other.token >= board->token,
                    "a second reader got token %" PRIu64, other.token);
            board->token = other.token;
        }
        check_lock_drop(lock);
    }
}

static void slots(void)
{
    guest second;
    guest third;
    plait_lock *first = take_as(SLOTS);
    invite(&second, SLOTS, 0);
    REQUIRE(answer_of(&second) == PLAIT_OK, "a free slot was refused");
    REQUIRE(second.slot + plait_lock_slot(first) == 1, "two holders have the same slot");
    REQUIRE(second.token > plait_lock_token(first), "the token did not rise");
    REQUIRE(elsewhere(SLOTS, 0.02) == PLAIT_ETIMEOUT, "there were more holders than slots");
    REQUIRE(elsewhere(WRITE, 0) == PLAIT_ETIMEOUT, "a writer entered beside holders of slots");
    invite(&third, SLOTS, check_the.patience);
    dismiss(&second);
    REQUIRE(dismiss(&third) == PLAIT_OK && third.token > second.token, "a slot did not pass on");
    check_lock_drop(first);
}

static void agreement(void)
{
    for (int held = READ; held <= 3; held++) {
        plait_lock *lock = take_as(held);
        for (int asked = READ; asked <= 3; asked++) {
            check_case("%d slots held, and %d asked for", held, asked);
            REQUIRE(asked == held || elsewhere(asked, check_the.patience) == PLAIT_EINVAL,
                    "the two disagree, and there was no error");
        }
        check_lock_drop(lock);
    }
}

static void fairness(void)
{
    guest writer;
    plait_lock *reader = take_as(READ);
    invite(&writer, WRITE, check_the.patience);
    const double end = pl_now() + check_the.patience / 2;
    for (; elsewhere(READ, 0) == PLAIT_OK; check_nap(0.005))
        REQUIRE(pl_now() < end, "new readers go on overtaking a writer");
    REQUIRE_OK(plait_lock_acquire_shared(reader, 0));
    REQUIRE_OK(plait_lock_release(reader));
    check_lock_drop(reader);
    REQUIRE(dismiss(&writer) == PLAIT_OK, "the writer did not get its turn");
}

static void count_holder(const char *who, int shared, void *count)
{
    REQUIRE(who[0] != '\0' && shared, "a reader was described as \"%s\", or as a writer", who);
    ++*(unsigned *)count;
}

static void holders(void)
{
    for (int use = READ; use <= (int)SLOTS; use += (int)SLOTS) {
        guest second;
        plait_lock *lock = take_as(use);
        invite(&second, use, 0);
        REQUIRE(answer_of(&second) == PLAIT_OK, "a second holder was refused");
        for (unsigned expected = 3; expected-- > 0;) {
            unsigned count = 0;
            REQUIRE_OK(plait_lock_holders(lock, count_holder, &count));
            REQUIRE(count == expected, "%u holders were listed, not %u", count, expected);
            if (expected == 2)
                dismiss(&second);
            else if (expected == 1)
                REQUIRE_OK(plait_lock_release(lock));
        }
        plait_lock_close(lock);
    }
}

typedef struct stay {
    check_board *board;
    int use;
} stay;

static void hold_until_resumed(void *argument)
{
    const stay *s = argument;
    PLAIT_SCOPE(SHORT_LEASE);
    plait_lock *lock = take_as(s->use);
    atomic_store(&s->board->steps[HOLDING], 1);
    while (atomic_load(&s->board->steps[RESUMED]) == 0)
        check_nap(1e-3);
    check_case("the holder that was stopped");
    REQUIRE_CODE(plait_lock_check(lock), PLAIT_ELOST);
    REQUIRE_CODE(plait_lock_release(lock), PLAIT_ELOST);
    plait_lock_close(lock);
}

static pid_t start_holder(check_board *board, int use)
{
    const pid_t holder = check_fork(hold_until_resumed, &(stay){board, use});
    check_await(&board->steps[HOLDING], 1, "a child to take the lock");
    return holder;
}

static void killed(void)
{
    for (int use = READ; use <= (int)SLOTS; use += (int)SLOTS) {
        check_case(use == READ ? "a reader" : "the holder of a slot");
        const pid_t first = start_holder(check_board_new(NULL), use);
        plait_lock *lock = take_as(use);
        check_kill(first);
        REQUIRE(elsewhere(use, check_the.patience) == PLAIT_OK, "its share did not come free");
        REQUIRE(elsewhere(WRITE, 0.05) == PLAIT_ETIMEOUT, "its death freed another's share");
        check_lock_drop(lock);
        check_lock_drop(take_as(WRITE));
    }
}

static void stopped(void)
{
    check_board *board = check_board_new(NULL);
    const pid_t reader = start_holder(board, READ);
    kill(reader, SIGSTOP);
    plait_lock *lock = take_as(WRITE);
    atomic_store(&board->steps[RESUMED], 1);
    kill(reader, SIGCONT);
    check_reap(reader);
    check_lock_drop(lock);
}

static bool outlasts_lease(double lease)
{
    check_push("lock.lease=%.0fms", lease * 1e3);
    plait_lock *lock = take_as(SLOTS);
    plait_pop();
    const bool kept = elsewhere(WRITE, 2 * lease) == PLAIT_ETIMEOUT;
    const int code = plait_lock_release(lock);
    plait_lock_close(lock);
    return kept && code == PLAIT_OK;
}

static void heartbeat(void)
{
    REQUIRE(check_holds_in_time(outlasts_lease, 0.15), "a live holder lost its share");
}

static void broken(void)
{
    plait_lock *lock = take_as(1);
    REQUIRE_OK(plait_lock_break(lock));
    REQUIRE(elsewhere(1, check_the.patience) == PLAIT_OK, "the slot did not come free");
    REQUIRE_CODE(plait_lock_release(lock), PLAIT_ELOST);
    plait_lock_close(lock);
}

const check check_sharing[] = {
    {"locks/shared", CHECK_LOCKS, readers, "there are many readers, or one writer"},
    {"locks/shared-tokens", CHECK_LOCKS, tokens, "readers' tokens lie between those of writers"},
    {"locks/slots", CHECK_LOCKS, slots, "there are as many holders as slots, and no more"},
    {"locks/slots-agree", CHECK_LOCKS, agreement, "holders must agree on the number of slots"},
    {"locks/shared-fair", CHECK_LOCKS, fairness, "a waiting writer keeps new readers out"},
    {"locks/shared-list", CHECK_LOCKS_OWNER, holders, "every holder is listed"},
    {"holders/shared-killed", CHECK_LOCKS_FORKS, killed, "a death frees one share, and no other"},
    {"holders/shared-stopped", CHECK_LOCKS_FORKS | CHECK_LOCKS_LEASED, stopped,
     "a stopped reader loses its share, and learns of it"},
    {"holders/shared-beat", CHECK_LOCKS_LEASED, heartbeat, "a live holder outlasts its lease"},
    {"locks/slots-break", CHECK_LOCKS_BREAK, broken, "a break frees shares and slots"},
    {0}};
