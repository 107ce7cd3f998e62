/* A lock is a robust mutex in the shared table, so it serves threads and forked workers alike.
 * A writer keeps it. A reader has it only while it takes a seat, which is another such mutex. */
#include "lock.h"

#include "lock_table.h"

#include "common/clock.h"
#include "common/futex.h"
#include "common/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel frees no more than 2048 robust mutexes of a thread that dies. */
#define MOST_HELD 2000U
/* How long a try waits for a fellow reader to find its seat. */
#define PATIENCE 1.0

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

typedef struct fork_lock {
    _Atomic lock_place place;
    int pid;
} fork_lock;

static const plait_host *host;
static PL_THREAD_LOCAL unsigned held;
static atomic_bool joined;

static void in_child(void)
{
    held = 0;
    joined = false;
}

/* If this fails, a child's limit is only lower. */
static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, in_child);
}

static int lock_open(void **state, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!joined)
        lock_table_join();
    joined = true;
    fork_lock *lock = malloc(sizeof *lock);
    if (lock == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory for lock \"%s\"", name);
    atomic_init(&lock->place, 0);
    lock->pid = getpid();
    *state = lock;
    return PLAIT_OK;
}

__attribute__((cold, noinline)) static int tell_of_death(plait_lock_claim *claim, int pid)
{
    snprintf(claim->takeover, sizeof claim->takeover, "pid %d died while holding it", pid);
    return PLAIT_OK;
}

/* `own` is the mutex that the claim keeps: the slot's, or a seat's. */
static inline int grant(plait_lock_claim *claim, lock_slot *slot, lock_slot *own)
{
    const fork_lock *lock = claim->lock;
    const int dead = atomic_load_explicit(&slot->holder, memory_order_relaxed);
    if (own != slot)
        atomic_store_explicit(&slot->holder, 0, memory_order_relaxed);
    atomic_store_explicit(&own->holder, lock->pid, memory_order_relaxed);
    claim->token = ++slot->token;
    claim->state = own;
    held++;
    return dead == 0 ? PLAIT_OK : tell_of_death(claim, dead);
}

/* Takes a slot's mutex. PLAIT_ENOTFOUND if the slot is no longer the name's. */
static inline int take_at(lock_place place, double timeout)
{
    lock_slot *slot = lock_slot_at(place);
    if (unlikely(place == 0) || unlikely(atomic_load(&slot->generation) != (uint32_t)place))
        return PLAIT_ENOTFOUND;
    const bool got = lock_robust(&slot->mutex, timeout > 0 && lock_table_may_block() ? timeout : 0);
    if (likely(atomic_load(&slot->generation) == (uint32_t)place))
        return got ? PLAIT_OK : PLAIT_ETIMEOUT;
    if (got)
        pthread_mutex_unlock(&slot->mutex);
    return PLAIT_ENOTFOUND;
}

/* A walk along the seats of a slot whose mutex we hold. */
typedef struct walk {
    lock_slot *slot;
    lock_slot *seat; /* the latest found, or `slot` */
} walk;

static inline uint32_t seat_id(const lock_slot *slot, unsigned number)
{
    return (uint32_t)(slot - lock_slots + 1) * (LOCK_WRITERS_SEAT + 1) + number;
}

__attribute__((noinline)) static int find_seat(walk *w, unsigned number, bool add,
                                               _Atomic uint32_t *hint)
{
    lock_place place = 0;
    int code = PLAIT_ENOTFOUND;
    while (code == PLAIT_ENOTFOUND) {
        code = lock_table_find_seat(w->slot, number, add, &place);
        if (place == 0)
            return code != PLAIT_OK ? code : PLAIT_ENOTFOUND;
        code = take_at(place, 0);
    }
    w->seat = lock_slot_at(place);
    if (number != LOCK_WRITERS_SEAT)
        atomic_store(hint, (uint32_t)(w->seat - lock_slots));
    if (code == PLAIT_OK)
        atomic_store(&w->seat->seat_id, seat_id(w->slot, number));
    return code;
}

