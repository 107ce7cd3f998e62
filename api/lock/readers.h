/* Shared claims on any backend: its own, or else the general form, which lock/proxy.h describes. */
#ifndef PL_LOCK_READERS_H
#define PL_LOCK_READERS_H

#include "lock/part.h"

static inline bool pl_readers_native(const pl_lock_state *state)
{
    return (state->backend.flags & PLAIT_LOCK_SHARED) != 0;
}

/* What serves a shared claim on the lock. It sets the claim's `lock` to suit. */
const plait_lock_backend *pl_readers_form(pl_lock_state *state, plait_lock_claim *claim);

/* Describes each reader, and each holder of a slot. The backend must have `owner`. */
int pl_readers_list(pl_lock_state *state, plait_lock_reader_fn *each, void *context);

/* The rest is for the general form alone. */

/* A waiting writer calls it again and again, and drops `bar` in the end. It keeps readers out. */
void pl_readers_bar(pl_lock_state *state, pl_part *bar, double lease);
/* Follows a forced break of the lock itself. */
int pl_readers_evict(pl_lock_state *state, unsigned slots);

#endif
