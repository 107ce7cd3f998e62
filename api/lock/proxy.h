/* A backend that only excludes keeps a writer out only while somebody holds the lock itself. No
 * reader can do that for the others, since it may end first, and a grant cannot be handed over. So
 * a proxy does: a process of its own, or a thread where the lock reaches no further.
 *
 * They have nothing in common but the backend, so they talk through more locks:
 *
 *     door      held for a moment by whoever comes, goes or looks at the others
 *     reader-I  held by one reader
 *     open      held by the proxy, while it has the lock and shows the bits
 *     bit-I     held by the proxy, if that bit of its notice is set */
#ifndef PL_LOCK_PROXY_H
#define PL_LOCK_PROXY_H

#include "lock/part.h"

#define PL_PROXY_READERS 64U
/* The token's, and then those of the number of slots. */
#define PL_PROXY_BITS (64U + 11U)

typedef struct pl_notice {
    uint64_t token; /* 0 if there is no proxy */
    unsigned slots;
} pl_notice;

static inline unsigned pl_proxy_room(unsigned slots)
{
    return slots != 0 ? slots : PL_PROXY_READERS;
}

/* The caller of these three holds the door. */

/* Starts a proxy for the claim, and fills in the token. PLAIT_ETIMEOUT if the lock is another's. */
int pl_proxy_start(pl_lock_state *state, plait_lock_claim *claim);
int pl_proxy_read(pl_lock_state *state, double lease, pl_notice *notice);
/* PLAIT_ETIMEOUT if any reader is in. It looks first at `*first`, and sets that to the reader. */
int pl_proxy_probe_readers(pl_lock_state *state, double lease, unsigned slots, unsigned *first);

#endif
