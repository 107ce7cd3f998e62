/* Who holds a lock, in words for a person. */
#ifndef PL_LOCK_OWNER_H
#define PL_LOCK_OWNER_H

#include "lock/handle.h"

/* These two ask the backend once. The second puts all holders in a line, which is "" if the lock is
 * free, or on failure. */
int pl_owner_list(pl_lock_state *state, plait_lock_holder_fn *fn, void *context);
int pl_owner_read(pl_lock_state *state, char owner[PLAIT_LOCK_TEXT_MAX]);

/* Copies another process's words so that they are safe to print, cut to fit. They may overlap. */
void pl_owner_clean(char *text, size_t size, const char *words);

/* Logs whom a waiter waits for, and how to free the lock by hand. */
void pl_owner_log(const plait_lock *lock, const char *owner, double waited);

#endif
