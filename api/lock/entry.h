/* What a process knows of one lock. Every handle of that lock points at the same entry. */
#ifndef PL_LOCK_ENTRY_H
#define PL_LOCK_ENTRY_H

#include "base/global.h"
#include "loader/loader.h"

/* Differs in a forked child, and is never 0: it marks what is valid in this process only. */
static inline unsigned pl_lock_epoch(void)
{
    return pl_forks + 1;
}

typedef struct pl_entry {
    const pl_plugin *plugin;    /* NULL if it could not be resolved while locking was disabled */
    plait_lock_backend backend; /* the plugin's, at hand */
    bool quick;                 /* a mutex or the like: tried with no clock and no bookkeeping */
    void *state;                /* the backend's; valid after pl_entry_ready */
    const char *name;           /* as the backend knows it; the tail of `key` */
    /* The epoch while a thread holds a quick lock. It keeps the entry alive at less cost than a
     * reference. */
    atomic_uint pinned;

    /* Under PL_GLOBAL_LOCKS. */
    struct pl_entry *next;
    size_t references;
    unsigned opened; /* the epoch of `state` */

    plait_scope *scope; /* in which the backend opens it */
    size_t key_size;
    char key[]; /* backend, place and name, each with a NUL: the same in every process */
} pl_entry;

/* Finds or makes an entry, and gives a reference. */
int pl_entry_get(pl_entry **entry, const pl_plugin *plugin, const char *name);
void pl_entry_keep(pl_entry *entry);
void pl_entry_drop(pl_entry *entry);

/* Has the backend open it, once in each process. */
int pl_entry_ready(pl_entry *entry);

/* Describes this process; valid after pl_entry_ready. */
extern char pl_lock_who[PLAIT_LOCK_TEXT_MAX];

/* Keeps in reach what a forked child may neither use nor free, so that it is no leak. */
void pl_lock_shelve(void *inherited);

#endif
