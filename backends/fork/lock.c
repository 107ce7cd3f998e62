/* A lock is a robust mutex in the shared table, so it serves threads and forked workers alike. */
#include "lock.h"

#include "lock_table.h"

#include "common/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel frees no more than 2048 robust mutexes of a thread that dies. */
#define MOST_HELD 2000U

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

static inline int grant(plait_lock_claim *claim, lock_slot *slot)
{
    const fork_lock *lock = claim->lock;
    const int dead = atomic_load_explicit(&slot->holder, memory_order_relaxed);
    atomic_store_explicit(&slot->holder, lock->pid, memory_order_relaxed);
    claim->token = ++slot->token;
    claim->state = slot;
    held++;
    return dead == 0 ? PLAIT_OK : tell_of_death(claim, dead);
}

/* PLAIT_ENOTFOUND if the slot is no longer the name's. */
static inline int acquire_at(plait_lock_claim *claim, lock_place place, double timeout)
{
    if (!lock_place_valid(place))
        return PLAIT_ENOTFOUND;
    lock_slot *slot = lock_slot_at(place);
    const bool got = lock_robust(&slot->mutex, timeout > 0 && lock_table_may_block() ? timeout : 0);
    if (atomic_load(&slot->generation) == (uint32_t)place)
        return got ? grant(claim, slot) : PLAIT_ETIMEOUT;
    if (got)
        pthread_mutex_unlock(&slot->mutex);
    return PLAIT_ENOTFOUND;
}

/* It does not wait, since the timeout may be used up already; the host calls again. */
__attribute__((cold, noinline)) static int look_up_and_try(plait_lock_claim *claim)
{
    fork_lock *lock = claim->lock;
    int code = PLAIT_ENOTFOUND;
    for (lock_place place = 0; code == PLAIT_ENOTFOUND;) {
        code = lock_table_find(claim->name, true, &place);
        atomic_store_explicit(&lock->place, place, memory_order_release);
        if (code == PLAIT_OK)
            code = acquire_at(claim, place, 0);
    }
    return code;
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    if (held == MOST_HELD)
        return host->fail(
            PLAIT_ELIMIT,
            "lock \"%s\" is one too many: a thread can hold %u workers' locks at once", claim->name,
            MOST_HELD);
    fork_lock *lock = claim->lock;
    const int code =
        acquire_at(claim, atomic_load_explicit(&lock->place, memory_order_acquire), timeout);
    return code != PLAIT_ENOTFOUND ? code : look_up_and_try(claim);
}

static int lock_release(plait_lock_claim *claim)
{
    lock_slot *slot = claim->state;
    held--;
    atomic_store_explicit(&slot->holder, 0, memory_order_relaxed);
    /* 0, which is PLAIT_OK: the host releases only on the thread that acquired. */
    return pthread_mutex_unlock(&slot->mutex);
}

static int lock_owner(void *state, const char *name, char *text, size_t size)
{
    (void)state;
    text[0] = '\0';
    lock_place place = 0;
    const int code = lock_table_find(name, false, &place);
    if (code == PLAIT_ETIMEOUT)
        return host->fail(PLAIT_EBACKEND, "a stopped process has the table of workers' locks");
    if (place == 0)
        return code;
    lock_slot *slot = lock_slot_at(place);
    const int pid = atomic_load(&slot->holder);
    if (pid != 0 && lock_robust(&slot->mutex, 0))
        pthread_mutex_unlock(&slot->mutex);
    else if (pid != 0)
        snprintf(text, size, "pid %d of this program", pid);
    return PLAIT_OK;
}

const plait_lock_backend *fork_lock_init(const plait_host *given)
{
    static const plait_lock_backend backend = {
        .size = sizeof backend,
        .extent = PLAIT_LOCK_FORKS,
        .acquire = lock_acquire,
        .release = lock_release,
        .open = lock_open,
        .close = free,
        .owner = lock_owner,
    };
    host = given;
    return lock_table_init(host) ? &backend : NULL;
}
