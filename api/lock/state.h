/* What a process knows of one lock. Every handle of that lock points at the same state. */
#ifndef PL_LOCK_STATE_H
#define PL_LOCK_STATE_H

#include "base/global.h"
#include "common/hash.h"
#include "loader/loader.h"

typedef struct pl_lock_state {
    const pl_plugin *plugin;    /* NULL if it could not be resolved while locking was disabled */
    plait_lock_backend backend; /* the plugin's, at hand */
    bool quick;                 /* a mutex or the like: tried with no clock and no bookkeeping */
    void *backend_state;        /* valid after pl_lock_state_ready */
    const char *name;           /* as the backend knows it; the tail of `key` */
    /* The fork stamp while a thread holds a quick lock. It keeps the state alive at less cost than
     * a reference. */
    atomic_uint pinned;

    atomic_uint slots;        /* how many there were, when a thread here last got one */
    atomic_size_t references; /* it leaves and reaches 0 only under PL_GLOBAL_LOCKS */

    /* Under PL_GLOBAL_LOCKS. */
    struct pl_lock_state *next;
    /* The states that were derived from this one, each with a reference. */
    struct pl_lock_state *parts, *next_part;
    bool is_part;
    unsigned opened; /* the fork stamp of `backend_state` */

    plait_scope *scope; /* in which the backend opens it */
    uint64_t resource;  /* pl_lock_resource of `key` */
    size_t key_size;
    char key[]; /* backend, place and name, each with a NUL: the same in every process */
} pl_lock_state;

/* A lock as the wait-for graph knows it. Callers in other processes tell only the key. */
static inline uint64_t pl_lock_resource(const void *key, size_t size)
{
    return pl_hash(0, key, size) | 1U;
}

/* The ways to hold a lock or keep it from others. Each is a resource of its own. */
enum { PL_WAY_EXCLUSIVE, PL_WAY_WAITING_WRITER, PL_WAY_READER, PL_WAY_FIRST_SLOT };

static inline uint64_t pl_lock_way(uint64_t resource, size_t way)
{
    return resource + 2 * way;
}

/* Finds or makes a state, and gives a reference. */
int pl_lock_state_get(pl_lock_state **state, const pl_plugin *plugin, const char *name);
/* The lock whose name is that of `whole` and `suffix`. It lasts as long as `whole`. */
int pl_lock_state_derive(pl_lock_state **state, pl_lock_state *whole, const char *suffix);
void pl_lock_state_keep(pl_lock_state *state);
void pl_lock_state_drop(pl_lock_state *state);

/* Has the backend open it, once in each process. */
int pl_lock_state_ready(pl_lock_state *state);

/* Describes this process; valid after pl_lock_state_ready. */
extern char pl_lock_who[PLAIT_LOCK_TEXT_MAX];

/* Remembers memory that a forked child may neither use nor free, so that it is no leak. */
void pl_lock_disown(void *inherited);

#endif
