/* The one hash table behind every store. Changes need PL_GLOBAL_STORE; pl_table_hold does not. */
#ifndef PL_STORE_TABLE_H
#define PL_STORE_TABLE_H

#include "common/futex.h"

#include <plait/error.h>
#include <plait/store.h>

#include <sys/queue.h>

typedef struct pl_key {
    const plait_store *store;
    const void *owner; /* the thread, for an object per worker; else NULL */
    const char *name;
    uint64_t id;
    uint64_t hash;
} pl_key;

/* An entry's `state`: how many hold it, whether its object is on offer, and how often it has been
 * reused. Entries are reused but never freed, so a reader without the lock may look at any that it
 * meets; an unchanged state proves that what it saw belongs together. */
#define PL_ENTRY_HOLDS ((UINT64_C(1) << 39) - 1)
#define PL_ENTRY_READY (UINT64_C(1) << 39)
#define PL_ENTRY_REUSE (UINT64_C(1) << 40)

typedef struct pl_entry pl_entry;
typedef LIST_HEAD(pl_entries, pl_entry) pl_entries;

struct pl_entry {
    /* Written by every hit, so on a line that no search for another key reads. */
    _Alignas(PL_CACHE_LINE) plait_object object;
    _Atomic uint64_t state;
    plait_destroy_fn *destroy;
    const plait_error *error;
    pl_entry *outer; /* while it is being made: the entry whose initializer asked for it */
    uint64_t visit;  /* the latest search for a cycle that came by */
    _Atomic uint32_t making;
    unsigned flags;
    unsigned forks; /* when it was made: a child never destroys its parent's object */
    bool listed;    /* in the table, which then has one of the holds */
    bool late;      /* made while the process was ending, and left alone so that it can end */

    _Alignas(PL_CACHE_LINE) pl_entry *_Atomic next;
    _Atomic uint64_t hash;
    pl_key key;
    const void *maker; /* the thread that runs its initializer */

    /* A key that is per worker has an entry with no owner and no object, which heads the others. */
    pl_entry *head;
    pl_entries copies;
    LIST_ENTRY(pl_entry) among_copies;
    LIST_ENTRY(pl_entry) in_owner;
    LIST_ENTRY(pl_entry) in_process;
};

pl_key pl_key_of(const plait_store *store, const void *owner, const char *name, uint64_t id);
/* Whatever their owners. */
bool pl_key_same(const pl_key *a, const pl_key *b);

/* Takes a hold on a ready entry that has this hash; the caller compares the keys. It may miss one
 * while the table changes. */
pl_entry *pl_table_hold(uint64_t hash);

pl_entry *pl_table_find(const pl_key *key);
/* An entry that only the table holds; NULL without memory. */
pl_entry *pl_table_add(const pl_key *key);
/* The table's hold passes to the caller. */
void pl_table_remove(pl_entry *entry);
/* For an entry that nobody holds. */
void pl_table_recycle(pl_entry *entry);

#endif
