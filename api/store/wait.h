/* Waiting for an initializer, unless that would close a circle. All need PL_GLOBAL_STORE. */
#ifndef PL_STORE_WAIT_H
#define PL_STORE_WAIT_H

#include "store/table.h"

/* Whether this thread works for an initializer of `key`, perhaps as an item of its map. */
bool pl_store_within(const pl_key *key);

/* Gives up the lock until the entry, which the caller holds, is made. False if it never would be.
 */
bool pl_store_wait(pl_entry *entry);

/* In a forked child. */
void pl_store_forget_waiters(void);

#endif
