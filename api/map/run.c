/* A job from the caller's struct to its result. */
#include "map/run.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/float.h"
#include "deal/dealer.h"
#include "deal/resume.h"
#include "job/fold.h"
#include "job/meter.h"
#include "job/tether.h"
#include "lock/jobs.h"
#include "map/announce.h"
#include "map/plan.h"
#include "team/team.h"

#include <string.h>

static void clear_results(const pl_job *job)
{
    const pl_block *items = &job->items;
    for (size_t i = 0; items->status != NULL && i < items->count; i++)
        items->status[i] = PLAIT_ESKIPPED;
    if (items->out_bytes != NULL)
        memset(items->out_bytes, 0, items->count * sizeof *items->out_bytes);
}

static bool calls_back(const pl_job *job)
{
    return job->spec.on_progress != NULL || job->spec.on_error != NULL;
}

typedef struct dealing {
    const pl_carrier *carrier;
    unsigned most;
} dealing;

static void deal(pl_job *job, void *argument)
{
    const dealing *how = argument;
    pl_deal(job, how->carrier, how->most, pl_announce_begin);
}

static void watch(pl_job *job, void *unused)
{
    (void)unused;
    pl_team_watch(job);
}

/* NULL for a job that needs no dealer. */
static const pl_carrier *carrier_of(const pl_job *job)
{
    const plait_plugin *backend = job->backend != NULL ? &job->backend->plugin : NULL;
    const bool alone = backend == NULL || (backend->capabilities & PLAIT_CAP_CALLER_ONLY) != 0;
    if (backend != NULL && backend->team == NULL)
        return &pl_carrier_transport;
    if (job->kind == PL_STREAM || (alone && calls_back(job)))
        return alone ? &pl_carrier_inline : &pl_carrier_team;
    if (job->journal != NULL)
        return job->workers == 1 && !calls_back(job) ? &pl_carrier_inline : &pl_carrier_team;
    return NULL;
}

/* False in a forked child that cannot go on with the job. */
static bool run_items(pl_job *job, unsigned most)
{
    dealing how = {carrier_of(job), most};
    if (how.carrier == &pl_carrier_inline && job->journal == NULL) {
        deal(job, &how);
        return true;
    }
    if (how.carrier != NULL)
        return pl_tether_run(job, deal, &how);
    if (pl_anyone_listens(job))
        pl_announce_begin(job);
    if (job->meter != NULL)
        pl_meter_set_workers(job->meter, job->workers);
    job->starter = calls_back(job) ? NULL : &pl_self;
    if (calls_back(job))
        return pl_tether_run(job, watch, NULL);
    pl_team_run(job);
    return true;
}

static void end_reduction(pl_job *job)
{
    if (job->lowest == NULL && !pl_job_stopped(job)) {
        pl_executor executor;
        pl_executor_enter(&executor, job, NULL, 0);
        if (executor.fold != NULL)
            pl_fold_finish(executor.fold);
        pl_executor_leave(&executor);
    }
    pl_partials_close(job);
}

static void run_planned(pl_job *job, unsigned most)
{
    const bool has_items = job->kind == PL_STREAM || job->items.count > 0;
    if (pl_meter_wanted(job) && !pl_meter_open(job, most))
        return;
    if (has_items && (job->spec.cancel == NULL || !pl_job_stopped(job)) &&
        (job->kind != PL_REDUCE || pl_partials_open(job)) &&
        (!pl_resume_wanted(job) || pl_resume_open(job, most)) && !run_items(job, most))
        return;
    if (job->journal != NULL)
        pl_resume_close(job);
    if (job->spec.on_error != NULL)
        pl_job_report(job);
    if (job->meter != NULL)
        pl_meter_close(job);
    if (job->partials != NULL)
        end_reduction(job);
}

static inline void pop_if(const bool *pushed)
{
    if (*pushed)
        plait_pop();
}

typedef struct planned {
    pl_job *job;
    unsigned most;
} planned;

static void run_on_this_stack(void *argument)
{
    const planned *ours = argument;
    run_planned(ours->job, ours->most);
}

/* The caller chose its own stack, so only a setting that someone made overrides it. */
static void run_with_stack(pl_job *job, unsigned most)
{
    const bool runs_items =
        job->kind == PL_REDUCE || job->backend == NULL || job->backend->plugin.team != NULL;
    if (!job->own_stack_size || !runs_items)
        run_planned(job, most);
    else if (!pl_with_stack(job->frame.scope, run_on_this_stack, &(planned){job, most}))
        pl_job_check(job, pl_fail(PLAIT_ENOMEM, "no memory for a stack of `stack_size`"));
}

int pl_run(pl_kind kind, const plait_job *spec, size_t size)
{
    static _Atomic uint64_t jobs_heard;
    pl_job job;
    int code = pl_job_init(&job, kind, spec, size);
    if (code != PLAIT_OK)
        return code;
    clear_results(&job);
    job.frame = (pl_frame){.parent = pl_self.context.frame,
                           .scope = pl_scope_current(),
                           .lineage = pl_self.context.lineage};
    /* An error in the job's sections is its scope's, which planning reports. */
    __attribute__((cleanup(pop_if))) const bool steered = job.frame.scope->has_sections;
    if (steered) {
        (void)pl_scope_push_job(job.spec.label);
        job.frame.scope = pl_scope_current();
    }
    job.float_mode = pl_float_mode();
    unsigned most = 1;
    code = pl_plan_job(&job, &most);
    struct pl_callers *held = NULL;
    if (code == PLAIT_OK && pl_self.context.held != NULL)
        code = pl_locks_snapshot(&held);
    if (code != PLAIT_OK)
        return code;
    job.frame.held = held;

    const bool heard = pl_anyone_listens(&job);
    const double start = heard ? pl_now() : 0;
    job.number = heard ? ++jobs_heard : 0;
    /* Workers use this thread's stack, so pthread_cancel must wait until they are done. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* A callback on this thread may pop the scope that the job runs in. */
    plait_scope *kept =
        kind == PL_STREAM || calls_back(&job) ? pl_scope_keep(job.frame.scope) : NULL;
    run_with_stack(&job, most);
    /* Other threads may have used the outermost job's budget, which a kept map must then renew. */
    pl_mark_dirty();
    if (held != NULL)
        pl_locks_import_free(held);
    code = pl_job_conclude(&job);
    if (heard)
        pl_announce_end(&job, start, code);
    if (kept != NULL)
        plait_scope_free(kept);
    pthread_setcancelstate(cancel_state, NULL);
    return code;
}

int plait_reduce_sized(const plait_job *job, size_t size)
{
    return pl_run(PL_REDUCE, job, size);
}

int plait_stream_sized(const plait_job *job, size_t size)
{
    return pl_run(PL_STREAM, job, size);
}
