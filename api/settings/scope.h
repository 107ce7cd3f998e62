/* Scopes: immutable, counted sets of resolved settings. */
#ifndef PL_SCOPE_H
#define PL_SCOPE_H

#include "base/thread.h"
#include "common/buffer.h"

#include <plait/plugin.h>

#include <stdatomic.h>

typedef enum pl_core_setting {
#define PL_SETTING(id, key, type, flags, fallback, accepts, help) PL_SET_##id,
#include "settings/core.def"
#undef PL_SETTING
    PL_CORE_SETTINGS
} pl_core_setting;

enum { PL_SCHEDULE_AUTO, PL_SCHEDULE_STATIC };
enum { PL_PROGRESS_AUTO, PL_PROGRESS_ON, PL_PROGRESS_OFF };

#define PL_MAX_WORKERS 4096U

/* What other parts work out once for a scope. Each is one malloc'd block, freed with the scope. */
typedef enum pl_cache { PL_CACHE_MAP, PL_CACHE_OBSERVERS, PL_CACHE_LOCKS, PL_CACHES } pl_cache;

struct plait_scope {
    const plait_error *error; /* why every call in this scope fails, or NULL */
    plait_value core[PL_CORE_SETTINGS];
    /* Differs from the enclosing scope's if this one sets `backend` or `workers` with `=`. That is
     * how an item asks for a nested map that does not run inline. */
    uint64_t placement;
    void *_Atomic cache[PL_CACHES];

    /* The rest is for settings/ alone. */
    atomic_size_t references;
    plait_scope *parent;          /* NULL in a root, which is never freed */
    struct pl_entry *entries;     /* strongest first */
    struct pl_memo *_Atomic memo; /* values that were read by name */
};

/* Loads the process's own settings. Never NULL: a failure is in the scope's `error`. */
plait_scope *pl_scope_root(void);

/* What that gives, or NULL before its first call: for paths that cannot afford a call. */
extern plait_scope *_Atomic pl_loaded_root;

/* Borrowed: valid until it is popped. */
static inline plait_scope *pl_scope_current(void)
{
    plait_scope *scope = pl_self.context.scope;
    return scope != NULL ? scope : pl_scope_root();
}

/* Another reference, for plait_scope_free. */
plait_scope *pl_scope_keep(plait_scope *scope);

/* Pops whatever the thread's context still has pushed. */
void pl_scope_unwind(void);

/* Reads any setting by its full name in this thread's scope. It loads the plugin that declares it;
 * after the first read in a scope it takes no lock. */
int pl_setting(const char *name, plait_value *value);

/* The `workers` setting, when `available` are there: from 1 to PL_MAX_WORKERS. */
unsigned pl_scope_workers(const plait_scope *scope, unsigned available);

/* What a worker in another process needs in order to run items under `scope`. The import lays it
 * over that process's own settings, and gives a reference. */
void pl_scope_export(const plait_scope *scope, pl_buffer *out);
/* The same with nothing held back, for workers that were forked from this process. Its bytes must
 * never leave the machine; any other process imports from them only what the above would send. */
void pl_scope_export_to_forks(const plait_scope *scope, pl_buffer *out);
int pl_scope_import(plait_scope **scope, plait_bytes exported);

#endif
