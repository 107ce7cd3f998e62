/* Futures of maps, reductions, streams and single calls. */
#include "async/queue.h"
#include "async/work.h"
#include "base/error.h"
#include "map/plan.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef int operation(const plait_job *job);

typedef struct job_work {
    plait_future future;
    plait_job job;
    operation *operate;
    alignas(max_align_t) char copies[];
} job_work;

static pl_outcome outcome_of(int code)
{
    return (pl_outcome){.error = code == PLAIT_OK ? NULL : plait_error_keep(plait_last_error())};
}

static pl_outcome run_job(plait_future *future)
{
    const job_work *work = (job_work *)future;
    return outcome_of(work->operate(&work->job));
}

static pl_outcome run_call(plait_future *future)
{
    plait_job job = ((job_work *)future)->job;
    pl_outcome result = {.emitted = job.out_size == 0};
    job.count = 1;
    if (result.emitted)
        job.out_bytes = &result.value;
    else if ((job.out = calloc(1, job.out_size)) == NULL)
        return outcome_of(pl_fail_memory());
    else
        result.value = (plait_bytes){job.out, job.out_size};
    const int code = plait_map(&job);
    if (code == PLAIT_OK)
        return result;
    pl_outcome_free(&result);
    return outcome_of(code);
}

/* The room that a copy takes, so that the next is aligned. `size` is at most SIZE_MAX / 4. */
static size_t padded(size_t size)
{
    return (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

static const void *copy(char **at, const void *bytes, size_t size)
{
    const void *made = memcpy(*at, bytes, size);
    *at += padded(size);
    return made;
}

static job_work *new_work(const plait_job *job, bool is_call)
{
    const size_t in = is_call && job->in != NULL ? job->in_size : 0;
    const size_t arg = is_call && job->arg != NULL ? job->arg_size : 0;
    const size_t label = job->label != NULL ? strlen(job->label) + 1 : 0;
    if (in > SIZE_MAX / 4 || arg > SIZE_MAX / 4)
        return NULL;
    job_work *work = pl_future_new(sizeof *work + padded(in) + padded(arg) + padded(label));
    if (work == NULL)
        return NULL;
    char *at = work->copies;
    work->job = *job;
    if (is_call)
        work->job.in = in > 0 ? copy(&at, job->in, in) : NULL;
    if (arg > 0)
        work->job.arg = copy(&at, job->arg, arg);
    if (label > 0)
        work->job.label = copy(&at, job->label, label);
    work->future.cancel.parent = job->cancel;
    work->job.cancel = &work->future.cancel;
    return work;
}

/* How many submitted calls run at a time. */
static int width_of_calls(plait_scope *scope, unsigned *width)
{
    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    const unsigned first = plan->backends.plugins[0]->plugin.capabilities;
    /* A cluster's size is not known here, and a call that waits for it costs only a thread. */
    if ((first & PLAIT_CAP_REMOTE) != 0)
        *width = pl_scope_workers(scope, (unsigned)scope->core[PL_SET_BACKGROUND_JOBS].integer);
    else
        *width = (first & PLAIT_CAP_CALLER_ONLY) != 0 ? 1 : plan->workers;
    return PLAIT_OK;
}

static int queue_work(plait_future *work, bool is_call)
{
    int code = pl_work_prepare(work, is_call ? run_call : run_job);
    if (code != PLAIT_OK)
        return code;
    unsigned width = (unsigned)work->scope->core[PL_SET_BACKGROUND_JOBS].integer;
    if (is_call && (code = width_of_calls(work->scope, &width)) != PLAIT_OK)
        return code;
    pl_async_lock();
    code = pl_queue_join(work, is_call ? PL_CALLS : PL_JOBS, width);
    if (code == PLAIT_OK)
        pl_queue_add(work);
    pl_dispatch_and_unlock();
    return code;
}

/* Without `operate`, the job is a single call. */
static int start(plait_future **future, const plait_job *given, size_t size, operation *operate)
{
    if (future != NULL)
        *future = NULL;
    if (future == NULL || given == NULL)
        return pl_fail(PLAIT_EINVAL, "starting a job needs the job, and a place for its future");
    plait_job job;
    int code = pl_job_copy(&job, given, size);
    if (code != PLAIT_OK)
        return code;
    const bool is_call = operate == NULL;
    if (job.fn == NULL)
        return pl_fail(PLAIT_EINVAL, "the job has no fn");
    if (is_call && (job.count != 0 || job.out != NULL || job.in_bytes != NULL ||
                    job.out_bytes != NULL || job.status != NULL))
        return pl_fail(PLAIT_EINVAL, "plait_submit makes one call and keeps its result in the "
                                     "future; leave count, out, in_bytes, out_bytes and status 0");
    job_work *work = new_work(&job, is_call);
    if (work == NULL)
        return pl_fail_memory();
    work->operate = operate;
    code = queue_work(&work->future, is_call);
    if (code == PLAIT_OK)
        *future = &work->future;
    else
        plait_future_free(&work->future);
    return code;
}

int plait_map_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_map);
}

int plait_reduce_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_reduce);
}

int plait_stream_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_stream);
}

int plait_submit_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, NULL);
}
