/* A lock is a robust mutex in the shared table, so it serves threads and forked workers alike. */
#include "lock.h"

#include "lock_table.h"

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
static _Thread_local unsigned held __attribute__((tls_model("initial-exec")));

static int lock_open(void **state, const char *name)
{
    fork_lock *lock = malloc(sizeof *lock);
    if (lock == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory for lock \"%s\"", name);
    atomic_init(&lock->place, 0);
    lock->pid = getpid();
    *state = lock;
    return PLAIT_OK;
}

static int grant(plait_lock_claim *claim, lock_slot *slot, int pid)
{
    const int dead = atomic_load_explicit(&slot->holder, memory_order_relaxed);
    atomic_store_explicit(&slot->holder, pid, memory_order_relaxed);
    claim->token = ++slot->token;
    claim->state = slot;
    held++;
    if (dead != 0)
        snprintf(claim->takeover, sizeof claim->takeover, "pid %d died while holding it", dead);
    return PLAIT_OK;
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    if (held == MOST_HELD)
        return host->fail(PLAIT_ELIMIT,
                          "lock \"%s\" is one too many: a thread can hold %u workers' locks at once",
                          claim->name, MOST_HELD);
    fork_lock *lock = claim->lock;
    lock_place place = atomic_load_explicit(&lock->place, memory_order_acquire);
    for (;; timeout = 0) {
        if (!lock_place_valid(place)) {
            const int code = lock_table_find(claim->name, true, &place);
            if (code != PLAIT_OK)
                return code;
            atomic_store_explicit(&lock->place, place, memory_order_release);
        }
        lock_slot *slot = lock_slot_at(place);
        const bool got = lock_seize(&slot->mutex, timeout);
        if (lock_place_valid(place))
            return got ? grant(claim, slot, lock->pid) : PLAIT_ETIMEOUT;
        if (got)
            pthread_mutex_unlock(&slot->mutex);
    }
}

static int lock_release(plait_lock_claim *claim)
{
    lock_slot *slot = claim->state;
    held--;
    atomic_store_explicit(&slot->holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&slot->mutex);
    return PLAIT_OK;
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
    if (pid != 0 && lock_seize(&slot->mutex, 0))
        pthread_mutex_unlock(&slot->mutex);
    else if (pid != 0)
        snprintf(text, size, "pid %d of this program", pid);
    return PLAIT_OK;
}

static void in_child(void)
{
    held = 0;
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
    lock_table_init(host);
    /* Without it a child's limit is only lower. */
    (void)pthread_atfork(NULL, NULL, in_child);
    return &backend;
}
