/* Claims that the core makes for itself, on a lock or on one whose name it derives from that. */
#ifndef PL_LOCK_PART_H
#define PL_LOCK_PART_H

#include "lock/state.h"

#include <limits.h>

/* In place of a backend's answer: it has not been asked yet. */
#define PL_UNTRIED INT_MIN

/* Starts zeroed. */
typedef struct pl_part {
    const plait_lock_backend *form; /* NULL unless it is held */
    plait_lock_claim claim;
} pl_part;

/* The lock of `whole` that has this role and number, or for a NULL role the whole itself. */
typedef struct pl_part_name {
    pl_lock_state *whole;
    const char *role;
    unsigned number;
} pl_part_name;

/* Its state, ready for use, which lasts as long as the whole's. */
int pl_part_state(pl_lock_state **state, pl_part_name name);

/* Takes it exclusively. It answers as a backend does, and leaves no claim behind if it fails. */
int pl_part_take(pl_part *part, pl_part_name name, double lease, double timeout);
/* Takes it and lets go: PLAIT_ETIMEOUT if it is held. */
int pl_part_probe(pl_part_name name, double lease);
int pl_part_renew(pl_part *part);
/* Accepts one that is not held. After a `code` that is not PLAIT_OK, it returns that and keeps the
 * thread's error. */
int pl_part_drop(pl_part *part, int code);
int pl_part_evict(pl_part_name name);

/* These two end any claim, and the first keeps the thread's error. The second goes on from the
 * answer to a first try. */
void pl_claim_withdraw(const plait_lock_backend *form, plait_lock_claim *claim);
int pl_claim_release(const plait_lock_backend *form, plait_lock_claim *claim, int code);

/* Passes on what a part has learnt of a dead holder, which nobody will be told again. */
void pl_claim_note_takeover(plait_lock_claim *claim, const char *takeover);

#endif
