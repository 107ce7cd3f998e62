#include "map/plan.h"

#include "base/error.h"
#include "deal/transport.h"
#include "keeper/launch.h"

#include <string.h>

static int make_plan(plait_scope *scope, void *zeroed)
{
    if (scope->error != NULL)
        return pl_fail_with(scope->error);
    pl_plan *plan = zeroed;
    int code = pl_plugin_load_list(scope, PL_SET_BACKEND, &plan->backends);
    if (code == PLAIT_OK)
        code = pl_observers(scope, &plan->observers);
    if (code != PLAIT_OK)
        return code;
    const char *origin = scope->core[PL_SET_BACKEND].origin;
    if (plan->backends.count == 0)
        return pl_fail(PLAIT_ECONFIG, "`backend` (from %s) names no backend", origin);
    for (size_t i = 0; i < plan->backends.count; i++) {
        const plait_plugin *plugin = &plan->backends.plugins[i]->plugin;
        if (plugin->team == NULL && plugin->transport == NULL)
            return pl_fail(PLAIT_EBACKEND,
                           "backend \"%s\" (from %s) cannot run maps: it is a lock or an observer",
                           plugin->name, origin);
    }
    plan->workers = pl_scope_workers(scope, plait_cpus());
    plan->most = pl_scope_workers(scope, PL_MAX_WORKERS);
    plan->own_stack_size = strcmp(scope->core[PL_SET_STACK_SIZE].origin, "default") != 0;
    return PLAIT_OK;
}

const pl_plan *pl_plan_of(plait_scope *scope)
{
    static pl_cache cache;
    return pl_scope_cached(scope, &cache, sizeof(pl_plan), make_plan);
}

static bool needs_isolation(const pl_job *job)
{
    return (job->spec.needs & PLAIT_NEED_ISOLATION) != 0 || job->spec.timeout > 0;
}

/* Why the backend cannot run the job, or NULL. */
static inline const char *shortfall(const pl_job *job, const plait_plugin *backend)
{
    const unsigned has = backend->capabilities;
    if ((job->spec.needs & PLAIT_NEED_SHARED_MEMORY) != 0 && (has & PLAIT_CAP_SHARED_MEMORY) == 0)
        return "lacks shared memory (PLAIT_NEED_SHARED_MEMORY)";
    if (needs_isolation(job) && (has & PLAIT_CAP_ISOLATION) == 0)
        return job->spec.timeout > 0 ? "lacks the isolation that a timeout needs"
                                     : "lacks isolation (PLAIT_NEED_ISOLATION)";
    if (backend->team != NULL)
        return NULL;
    if ((has & PLAIT_CAP_INHERIT) == 0 && !pl_self_contained(job, NULL))
        return job->spec.arg != NULL && job->spec.arg_size == 0
                   ? "needs a self-contained job: give `arg` an `arg_size`"
                   : "needs a self-contained job: register its function with PLAIT_TASK";
    if (backend->launcher != NULL)
        return pl_launch_shortfall(job->spec.fn);
    /* Its workers could all end up waiting for each other. */
    if (job->frame.parent != NULL && backend->transport->is_worker != NULL &&
        backend->transport->is_worker())
        return "cannot take a job from one of its own workers";
    return NULL;
}

static int refuse(const pl_job *job, const pl_plan *plan)
{
    pl_buffer reasons = {0};
    for (size_t i = 0; i < plan->backends.count; i++) {
        const plait_plugin *backend = &plan->backends.plugins[i]->plugin;
        const char *reason = shortfall(job, backend);
        pl_buffer_printf(&reasons, "%s%s %s", i > 0 ? "; " : "", backend->name,
                         reason != NULL ? reason : "could not a moment ago");
    }
    const plait_value *setting = &job->frame.scope->core[PL_SET_BACKEND];
    const int code = reasons.failed ? pl_fail_memory()
                                    : pl_fail(PLAIT_EUNSUPPORTED,
                                              "no backend in \"%s\" (from %s) can run this job: %s",
                                              setting->text, setting->origin, reasons.data);
    pl_buffer_free(&reasons);
    return code;
}

int pl_plan_job(pl_job *job, unsigned *most)
{
    plait_scope *scope = job->frame.scope;
    const pl_frame *parent = job->frame.parent;
    *most = 1;
    if (parent != NULL && parent->scope->placement == scope->placement && !needs_isolation(job)) {
        pl_job_widen(job);
        return scope->error != NULL ? pl_fail_with(scope->error)
                                    : pl_observers(scope, &job->observers);
    }

    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    for (size_t i = 0; job->backend == NULL; i++) {
        if (i == plan->backends.count)
            return refuse(job, plan);
        if (shortfall(job, &plan->backends.plugins[i]->plugin) == NULL)
            job->backend = plan->backends.plugins[i];
    }
    const unsigned has = job->backend->plugin.capabilities;
    const size_t calls = job->kind == PL_STREAM ? SIZE_MAX : pl_max(job->items.calls, 1);
    if ((has & PLAIT_CAP_CALLER_ONLY) == 0) {
        job->workers = (unsigned)pl_min(plan->workers, calls);
        *most = (unsigned)pl_min((has & PLAIT_CAP_REMOTE) != 0 ? plan->most : plan->workers, calls);
    }
    job->observers = plan->observers;
    job->own_stack_size = plan->own_stack_size;
    job->sliced =
        job->kind != PL_STREAM && scope->core[PL_SET_SCHEDULE].integer == PL_SCHEDULE_STATIC;
    return PLAIT_OK;
}
