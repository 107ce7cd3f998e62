/* What one holder has acquired: a list on its context, newest first. */
#ifndef PL_LOCK_HOLD_H
#define PL_LOCK_HOLD_H

#include "lock/handle.h"

typedef enum pl_held_kind {
    PL_HELD_GRANT,   /* the backend granted `claim` */
    PL_HELD_ALIAS,   /* acquires of a granted lock through another handle */
    PL_HELD_DISABLED /* acquires while locking was disabled */
} pl_held_kind;

typedef struct pl_held {
    pl_hold hold;         /* only a grant has a resource */
    pl_lock_state *state; /* only a grant keeps it alive */
    const plait_lock *through;
    size_t count;
    /* The serial of `through`, if this is or was last the grant of a quick lock; else 0. */
    uint64_t fast_serial;
    pl_held_kind kind;
    struct pl_lease *lease; /* for a grant that is not quick */
    plait_lock_claim claim;
} pl_held;

static inline pl_held *pl_held_of(pl_hold *hold)
{
    return (pl_held *)hold;
}

static inline bool pl_held_granted(const pl_held *held)
{
    return held->kind == PL_HELD_GRANT && held->hold.stamp == pl_fork_stamp();
}

#endif
