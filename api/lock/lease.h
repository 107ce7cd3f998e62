/* Watches over a grant that can be lost: heartbeats, checks and callbacks. A grant with no time
 * limit is a lease that never runs out. */
#ifndef PL_LOCK_LEASE_H
#define PL_LOCK_LEASE_H

#include "common/clock.h"
#include "lock/handle.h"

typedef struct pl_lease pl_lease;

/* Made before the grant. It keeps the state alive. NULL without memory. */
pl_lease *pl_lease_new(const plait_lock *lock, const plait_lock_backend *form,
                       plait_lock_claim *claim);
void pl_lease_free(pl_lease *lease);

/* `asked` is when the call that got the grant began, on pl_elapsed's clock. */
int pl_lease_start(pl_lease *lease, double asked);

/* Ends heartbeats and callbacks. False if the exit of the process has released the claim. */
bool pl_lease_stop(pl_lease *lease);

/* PLAIT_ELOST if that is known; the check asks the backend too. */
int pl_lease_lost(const pl_lease *lease);
int pl_lease_check(pl_lease *lease);

/* The process ends: releases every thread's leases, which would otherwise have to run out. */
void pl_leases_surrender(void);

#endif
