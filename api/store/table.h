/* The one hash table behind every store. Changes need PL_GLOBAL_STORE; pl_store_table_hold does
 * not. */
#ifndef PL_STORE_TABLE_H
#define PL_STORE_TABLE_H

#include "base/thread.h"
#include "common/futex.h"
#include "common/queue.h"

#include <plait/error.h>
#include <plait/store.h>

typedef struct pl_key {
    plait_store *store;
    const void *owner; /* the thread, for an object per worker; else NULL */
    const char *name;
    uint64_t id;
    uint64_t hash;
} pl_key;

/* An object's `state`: how many hold it, whether its value is on offer, and how often it has been
 * reused. Objects are reused but never freed, so a reader without the lock may look at any that it
 * meets; an unchanged state proves that what it saw belongs together. */
#define PL_OBJECT_HOLDS ((UINT64_C(1) << 39) - 1)
#define PL_OBJECT_READY (UINT64_C(1) << 39)
#define PL_OBJECT_REUSE (UINT64_C(1) << 40)

typedef struct pl_object pl_object;
typedef LIST_HEAD(pl_objects, pl_object) pl_objects;

struct pl_object {
    /* Written by every hit, so on a line that no search for another key reads. */
    _Alignas(PL_CACHE_LINE) plait_object public;
    _Atomic uint64_t state;
    plait_destroy_fn *destroy;
    const plait_error *error;
    pl_object *next_spare;
    _Atomic uint32_t making;
    unsigned flags;
    unsigned forks; /* when it was made: a child never destroys its parent's object */
    bool listed;    /* in the table, which then has one of the holds */
    bool late;      /* made while the process was ending, and left alone so that it can end */

    _Alignas(PL_CACHE_LINE) pl_object *_Atomic next;
    _Atomic uint64_t hash;
    pl_key key;
    const void *maker; /* the thread that runs its initializer */
    pl_hold hold;      /* that thread's */

    /* A key that is per worker has an object with no owner and no value, which heads the others. */
    pl_object *head;
    pl_objects copies;
    LIST_ENTRY(pl_object) among_copies;
    LIST_ENTRY(pl_object) in_owner;
    LIST_ENTRY(pl_object) in_process;
    LIST_ENTRY(pl_object) in_store;
    plait_store *store; /* that lists it, or NULL */
};

/* Its address is a part of its objects' keys. */
struct plait_store {
    uint64_t mark;      /* PLAIT_HANDLE_MARK */
    pl_objects objects; /* the latest to be finished first */
};

static inline pl_object *pl_object_of(pl_hold *hold)
{
    return (pl_object *)(void *)((char *)hold - offsetof(pl_object, hold));
}

pl_key pl_key_of(plait_store *store, const void *owner, const char *name, uint64_t id);
/* Whatever their owners. */
bool pl_key_same(const pl_key *a, const pl_key *b);

/* Takes a hold on a ready object that has this hash; the caller compares the keys. It may miss one
 * while the table changes. */
pl_object *pl_store_table_hold(uint64_t hash);

pl_object *pl_store_table_find(const pl_key *key);
/* An object that only the table holds; NULL without memory. */
pl_object *pl_store_table_add(const pl_key *key);
/* The table's hold passes to the caller. */
void pl_store_table_remove(pl_object *object);
/* For an object that nobody holds. */
void pl_store_table_recycle(pl_object *object);

#endif
