#include "map/plan.h"

#include "base/error.h"
#include "deal/transport.h"
#include "job/inner.h"
#include "keeper/launch.h"
#include "keeper/stacks.h"
#include "lock/jobs.h"
#include "map/loading.h"
#include "worker/guard.h"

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
        if (plan->team == NULL && plugin->team != NULL)
            plan->team = plan->backends.plugins[i];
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

/* Whatever fails here fails again in the job, which reports it. */
void pl_plan_preload(plait_scope *scope)
{
    const plait_error *error = pl_error_save();
    const uint64_t mark = pl_error_mark();
    if (pl_plan_of(scope) != NULL)
        (void)pl_locks_prepare(scope, PLAIT_REACH_CLUSTER);
    pl_guard_prepare();
    pl_stacks_init();
    pl_inner_limit limit;
    pl_inner_limit_process(&limit, scope);
    pl_inner_end(&limit);
    pl_error_restore(error);
    pl_self.errors = mark;
}

static bool needs_isolation(const pl_job *job)
{
    return (job->spec.needs & PLAIT_NEED_ISOLATION) != 0 || job->spec.timeout > 0 ||
           pl_job_captures(job);
}

/* Why the backend cannot run the job, or NULL. */
static inline const char *shortfall(const pl_job *job, const plait_plugin *backend)
{
    const unsigned has = backend->capabilities;
    if ((job->spec.needs & PLAIT_NEED_SHARED_MEMORY) != 0 && (has & PLAIT_CAP_SHARED_MEMORY) == 0)
        return "lacks shared memory (PLAIT_NEED_SHARED_MEMORY)";
    if (pl_job_captures(job) && (has & PLAIT_CAP_OUTPUT) == 0)
        return (has & PLAIT_CAP_ISOLATION) == 0
                   ? "lacks the isolation that output=grouped and output=ordered need"
                   : "cannot carry what items print, so it needs output=direct";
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

void pl_plan_explain(const pl_job *job, pl_buffer *out)
{
    const pl_plan *plan = pl_plan_of(job->frame.scope);
    for (size_t i = 0;
         plan != NULL && i < plan->backends.count && plan->backends.plugins[i] != job->backend;
         i++) {
        const plait_plugin *backend = &plan->backends.plugins[i]->plugin;
        const char *reason = shortfall(job, backend);
        if (reason != NULL)
            pl_buffer_printf(out, "; %s %s", backend->name, reason);
    }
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

/* Whether it runs within the workers of the job that it is inside. */
static bool is_nested(const pl_frame *frame)
{
    return frame->parent != NULL && frame->parent->scope->placement == frame->scope->placement;
}

static bool shares_nested(const plait_scope *scope)
{
    return scope->core[PL_SET_NESTED].integer == PL_NESTED_SHARED;
}

static bool has_threads(const pl_plugin *backend)
{
    return backend != NULL && backend->plugin.team != NULL &&
           (backend->plugin.capabilities & PLAIT_CAP_CALLER_ONLY) == 0;
}

/* Returns whether the frame's scope asks for a larger stack than its parent's. */
static bool nest(pl_frame *frame)
{
    const pl_frame *parent = frame->parent;
    frame->budget = parent->budget;
    frame->workers = parent->budget != NULL ? parent->workers : 1;
    frame->share = parent->share;
    return frame->scope->core[PL_SET_STACK_SIZE].integer >
           parent->scope->core[PL_SET_STACK_SIZE].integer;
}

static size_t most_calls(const pl_job *job)
{
    return job->kind == PL_STREAM ? SIZE_MAX : pl_max(job->items.calls, 1);
}

static bool is_sliced(const pl_job *job)
{
    return job->kind != PL_STREAM &&
           job->frame.scope->core[PL_SET_SCHEDULE].integer == PL_SCHEDULE_STATIC;
}

static int plan_nested(pl_job *job, unsigned *most)
{
    pl_frame *frame = &job->frame;
    plait_scope *scope = frame->scope;
    job->own_stack_size = nest(frame);
    if (!shares_nested(scope))
        pl_job_widen(job);
    if (!shares_nested(scope) || frame->budget == NULL)
        return scope->error != NULL ? pl_fail_with(scope->error)
                                    : pl_observers(scope, &job->observers);
    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    job->observers = plan->observers;
    if (has_threads(plan->team)) {
        job->backend = plan->team;
        *most = job->workers = (unsigned)pl_min(frame->workers, most_calls(job));
        job->sliced = is_sliced(job);
        frame->share = job->workers > 1 ? 1 : frame->share;
    }
    return PLAIT_OK;
}

int pl_plan_halves(pl_frame *frame, plait_half_fn *fn, bool *own_stack)
{
    if (is_nested(frame)) {
        *own_stack = nest(frame);
        if (frame->scope->error != NULL)
            return pl_fail_with(frame->scope->error);
    } else {
        const pl_plan *plan = pl_plan_of(frame->scope);
        if (plan == NULL)
            return plait_last_error()->code;
        *own_stack = plan->own_stack_size;
        const bool threads = has_threads(plan->team) && !pl_is_loading((uintptr_t)fn);
        frame->workers = threads ? (uint16_t)plan->workers : 1;
        frame->share = (uint16_t)plan->workers;
        frame->own_threads = frame->parent != NULL;
    }
    frame->share = frame->workers > 1 ? 1 : frame->share;
    return PLAIT_OK;
}

unsigned plait_workers(void)
{
    const pl_frame frame = {.parent = pl_self.context.frame, .scope = pl_scope_current()};
    const pl_plan *plan = pl_plan_of(frame.scope);
    if (plan == NULL)
        return 0;
    const bool nested = is_nested(&frame);
    size_t most = 1;
    if (nested && shares_nested(frame.scope) && frame.parent->budget != NULL)
        most = frame.parent->workers;
    for (size_t i = 0; i < plan->backends.count; i++) {
        const unsigned has = plan->backends.plugins[i]->plugin.capabilities;
        if (nested)
            most = pl_max(most, (has & PLAIT_CAP_ISOLATION) != 0 ? frame.parent->share : 1);
        else if ((has & PLAIT_CAP_REMOTE) != 0)
            return 0;
        else if ((has & PLAIT_CAP_CALLER_ONLY) == 0)
            most = plan->workers;
    }
    return (unsigned)most;
}

int pl_plan_job(pl_job *job, unsigned *most)
{
    plait_scope *scope = job->frame.scope;
    const pl_frame *parent = job->frame.parent;
    *most = 1;
    const bool nested = is_nested(&job->frame);
    if (nested && !needs_isolation(job))
        return plan_nested(job, most);

    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    for (size_t i = 0; job->backend == NULL; i++) {
        if (i == plan->backends.count)
            return refuse(job, plan);
        if (shortfall(job, &plan->backends.plugins[i]->plugin) == NULL)
            job->backend = plan->backends.plugins[i];
    }
    if (has_threads(job->backend) && pl_is_loading((uintptr_t)job->spec.fn)) {
        job->backend = NULL;
        job->observers = plan->observers;
        job->own_stack_size = plan->own_stack_size;
        return PLAIT_OK;
    }
    const unsigned has = job->backend->plugin.capabilities;
    /* An item that needs processes has only its share of the workers for them. */
    const size_t allowed = nested ? pl_max(parent->share, 1) : PL_MAX_WORKERS;
    const size_t calls = pl_min(most_calls(job), allowed);
    if ((has & PLAIT_CAP_CALLER_ONLY) == 0) {
        job->workers = (unsigned)pl_min(plan->workers, calls);
        *most = (unsigned)pl_min((has & PLAIT_CAP_REMOTE) != 0 ? plan->most : plan->workers, calls);
    }
    job->observers = plan->observers;
    job->own_stack_size = plan->own_stack_size;
    job->sliced = is_sliced(job);
    job->frame.workers = has_threads(job->backend) ? (uint16_t)plan->workers : 1;
    job->frame.share = (uint16_t)(pl_min(plan->workers, allowed) / pl_max(job->workers, 1));
    /* The workers of a stream wait for its source, and those of a job that was nested on purpose
     * were asked for beside its parent's. */
    job->frame.own_threads = job->kind == PL_STREAM || parent != NULL;
    return PLAIT_OK;
}