/* Without `add`, a seat that is not in the table gives PLAIT_ENOTFOUND. */
__attribute__((always_inline)) static inline int take_seat(walk *w, unsigned number, bool add)
{
    const uint32_t id = seat_id(w->slot, number);
    _Atomic uint32_t *hint = &w->seat->next;
    lock_slot *seat = &lock_slots[atomic_load_explicit(hint, memory_order_relaxed)];
    if (likely(atomic_load(&seat->seat_id) == id)) {
        w->seat = seat;
        if (!lock_robust(&seat->mutex, 0))
            return PLAIT_ETIMEOUT;
        if (likely(atomic_load(&seat->seat_id) == id))
            return PLAIT_OK;
        pthread_mutex_unlock(&seat->mutex);
    }
    return find_seat(w, number, add, hint);
}

static void leave_seat(lock_slot *seat)
{
    atomic_store_explicit(&seat->holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&seat->mutex);
}

/* Whether anyone has a seat from `first` to before `end`. If so, the walk ends there. */
__attribute__((noinline)) static bool seated(walk *w, unsigned first, unsigned end)
{
    for (unsigned number = first; number < end; number++) {
        const int code = take_seat(w, number, false);
        if (code == PLAIT_OK)
            leave_seat(w->seat);
        else if (code != PLAIT_ENOTFOUND)
            return true;
    }
    return false;
}

/* A claim that waits has the writers' seat as its state, or none. */
static void lock_withdraw(plait_lock_claim *claim)
{
    if (claim->state != NULL)
        leave_seat(claim->state);
    claim->state = NULL;
}

/* The next two are called with the slot's mutex. After PLAIT_ETIMEOUT, `w` is at the obstacle. */
__attribute__((noinline)) static int admit_writer(plait_lock_claim *claim, walk *w)
{
    lock_slot *slot = w->slot;
    if (!seated(w, 0, slot->seats)) {
        slot->seats = 0;
        lock_withdraw(claim);
        return grant(claim, slot, slot);
    }
    walk own = {slot, slot};
    if (claim->state == NULL && !claim->once &&
        take_seat(&own, LOCK_WRITERS_SEAT, true) == PLAIT_OK)
        claim->state = own.seat;
    slot->barred |= claim->state != NULL;
    return PLAIT_ETIMEOUT;
}

static inline int admit_reader(plait_lock_claim *claim, walk *w)
{
    lock_slot *slot = w->slot;
    if (unlikely(slot->barred) && !claim->overtakes &&
        (slot->barred = seated(w, LOCK_WRITERS_SEAT, LOCK_WRITERS_SEAT + 1)))
        return PLAIT_ETIMEOUT;
    if (unlikely(slot->slots != claim->slots) && seated(&(walk){slot, slot}, 0, slot->seats)) {
        claim->other_slots = slot->slots;
        return PLAIT_EINVAL;
    }
    slot->slots = (uint16_t)claim->slots;
    w->seat = slot;
    int code = PLAIT_ETIMEOUT;
    uint16_t seats = 0;
    while (code == PLAIT_ETIMEOUT && seats < LOCK_WRITERS_SEAT) {
        const lock_slot *before = w->seat;
        code = take_seat(w, seats++, true);
        /* A stopped process has the table. */
        if (w->seat == before)
            break;
    }
    if (code != PLAIT_OK)
        return code;
    if (seats > atomic_load_explicit(&slot->seats, memory_order_relaxed))
        slot->seats = seats;
    return grant(claim, slot, w->seat);
}

/* With the slot's mutex, which only a writer's grant keeps. */
__attribute__((noinline)) static int admit(plait_lock_claim *claim, lock_slot *slot,
                                           lock_slot **obstacle)
{
    walk w = {slot, slot};
    const int code = claim->shared ? admit_reader(claim, &w) : admit_writer(claim, &w);
    if (code != PLAIT_OK || claim->shared)
        pthread_mutex_unlock(&slot->mutex);
    if (obstacle != NULL)
        *obstacle = w.seat;
    return code;
}

/* Goes on from take_at's answer. It does not wait for a holder, since the timeout may be used up
 * already; the host calls again. */
__attribute__((cold, noinline)) static int try_again(plait_lock_claim *claim, lock_place place,
                                                     int code, lock_slot **obstacle)
{
    fork_lock *lock = claim->lock;
    double end = 0;
    for (unsigned tries = 0; code != PLAIT_OK; code = take_at(place, 0)) {
        if (code == PLAIT_ENOTFOUND) {
            code = lock_table_find(claim->name, true, &place);
            atomic_store_explicit(&lock->place, place, memory_order_release);
            if (code != PLAIT_OK)
                return code;
            continue;
        }
        if (!claim->shared || !claim->once || atomic_load(&lock_slot_at(place)->holder) != 0)
            return PLAIT_ETIMEOUT;
        if (tries == 0)
            end = pl_now() + PATIENCE;
        else if (pl_now() > end)
            return PLAIT_ETIMEOUT;
        pl_back_off(tries++);
    }
    return admit(claim, lock_slot_at(place), obstacle);
}

