#include "job/finish.h"

#include "base/cancel.h"
#include "common/memory.h"
#include "job/fold.h"
#include "job/meter.h"
#include "job/tether.h"

#include <stdlib.h>

/* More than a cache is likely to keep. */
#define VAST_OUT ((size_t)32 << 20)

int pl_finish_units(const pl_job *job, pl_pen *pen, size_t index, size_t count, plait_bytes in,
                    plait_bytes results)
{
    if (count <= pen->turn->job.step)
        return pl_pen_add(pen, index, count, in, results);
    /* Each item is a unit of its own, and has a fixed size. */
    const size_t in_size = job->spec.in_size;
    const size_t size = results.size / count;
    int code = PLAIT_OK;
    for (size_t i = 0; i < count && code == PLAIT_OK; i++)
        code = pl_pen_add(
            pen, index + i, 1, (plait_bytes){(const char *)in.data + i * in_size, in_size},
            (plait_bytes){size > 0 ? (const char *)results.data + i * size : NULL, size});
    return code;
}

/* An item that sees its job cancelled may cut its work short, and still pass. */
static bool may_journal(const pl_job *job)
{
    return job->stop_mark != PLAIT_NOTE_CANCEL && !pl_cancel_triggered(job->spec.cancel);
}

void pl_finish_journal(pl_executor *executor, const pl_block *block, size_t call)
{
    pl_job *job = executor->job;
    if (!may_journal(job))
        return;
    const plait_call *made = &executor->call;
    const plait_bytes in = {job->in_place ? executor->original.data : made->in,
                            made->count * made->in_size};
    const size_t values = job->kind == PL_REDUCE ? 1 : made->count;
    const plait_bytes results =
        job->emits ? block->out_bytes[call] : (plait_bytes){made->out, values * made->out_size};
    if (pl_job_check(job,
                     pl_finish_units(job, executor->pen, made->index, made->count, in, results)))
        pl_job_check(job, pl_pen_pace(executor->pen));
}

/* This comes before the results take their places, which may be those of the input. */
static void journal_results(const pl_executor *executor, const pl_finished *calls)
{
    pl_job *job = executor->job;
    const pl_block *block = calls->block;
    plait_bytes left = calls->results;
    for (size_t call = calls->from; call < calls->to && may_journal(job); call++) {
        const size_t before = pl_items_before(job, block, call);
        const size_t count = pl_items_before(job, block, call + 1) - before;
        const plait_bytes results = {left.data,
                                     job->emits ? left.size : pl_min(left.size, job->out_step)};
        pl_job_check(job, pl_finish_units(job, executor->pen, block->index + before, count,
                                          pl_input_of(job, block, before, count), results));
        if (results.size > 0)
            left = (plait_bytes){(const char *)left.data + results.size, left.size - results.size};
    }
}

/* Returns the call's error if it cannot. */
static const plait_error *place_emitted(const pl_job *job, const pl_finished *call)
{
    const plait_bytes result = call->results;
    char *copy = malloc(result.size + 1);
    if (copy == NULL) {
        const plait_error like = {.code = PLAIT_ENOMEM, .index = call->block->index + call->from};
        return pl_job_error(job, &like, 1, (plait_bytes){0},
                            "failed: no memory for its result of %zu bytes", result.size);
    }
    memcpy(copy, result.data, result.size);
    copy[result.size] = '\0';
    call->block->out_bytes[call->from] = (plait_bytes){copy, result.size};
    return NULL;
}

static void place_fixed(const pl_executor *executor, const pl_finished *calls)
{
    const pl_job *job = executor->job;
    const pl_block *block = calls->block;
    const char *results = calls->results.data;
    for (size_t call = calls->from;
         executor->fold != NULL && call < calls->to && !pl_job_inherited(job);) {
        void *values = pl_fold_slot(executor->fold, call);
        const size_t count = pl_min(calls->to, pl_fold_end(executor->fold)) - call;
        memcpy(values, results, count * job->out_step);
        results += count * job->out_step;
        pl_fold_advance(executor->fold, call += count);
    }
    if (block->out != NULL) {
        char *place = block->out + pl_out_before(job, block, calls->from);
        if (block == &job->items)
            pl_pages_fill(place, results, calls->results.size,
                          block->count * job->spec.out_size >= VAST_OUT);
        else
            memcpy(place, results, calls->results.size);
    }
}

/* Puts the outcome of calls that were not made here in its place, and returns their error. */
static const plait_error *bring(const pl_executor *executor, const pl_finished *calls)
{
    if (calls->error != NULL) {
        if (executor->fold != NULL) {
            pl_fold_slot(executor->fold, calls->from);
            pl_fold_push(executor->fold, calls->from, false);
        }
        return calls->error;
    }
    if (executor->pen != NULL && calls->made == PL_MADE_ELSEWHERE)
        journal_results(executor, calls);
    if (calls->results.size > 0 && executor->job->emits)
        return place_emitted(executor->job, calls);
    if (calls->results.size > 0)
        place_fixed(executor, calls);
    return NULL;
}

void pl_finish(pl_executor *executor, const pl_finished *calls)
{
    pl_job *job = executor->job;
    const pl_block *block = calls->block;
    const plait_error *error = calls->made == PL_MADE_HERE ? calls->error : bring(executor, calls);
    const size_t first = pl_items_before(job, block, calls->from);
    const size_t end = pl_items_before(job, block, calls->to);
    const int code = error != NULL ? error->code : PLAIT_OK;
    int *const status = block->status;
    for (size_t i = first; status != NULL && i < end; i++)
        status[i] = code;
    if (error != NULL)
        pl_job_failed(job, block, calls->from, error);
    if (job->meter != NULL)
        pl_meter_add(job->meter, executor->call.worker, end - first,
                     calls->made == PL_MADE_EARLIER);
}

void pl_finish_observe(const pl_executor *executor, const pl_finished *chunk, double start)
{
    const plait_event event = {
        .kind = PLAIT_EVENT_CHUNK, .start = start, .worker = executor->call.worker};
    if (chunk->to > chunk->from && chunk->made != PL_MADE_EARLIER)
        pl_job_observe(executor->job, event, chunk->block, chunk->from, chunk->to);
}
