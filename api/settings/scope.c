/* How scopes are made, shared and freed. */
#include "settings/assignment.h"

#include "base/global.h"
#include "common/hash.h"

#include <stdlib.h>
#include <string.h>

plait_scope *_Atomic pl_loaded_root;

/* Threads borrow a root without counting, so those that a reload replaces are kept. */
typedef struct kept_root {
    plait_scope scope;
    struct kept_root *older;
} kept_root;

static kept_root *kept_roots;
static plait_scope defaults;
static plait_scope exhausted;

static _Atomic uint64_t family_key;

uint64_t pl_family_key(void)
{
    uint64_t none = 0;
    if (atomic_load(&family_key) == 0)
        atomic_compare_exchange_strong(&family_key, &none, pl_random() | 1);
    return atomic_load(&family_key);
}

void pl_family_join(uint64_t key)
{
    atomic_store(&family_key, key);
}

/* A bad value leaves the default in its place, so that the numbers are always safe to use. */
static void resolve(plait_scope *scope, pl_core_setting id)
{
    const pl_declared *declared = &pl_core_declared[id];
    const plait_error *error =
        pl_assignment_read(pl_assignment_find(scope, declared), declared, &scope->core[id]);
    if (error != NULL) {
        pl_error_keep_first(&scope->error, error);
        pl_error_keep_first(&scope->error, pl_assignment_read(NULL, declared, &scope->core[id]));
    }
}

static void resolve_all(plait_scope *scope)
{
    for (unsigned id = 0; id < PL_CORE_SETTINGS; id++)
        resolve(scope, (pl_core_setting)id);
}

void pl_scope_place(plait_scope *scope)
{
    static _Atomic uint64_t placements;
    scope->placement = atomic_fetch_add(&placements, 1) + 1;
}

static void inherit(plait_scope *scope, plait_scope *parent)
{
    bool touched[PL_CORE_SETTINGS + 1] = {false};
    scope->parent = pl_scope_keep(parent);
    scope->placement = parent->placement;
    scope->has_sections |= parent->has_sections;
    for (const pl_assignment *given = scope->assignments; given != NULL; given = given->next) {
        const pl_core_setting id = pl_registry_core_id(pl_registry_find(given->key));
        touched[id] = true;
        if ((id == PL_SET_BACKEND || id == PL_SET_WORKERS) &&
            !(given->flags & (PL_ASSIGNMENT_WEAK | PL_ASSIGNMENT_JOB)))
            pl_scope_place(scope);
    }
    for (unsigned id = 0; id < PL_CORE_SETTINGS; id++) {
        scope->core[id] = parent->core[id];
        if (touched[id])
            resolve(scope, (pl_core_setting)id);
    }
}

static void make_lasting_scopes(void)
{
    resolve_all(&defaults);
    exhausted.error = pl_error_no_memory();
    resolve_all(&exhausted);
}

plait_scope *pl_scope_defaults(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_lasting_scopes);
    return &defaults;
}

plait_scope *pl_scope_exhausted(void)
{
    pl_scope_defaults();
    return &exhausted;
}

plait_scope *pl_scope_new(plait_scope *parent, pl_assignment *assignments, const plait_error *error)
{
    plait_scope *scope = calloc(1, parent != NULL ? sizeof *scope : sizeof(kept_root));
    if (scope == NULL) {
        pl_assignments_free(assignments);
        plait_error_free(error);
        return pl_scope_exhausted();
    }
    atomic_init(&scope->references, 1);
    scope->assignments = assignments;
    for (const pl_assignment *given = assignments; given != NULL; given = given->next)
        scope->has_sections |= given->glob != NULL;
    if (parent != NULL && parent->error != NULL)
        scope->error = plait_error_keep(parent->error);
    pl_error_keep_first(&scope->error, error);
    if (parent != NULL)
        inherit(scope, parent);
    else
        resolve_all(scope);
    return scope;
}