static inline int attempt(plait_lock_claim *claim, double timeout, lock_slot **obstacle)
{
    fork_lock *lock = claim->lock;
    const lock_place place = atomic_load_explicit(&lock->place, memory_order_acquire);
    lock_slot *slot = lock_slot_at(place);
    const int code = take_at(place, timeout);
    if (unlikely(code != PLAIT_OK))
        return try_again(claim, place, code, obstacle);
    const uintptr_t unusual = atomic_load_explicit(&slot->seats, memory_order_relaxed) |
                              (uintptr_t)claim->shared | (uintptr_t)claim->state;
    return likely(unusual == 0) ? grant(claim, slot, slot) : admit(claim, slot, obstacle);
}

__attribute__((cold, noinline)) static int wait_for(plait_lock_claim *claim, double timeout)
{
    for (const double end = pl_now() + timeout;;) {
        lock_slot *obstacle = NULL;
        const int code = attempt(claim, end - pl_now(), &obstacle);
        if (code != PLAIT_ETIMEOUT || obstacle == NULL || !lock_table_may_block() ||
            pl_now() >= end || !lock_robust(&obstacle->mutex, end - pl_now()))
            return code;
        pthread_mutex_unlock(&obstacle->mutex);
    }
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    if (unlikely(held == MOST_HELD))
        return host->fail(
            PLAIT_ELIMIT,
            "lock \"%s\" is one too many: a thread can hold %u workers' locks at once", claim->name,
            MOST_HELD);
    return timeout > 0 ? wait_for(claim, timeout) : attempt(claim, 0, NULL);
}

static int lock_release(plait_lock_claim *claim)
{
    lock_slot *slot = claim->state;
    held--;
    atomic_store_explicit(&slot->holder, 0, memory_order_relaxed);
    /* 0, which is PLAIT_OK: the host releases only on the thread that acquired. */
    return pthread_mutex_unlock(&slot->mutex);
}

/* "" unless a live process holds it. */
static void describe(lock_place place, char *text, size_t size)
{
    lock_slot *slot = lock_slot_at(place);
    const int pid = place != 0 ? atomic_load(&slot->holder) : 0;
    text[0] = '\0';
    if (pid != 0 && lock_robust(&slot->mutex, 0))
        pthread_mutex_unlock(&slot->mutex);
    else if (pid != 0)
        snprintf(text, size, "pid %d of this program", pid);
}

static int looked_up(int code)
{
    return code == PLAIT_ETIMEOUT
               ? host->fail(PLAIT_EBACKEND, "a stopped process has the table of workers' locks")
               : code;
}

static int lock_owner(void *state, const char *name, char *text, size_t size)
{
    (void)state;
    lock_place place = 0;
    const int code = lock_table_find(name, false, &place);
    describe(place, text, size);
    return looked_up(code);
}

static int lock_readers(void *state, const char *name, plait_lock_reader_fn *each, void *context)
{
    (void)state;
    lock_place place = 0;
    int code = lock_table_find(name, false, &place);
    const lock_slot *slot = lock_slot_at(place);
    const unsigned seats = place != 0 ? slot->seats : 0;
    for (unsigned number = 0; number < seats && code == PLAIT_OK; number++) {
        char who[PLAIT_LOCK_TEXT_MAX];
        code = lock_table_find_seat(slot, number, false, &place);
        describe(place, who, sizeof who);
        if (who[0] != '\0')
            each(who, context);
    }
    return looked_up(code);
}

const plait_lock_backend *fork_lock_init(const plait_host *given)
{
    static const plait_lock_backend backend = {
        .size = sizeof backend,
        .extent = PLAIT_LOCK_FORKS,
        .flags = PLAIT_LOCK_SHARED,
        .acquire = lock_acquire,
        .release = lock_release,
        .withdraw = lock_withdraw,
        .open = lock_open,
        .close = free,
        .owner = lock_owner,
        .readers = lock_readers,
    };
    host = given;
    return lock_table_init(host) ? &backend : NULL;
}
