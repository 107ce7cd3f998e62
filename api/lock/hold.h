/* What one holder has acquired: a list on its context, newest first. */
#ifndef PL_LOCK_HOLD_H
#define PL_LOCK_HOLD_H

#include "lock/handle.h"

typedef enum pl_held_kind {
    PL_HELD_GRANT, /* the backend granted `claim` */
    PL_HELD_SHARE, /* acquires of a granted lock through another handle */
    PL_HELD_VOID   /* acquires while locking was disabled */
} pl_held_kind;

typedef struct pl_held {
    struct pl_held *next;
    pl_entry *entry; /* only a grant keeps it alive */
    const plait_lock *through;
    size_t count;
    /* The serial of `through`, if this is or was last the grant of a quick lock; else 0. */
    uint64_t primed;
    pl_held_kind kind;
    unsigned epoch;         /* a forked child holds nothing of what it inherits */
    struct pl_lease *lease; /* for a grant that is not quick */
    plait_lock_claim claim;
} pl_held;

static inline bool pl_held_granted(const pl_held *held)
{
    return held->kind == PL_HELD_GRANT && held->epoch == pl_lock_epoch();
}

/* Undoes this holder's acquires through the handle. */
void pl_holds_release_through(const plait_lock *lock);

#endif
