#include "lock/choose.h"

#include "base/error.h"
#include "lock/callers.h"
#include "lock/jobs.h"
#include "lock/name.h"

#include <string.h>

/* What a scope's own settings make of `lock.workers`. */
typedef struct choice {
    const char *name;
    const char *origin;
    _Atomic plait_reach unprepared; /* the first reach that is, or 0 */
} choice;

static bool is_auto(const plait_scope *scope)
{
    return strcmp(scope->core[PL_SET_LOCK_WORKERS].text, "auto") == 0;
}

/* Its workers are programs that it starts itself, so they share no memory with the caller. */
static bool starts_programs(const plait_plugin *plugin)
{
    return plugin->transport != NULL && plugin->transport->serve != NULL &&
           plugin->launcher == NULL && !(plugin->capabilities & PLAIT_CAP_INHERIT);
}

/* The backend that has the locks, or else the setting that names it. */
typedef struct widest {
    const char *name;
    pl_core_setting setting;
} widest;

static int widen(const plait_scope *scope, void *context)
{
    widest *self = context;
    pl_plugin_list list;
    const int code = pl_plugin_load_list(scope, PL_SET_BACKEND, &list);
    /* Another job's backend that does not load is an error for that job alone. */
    if (code != PLAIT_OK)
        return code == PLAIT_ENOMEM ? code : PLAIT_OK;
    for (size_t i = 0; i < list.count && self->name == NULL; i++) {
        const plait_plugin *plugin = &list.plugins[i]->plugin;
        if (self->setting == PL_SET_LOCK_LOCAL && starts_programs(plugin))
            self->setting = PL_SET_LOCK_HOST;
        if (!(plugin->capabilities & PLAIT_CAP_REMOTE))
            continue;
        self->name = plugin->lock != NULL ? plugin->name : NULL;
        self->setting = self->name != NULL ? PL_SET_BACKEND : PL_SET_LOCK_CLUSTER;
    }
    return PLAIT_OK;
}

/* Jobs that sections send to different backends must still exclude each other. */
static int work_out(plait_scope *scope, void *zeroed)
{
    choice *made = zeroed;
    widest found = {.setting = is_auto(scope) ? PL_SET_LOCK_LOCAL : PL_SET_LOCK_WORKERS};
    if (is_auto(scope)) {
        pl_plugin_list own;
        int code = pl_plugin_load_list(scope, PL_SET_BACKEND, &own);
        if (code == PLAIT_OK)
            code = pl_scope_each_rival(scope, PL_SET_BACKEND, widen, &found);
        if (code != PLAIT_OK)
            return code;
    }
    made->name = found.name != NULL ? found.name : scope->core[found.setting].text;
    made->origin = scope->core[found.setting].origin;
    return PLAIT_OK;
}

/* NULL, with the thread's error set, on failure. */
static choice *choice_of(plait_scope *scope)
{
    static pl_cache cache;
    return pl_scope_cached(scope, &cache, sizeof(choice), work_out);
}

static int own_choice(plait_scope *scope, const char **name, const char **origin)
{
    const choice *own = choice_of(scope);
    if (own == NULL)
        return plait_last_error()->code;
    *name = own->name;
    *origin = own->origin;
    return PLAIT_OK;
}

/* The workers' backend for items of this job is that of the outermost caller. */
static int inherited_choice(const pl_frame *frame, const char **name, const char **origin)
{
    *name = pl_callers_choice(frame);
    *origin = "the job's caller";
    if (*name != NULL)
        return PLAIT_OK;
    while (frame->parent != NULL)
        frame = frame->parent;
    return own_choice(frame->scope != NULL ? frame->scope : pl_scope_root(), name, origin);
}

static int name_for(plait_scope *scope, plait_reach reach, const char **name, const char **origin)
{
    if (reach == PLAIT_REACH_WORKERS) {
        const pl_frame *frame = pl_self.context.frame;
        return frame != NULL && is_auto(scope) ? inherited_choice(frame, name, origin)
                                               : own_choice(scope, name, origin);
    }
    const plait_value *value =
        &scope->core[reach == PLAIT_REACH_HOST ? PL_SET_LOCK_HOST : PL_SET_LOCK_CLUSTER];
    *name = value->text;
    *origin = value->origin;
    return PLAIT_OK;
}

int pl_lock_choose(plait_scope *scope, plait_reach reach, const pl_plugin **plugin)
{
    static const plait_lock_extent needed[] = {[PLAIT_REACH_WORKERS] = PLAIT_LOCK_THREADS,
                                               [PLAIT_REACH_HOST] = PLAIT_LOCK_HOST,
                                               [PLAIT_REACH_CLUSTER] = PLAIT_LOCK_CLUSTER};
    const char *name = NULL;
    const char *origin = NULL;
    int code = name_for(scope, reach, &name, &origin);
    if (code == PLAIT_OK)
        code = pl_plugin_load(scope, name, origin, plugin);
    if (code != PLAIT_OK)
        return code;
    if ((*plugin)->plugin.lock == NULL)
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "backend \"%s\" (from %s) has no locks; set lock.%s to one that has", name,
                       origin, pl_reach_name(reach));
    if ((*plugin)->lock.extent < needed[reach])
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "the locks of backend \"%s\" (from %s) do not reach the whole %s; set "
                       "lock.%s to a backend whose locks do",
                       name, origin, pl_reach_name(reach), pl_reach_name(reach));
    return PLAIT_OK;
}

void pl_locks_export(const pl_frame *frame, pl_buffer *out)
{
    const char *name = NULL;
    const char *origin = NULL;
    if (frame != NULL && inherited_choice(frame, &name, &origin) != PLAIT_OK)
        out->failed = true;
    pl_callers_export(frame, name != NULL ? name : "", out);
}

int pl_locks_prepare(plait_scope *scope, plait_reach furthest)
{
    choice *own = choice_of(scope);
    if (own == NULL)
        return plait_last_error()->code;
    if (atomic_load(&own->unprepared) > furthest)
        return PLAIT_OK;

    pl_plugin_list list;
    const int code = pl_plugin_load_list(scope, PL_SET_BACKEND, &list);
    if (code != PLAIT_OK)
        return code;
    for (size_t i = 0; i < list.count; i++)
        pl_callers_mark(list.plugins[i]);
    /* dlopen is not safe in a forked child. A lock backend that does not load is an error only for
     * an item that asks for it. */
    for (plait_reach reach = PLAIT_REACH_WORKERS; reach <= PLAIT_REACH_CLUSTER && reach <= furthest;
         reach++) {
        const pl_plugin *plugin = NULL;
        const int loaded = pl_lock_choose(scope, reach, &plugin);
        if (loaded == PLAIT_ENOMEM)
            return loaded;
        if (loaded == PLAIT_OK)
            pl_callers_mark(plugin);
    }
    atomic_store(&own->unprepared, furthest + 1);
    return PLAIT_OK;
}
