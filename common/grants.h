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

/* The backend's mutex. Each function is given its state, and `unlock` returns PLAIT_OK. */
typedef struct pl_grants_mutex {
    bool (*lock)(void *state, double timeout);
    int (*unlock)(void *state);
} pl_grants_mutex;

void pl_grants_init(pl_grants *grants);

int pl_grants_wait(plait_lock_claim *claim, double timeout, const pl_grants_mutex *mutex);
/* With the mutex: PLAIT_ETIMEOUT if the claim must wait. Only a writer's grant keeps the mutex. */
int pl_grants_admit(plait_lock_claim *claim, const pl_grants_mutex *mutex);
/* For a reader that only tries, and has found the mutex taken. */
int pl_grants_insist(plait_lock_claim *claim, const pl_grants_mutex *mutex);
int pl_grants_leave(pl_grants *grants);

/* These three are callbacks for the backend. */
void pl_grants_withdraw(plait_lock_claim *claim);
int pl_grants_owner(void *lock, const char *name, char *text, size_t size);
int pl_grants_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context);

/* With the mutex. */
static inline void pl_grants_begin(pl_grants *grants, plait_lock_claim *claim, bool writer)
{
    const uint64_t token = atomic_load_explicit(&grants->count, memory_order_acquire) / 2 + 1;
    claim->token = token;
    atomic_store_explicit(&grants->count, token * 2 + writer, memory_order_relaxed);
}

/* `mutex` is a constant, so that its functions are inlined. */
__attribute__((always_inline)) static inline int
pl_grants_acquire(plait_lock_claim *claim, double timeout, const pl_grants_mutex *mutex)
{
    if (__builtin_expect(timeout > 0, 0))
        return pl_grants_wait(claim, timeout, mutex);
    if (__builtin_expect(!mutex->lock(claim->lock, 0), 0))
        return claim->shared && claim->once ? pl_grants_insist(claim, mutex) : PLAIT_ETIMEOUT;
    pl_grants *grants = claim->lock;
    const uint32_t others = atomic_load_explicit(&grants->readers, memory_order_acquire) |
                            atomic_load_explicit(&grants->writers, memory_order_relaxed);
    if (__builtin_expect((others | (uint32_t)claim->shared) != 0, 0))
        return pl_grants_admit(claim, mutex);
    pl_grants_begin(grants, claim, true);
    return PLAIT_OK;
}

__attribute__((always_inline)) static inline int pl_grants_release(plait_lock_claim *claim,
                                                                   const pl_grants_mutex *mutex)
{
    pl_grants *grants = claim->lock;
    if (__builtin_expect(claim->shared, 0))
        return pl_grants_leave(grants);
    atomic_store_explicit(&grants->count, claim->token * 2, memory_order_release);
    return mutex->unlock(grants);
}

#endif