plait_scope *pl_scope_keep(plait_scope *scope)
{
    if (scope != NULL && scope->parent != NULL)
        atomic_fetch_add_explicit(&scope->references, 1, memory_order_relaxed);
    return scope;
}

void *pl_cache_fill(plait_scope *scope, pl_cache *cache, size_t size, pl_cache_fn *fill)
{
    static pl_cache *_Atomic owners[PL_CACHE_SLOTS];
    unsigned slot = 1;
    for (pl_cache *owner = NULL; slot < PL_CACHE_SLOTS; slot++, owner = NULL)
        if (atomic_compare_exchange_strong(&owners[slot], &owner, cache) || owner == cache)
            break;
    void *known = NULL;
    void *made = slot < PL_CACHE_SLOTS ? calloc(1, size) : NULL;
    if (made == NULL) {
        pl_fail_memory();
        return NULL;
    }
    atomic_store(cache, slot);
    if (fill(scope, made) == PLAIT_OK &&
        atomic_compare_exchange_strong(&scope->cache[slot], &known, made))
        return made;
    free(made);
    return known;
}

static void destroy(plait_scope *scope)
{
    for (size_t i = 0; i < PL_CACHE_SLOTS; i++)
        free(atomic_load(&scope->cache[i]));
    for (pl_memo *memo = atomic_load(&scope->memo), *next = NULL; memo != NULL; memo = next) {
        next = memo->next;
        free(memo);
    }
    pl_assignments_free(scope->assignments);
    plait_error_free(scope->error);
    free(scope);
}

void plait_scope_free(plait_scope *scope)
{
    while (scope != NULL && scope->parent != NULL &&
           atomic_fetch_sub_explicit(&scope->references, 1, memory_order_acq_rel) == 1) {
        plait_scope *parent = scope->parent;
        destroy(scope);
        scope = parent;
    }
}

/* Call it with PL_GLOBAL_SETTINGS held. A lack of memory or descriptors is not remembered. */
static plait_scope *load_root(void)
{
    pl_assignment *assignments = NULL;
    const plait_error *error = pl_read_layers(&assignments);
    plait_scope *scope = pl_scope_new(NULL, assignments, error);
    if (scope == &exhausted)
        return scope;
    if (scope->error != NULL && scope->error->code == PLAIT_ENOMEM) {
        destroy(scope);
        return pl_scope_exhausted();
    }
    const bool passing = scope->error != NULL && scope->error->code == PLAIT_ESYSTEM;
    plait_scope *latest = (plait_scope *)kept_roots;
    if (passing && latest != NULL && latest->error != NULL &&
        strcmp(latest->error->message, scope->error->message) == 0) {
        destroy(scope);
        return latest;
    }
    pl_family_key();
    kept_root *kept = (kept_root *)scope;
    kept->older = kept_roots;
    kept_roots = kept;
    if (!passing)
        atomic_store_explicit(&pl_loaded_root, scope, memory_order_release);
    return scope;
}

plait_scope *pl_scope_root(void)
{
    plait_scope *scope = atomic_load_explicit(&pl_loaded_root, memory_order_acquire);
    if (scope != NULL)
        return scope;
    pl_global_lock(PL_GLOBAL_SETTINGS);
    scope = atomic_load(&pl_loaded_root);
    if (scope == NULL)
        scope = load_root();
    pl_global_unlock(PL_GLOBAL_SETTINGS);
    return scope;
}

int plait_settings_reload(void)
{
    pl_global_lock(PL_GLOBAL_SETTINGS);
    pl_cpus_forget();
    const plait_scope *scope = load_root();
    pl_global_unlock(PL_GLOBAL_SETTINGS);
    return scope->error != NULL ? pl_fail_with(scope->error) : PLAIT_OK;
}

unsigned pl_scope_workers(const plait_scope *scope, unsigned available)
{
    return pl_workers_parse(scope->core[PL_SET_WORKERS].text, available);
}
