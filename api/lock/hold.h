/* What one holder has acquired: a list on its context, newest first. */
#ifndef PL_LOCK_HOLD_H
#define PL_LOCK_HOLD_H

#include "lock/handle.h"
#include "lock/slots.h"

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
    /* If this is or was last a quick grant: the serial of `through`, plus 1 if it is shared. */
    uint64_t fast_serial;
    double timeout; /* of a first try that is under way */
    pl_held_kind kind;
    const plait_lock_backend *form; /* what serves the claim: the backend, readers or slots */
    /* The reference of a quick shared grant. It outlasts the release, so the next needs none. */
    pl_lock_state *kept;
    struct pl_lease *lease; /* for a grant that is not quick */
    plait_lock_claim claim;
} pl_held;

static inline pl_held *pl_held_of(pl_hold *hold)
{
    return (pl_held *)hold;
}

static inline bool pl_held_quick(const pl_held *held)
{
    return held->state->quick && held->form == &held->state->backend;
}

/* Of a grant. */
static inline size_t pl_held_way(const pl_held *held)
{
    if (held->claim.slots != 0)
        return PL_WAY_FIRST_SLOT + (size_t)pl_slots_granted(&held->claim);
    return held->claim.shared ? PL_WAY_READER : PL_WAY_EXCLUSIVE;
}

static inline bool pl_held_granted(const pl_held *held)
{
    return held->kind == PL_HELD_GRANT && held->hold.stamp == pl_fork_stamp();
}

#endif
