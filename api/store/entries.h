/* The life of entries: who lists them, and when their objects are destroyed. */
#ifndef PL_STORE_ENTRIES_H
#define PL_STORE_ENTRIES_H

#include "store/table.h"

/* This thread's objects per worker; NULL until it has had one. Its address is their owner. */
extern _Thread_local pl_entries *pl_own_entries __attribute__((tls_model("initial-exec")));

/* These four need PL_GLOBAL_STORE. */

/* Lists an entry that is about to be made, and holds it; NULL without memory. `key` has no owner.
 */
pl_entry *pl_entry_begin(const pl_key *key, unsigned flags);
/* Offers the object or the error to others. */
void pl_entry_publish(pl_entry *entry);
/* Takes it out of every list, and puts it on `gone` with the table's hold. */
void pl_entry_withdraw(pl_entry *entry, pl_entries *gone);
/* Withdraws every finished entry of a store. */
void pl_entries_withdraw(const plait_store *store, pl_entries *gone);

/* These may run destructors, so the lock must be free. */
void pl_entry_release(pl_entry *entry);
void pl_entries_release(pl_entries *gone);

#endif
