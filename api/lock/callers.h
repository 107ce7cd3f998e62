/* What an item's blocked callers mean for its locks, in this process or in another. */
#ifndef PL_LOCK_CALLERS_H
#define PL_LOCK_CALLERS_H

#include "lock/handle.h"

/* Refuses a lock that a caller holds, or that would not exclude a caller. */
int pl_callers_allow(const pl_frame *frame, const plait_lock *lock);

/* The workers' backend that a caller in another process chose, or NULL. */
const char *pl_callers_choice(const pl_frame *frame);

#endif
