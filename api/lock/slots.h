/* At most N holders, on any backend. Each has one of N exclusive locks, and a share of the lock
 * itself. The share keeps out writers and those who count another N, and gives the token. */
#ifndef PL_LOCK_SLOTS_H
#define PL_LOCK_SLOTS_H

#include "lock/state.h"

/* What serves a claim that has `slots`. It sets the claim's `lock` to suit. */
const plait_lock_backend *pl_slots_form(pl_lock_state *state, plait_lock_claim *claim);

/* Which slot a granted claim has. */
unsigned pl_slots_granted(const plait_lock_claim *claim);

/* Follows a forced break of the lock itself. */
int pl_slots_evict(pl_lock_state *state, unsigned slots);

#endif
