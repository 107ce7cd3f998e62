#ifndef PL_LOCK_HANDLE_H
#define PL_LOCK_HANDLE_H

#include "lock/state.h"

struct plait_lock {
    uint64_t mark; /* PLAIT_HANDLE_MARK */
    pl_lock_state *state;
    uint64_t serial;   /* even, above 0, and no other handle's */
    atomic_uint ready; /* the fork stamp in which it was last found usable */
    unsigned born;     /* the fork stamp in which it was opened */
    plait_reach reach;
    unsigned slots;             /* 0 for a plain handle */
    const plait_error *refusal; /* why it has no backend, if it was opened with locking disabled */
    /* Set under PL_GLOBAL_LOCKS. */
    plait_lock_trouble_fn *on_trouble;
    void *context;
    char label[]; /* the name as it was given */
};

void pl_handle_free(plait_lock *lock);

/* Makes the handle usable in this process, or refuses to. */
int pl_handle_prepare(plait_lock *lock);

static inline int pl_handle_ready(plait_lock *lock)
{
    return atomic_load_explicit(&lock->ready, memory_order_acquire) == pl_fork_stamp()
               ? PLAIT_OK
               : pl_handle_prepare(lock);
}

#endif
