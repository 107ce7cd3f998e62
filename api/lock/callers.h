/* What an item's blocked callers mean for its locks, in this process or in another. */
#ifndef PL_LOCK_CALLERS_H
#define PL_LOCK_CALLERS_H

#include "lock/handle.h"

/* Refuses a claim that callers are in the way of, or a lock that would not exclude them. A shared
 * claim beside theirs is told to overtake. */
int pl_callers_allow(const pl_frame *frame, const plait_lock *lock, plait_lock_claim *claim);

/* The workers' backend that a caller in another process chose, or NULL. */
const char *pl_callers_choice(const pl_frame *frame);

/* pl_locks_export, given that backend. */
void pl_callers_export(const pl_frame *frame, const char *choice, pl_buffer *out);

/* Gives a backend that excludes forks a random mark, once it is ready to be inherited. Processes
 * with the same mark share its locks. */
void pl_callers_mark(const pl_plugin *plugin);

/* This thread releases a lock, perhaps in a callback of a job that it began as the holder. */
void pl_callers_forget(uint64_t resource);

#endif
