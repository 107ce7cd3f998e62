#include "map/single.h"

#include "base/cancel.h"
#include "base/error.h"
#include "deal/resume.h"
#include "job/finish.h"
#include "job/meter.h"
#include "map/announce.h"
#include "map/plan.h"
#include "map/run.h"
#include "team/budget.h"

static int number_settings(plait_scope *scope, void *number)
{
    static _Atomic uint64_t numbers;
    (void)scope;
    *(uint64_t *)number = ++numbers;
    return PLAIT_OK;
}

/* Whether all that pl_run would do with the job is to run it on this thread, whatever its call. A
 * backend that was passed over for this call might take the next. */
static bool needs_only_its_call(const pl_job *job)
{
    return job->backend == pl_plan_of(job->frame.scope)->backends.plugins[0] &&
           job->backend->plugin.team != NULL && !job->own_stack_size && !pl_anyone_listens(job) &&
           !pl_meter_wanted(job) && !pl_resume_wanted(job) && !pl_inner_wanted(job->frame.scope);
}

static plait_job spec_of(const pl_single_call *call)
{
    return (plait_job){.fn = call->fn,
                       .count = 1,
                       .in = call->in,
                       .in_size = call->in_size,
                       .out = call->out,
                       .out_size = call->out_size,
                       .out_bytes = call->out_bytes,
                       .arg = call->arg,
                       .arg_size = call->arg_size,
                       .cancel = call->cancel};
}

__attribute__((noinline)) static int take_long_path(const pl_single_call *call)
{
    const plait_job spec = spec_of(call);
    return pl_run(PL_MAP, &spec, sizeof spec);
}

/* Leaves the executor ready for a call, and the thread outside it. */
static void arm(pl_single *latest)
{
    pl_executor_enter(&latest->executor, &latest->job, &latest->cursor, 0);
    latest->executor.call.count = 1;
    pl_self.context = latest->executor.outer;
}

/* False leaves the job, and any refusal of it, to the long path. */
__attribute__((noinline)) static bool prepare(pl_single *latest, const pl_single_call *call,
                                              uint64_t settings)
{
    const plait_job spec = spec_of(call);
    pl_job *job = &latest->job;
    unsigned most = 0;
    latest->settings = 0;
    if (pl_self.context.scope->has_sections ||
        pl_job_init(job, PL_MAP, &spec, sizeof spec) != PLAIT_OK)
        return false;
    job->frame = (pl_frame){.scope = pl_self.context.scope, .lineage = pl_self.context.lineage};
    job->items = (pl_block){.count = 1, .calls = 1}; /* each call brings its own arrays */
    job->float_mode = 0;
    job->starter = &pl_self;
    if (pl_plan_job(job, &most) != PLAIT_OK || !needs_only_its_call(job) ||
        (latest->gate = pl_gate_take(NULL)) == NULL)
        return false;
    /* Even a job of one call has a budget, for the work inside it. */
    const bool ready = job->frame.workers <= 1 || pl_budget_give(latest->gate, &job->frame);
    pl_gate_give_back(latest->gate);
    arm(latest);
    latest->settings = ready ? settings : 0;
    return ready;
}

/* The call has failed or emitted, or may have left something behind. */
__attribute__((noinline)) static void end_roughly(pl_single *latest, int value, uint64_t mark,
                                                  plait_bytes *out_bytes)
{
    pl_executor *executor = &latest->executor;
    pl_tidy_context();
    if (value != 0 || executor->forced_code != PLAIT_OK) {
        const plait_error *error = pl_call_error(executor, value, mark, 1, "failed");
        pl_finish(executor, &(pl_finished){.block = &latest->job.items, .to = 1, .error = error});
        latest->settings = 0;
    } else if (out_bytes != NULL) {
        *out_bytes = pl_buffer_take(&executor->emitted);
    }
    executor->outer_float_mode = latest->job.float_mode;
    pl_executor_leave(executor);
    arm(latest);
}

int pl_map_single(pl_single *latest, const pl_single_call *call, uint32_t float_mode)
{
    static pl_cache cache;
    pl_context *context = &pl_self.context;
    const uint64_t *settings =
        pl_scope_cached(context->scope, &cache, sizeof *settings, number_settings);
    if (settings == NULL || context->frame != NULL || (call->in == NULL && call->in_size > 0) ||
        (call->arg == NULL && call->arg_size > 0) || pl_cancel_triggered(call->cancel) ||
        ((*settings != latest->settings || latest->gate != pl_own_gates) &&
         !prepare(latest, call, *settings)))
        return take_long_path(call);

    pl_job *job = &latest->job;
    job->spec.fn = call->fn;
    job->spec.cancel = call->cancel;
    job->emits = call->out_bytes != NULL;
    job->float_mode = float_mode;
    pl_executor *executor = &latest->executor;
    executor->call.in = call->in;
    executor->call.in_size = call->in_size;
    executor->call.out = call->out;
    executor->call.out_size = call->out_size;
    executor->call.arg = call->arg;
    atomic_store_explicit(&executor->dirty, 0, memory_order_relaxed);

    pl_gate *gate = pl_gate_take(NULL);
    if (job->frame.budget != NULL) {
        gate->job = NULL;
        atomic_store_explicit(&gate->state, pl_gate_generation(gate) + PL_GATE_NUMBERS,
                              memory_order_relaxed);
        pl_budget_open(gate, &job->frame, PL_MASK_ASKED);
    }
    context->frame = &job->frame;
    context->dirty = &executor->dirty;
    const uint64_t mark = pl_self.errors;
    const int value = call->fn(&executor->call);
    if (value != 0 || atomic_load_explicit(&executor->dirty, memory_order_relaxed) != 0 ||
        executor->emitted.data != NULL || executor->reason != NULL)
        end_roughly(latest, value, mark, call->out_bytes);
    context->frame = NULL;
    context->dirty = NULL;
    context->lineage = job->frame.lineage;
    pl_gate_give_back(gate);
    return latest->settings != 0 && !pl_cancel_triggered(call->cancel) ? PLAIT_OK
                                                                       : pl_job_conclude(job);
}
