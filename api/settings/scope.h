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
enum { PL_NESTED_INLINE, PL_NESTED_SHARED };
enum { PL_OUTPUT_DIRECT, PL_OUTPUT_GROUPED, PL_OUTPUT_ORDERED };
enum { PL_PROGRESS_AUTO, PL_PROGRESS_ON, PL_PROGRESS_OFF };

#define PL_MAX_WORKERS 4096U

#define PL_CACHE_SLOTS 8

struct plait_scope {
    const plait_error *error; /* why every call in this scope fails, or NULL */
    plait_value core[PL_CORE_SETTINGS];
    /* Differs from the enclosing scope's if this one sets `backend` or `workers` with `=`. That is
     * how an item asks for a nested map that does not run inline. */
    uint64_t placement;
    bool has_sections; /* some [job "GLOB"] section is in force, so call pl_scope_push_job */

    /* The rest is for settings/ alone. */
    void *_Atomic cache[PL_CACHE_SLOTS]; /* the first stays NULL */
    bool for_job;                        /* pl_scope_push_job made it */
    atomic_size_t references;
    plait_scope *parent;               /* NULL in a root, which is never freed */
    struct pl_assignment *assignments; /* strongest first */
    struct pl_memo *_Atomic memo;      /* values that were read by name */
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

/* plait_push. A scope that was not pushed lately gets the new error that `check` gives, if any. */
int pl_scope_push(const char *settings, const plait_error *(*check)(const plait_scope *scope));
/* Pushes the scope of a job with this label, which may be NULL. An error is left in the scope. */
int pl_scope_push_job(const char *label);
/* Calls `each`, until it fails, with a scope for every value that a setting may have in the jobs
 * that start within `scope`. The scopes of those jobs give the same values, in the same order. */
typedef int pl_rival_fn(const plait_scope *rival, void *context);
int pl_scope_each_rival(plait_scope *scope, pl_core_setting id, pl_rival_fn *each, void *context);
/* Pops whatever the thread's context still has pushed. */
void pl_scope_unwind(void);

/* Something that another part works out once for each scope. Keep one in a static variable: it gets
 * a slot in every scope when it is first filled. */
typedef atomic_uint pl_cache;
typedef int pl_cache_fn(plait_scope *scope, void *zeroed);

void *pl_cache_fill(plait_scope *scope, pl_cache *cache, size_t size, pl_cache_fn *fill);

/* The `size` bytes that `fill` wrote, which live with the scope; or NULL with this thread's error
 * set. A failure is not remembered. */
static inline void *pl_scope_cached(plait_scope *scope, pl_cache *cache, size_t size,
                                    pl_cache_fn *fill)
{
    const unsigned slot = atomic_load_explicit(cache, memory_order_relaxed);
    void *known = atomic_load_explicit(&scope->cache[slot], memory_order_acquire);
    return known != NULL ? known : pl_cache_fill(scope, cache, size, fill);
}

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
