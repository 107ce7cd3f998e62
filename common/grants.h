/* Tokens, readers and the owner, for a mutex that lives in one process and is forgotten when it is
 * closed. A writer keeps the mutex; a reader has it only while it counts itself in. */
#ifndef PL_GRANTS_H
#define PL_GRANTS_H

#include <plait/plugin.h>

#include <stdatomic.h>
#include <stdbool.h>

/* The backend's state starts with this. */
typedef struct pl_grants {
    /* Written under the mutex: the latest token, doubled, plus 1 while a writer holds the lock. */
    _Atomic uint64_t count;
    _Atomic uint32_t readers; /* it rises only under the mutex */
    _Atomic uint32_t writers; /* that wait for readers */
    unsigned slots;           /* the readers', under the mutex */
} pl_grants;

/* The backend's mutex. Each function is given its state. */
typedef struct pl_grants_mutex {
    bool (*lock)(void *state, double timeout);
    void (*unlock)(void *state);
} pl_grants_mutex;

void pl_grants_init(pl_grants *grants);

/* Goes on from a first try that was no grant, with the mutex if `locked`. */
int pl_grants_wait(plait_lock_claim *claim, double timeout, const pl_grants_mutex *mutex,
                   bool locked);
void pl_grants_leave(pl_grants *grants);

/* These three are callbacks for the backend. */
void pl_grants_withdraw(plait_lock_claim *claim);
int pl_grants_owner(void *lock, const char *name, char *text, size_t size);
int pl_grants_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context);

/* With the mutex. */
static inline int pl_grants_begin(plait_lock_claim *claim, bool writer)
{
    pl_grants *grants = claim->lock;
    claim->token = atomic_load_explicit(&grants->count, memory_order_acquire) / 2 + 1;
    atomic_store_explicit(&grants->count, claim->token * 2 + writer, memory_order_relaxed);
    return PLAIT_OK;
}

/* `mutex` is a constant, so that its functions are inlined. */
__attribute__((always_inline)) static inline int
pl_grants_acquire(plait_lock_claim *claim, double timeout, const pl_grants_mutex *mutex)
{
    pl_grants *grants = claim->lock;
    const bool locked = mutex->lock(grants, 0);
    const uint32_t others = atomic_load_explicit(&grants->readers, memory_order_acquire) |
                            atomic_load_explicit(&grants->writers, memory_order_relaxed);
    if (__builtin_expect(locked && (others | (uint32_t)claim->shared) == 0, 1))
        return pl_grants_begin(claim, true);
    return pl_grants_wait(claim, timeout, mutex, locked);
}

__attribute__((always_inline)) static inline int pl_grants_release(plait_lock_claim *claim,
                                                                   const pl_grants_mutex *mutex)
{
    pl_grants *grants = claim->lock;
    if (__builtin_expect(claim->shared, 0)) {
        pl_grants_leave(grants);
    } else {
        atomic_store_explicit(&grants->count, claim->token * 2, memory_order_release);
        mutex->unlock(grants);
    }
    return PLAIT_OK;
}

#endif
