/* Keeps a job's failures, and works out how the job did. */
#include "job/job.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "job/tether.h"

#include <limits.h>
#include <stdlib.h>

#define MOST_REPORTS 4096U

typedef struct pl_report {
    struct pl_report *next;
    const plait_error *error;
    size_t count;
} pl_report;

void pl_stop_mark_raise(_Atomic uint64_t *stop_mark, uint64_t to)
{
    uint64_t seen = atomic_load(stop_mark);
    while (seen < to && !atomic_compare_exchange_weak(stop_mark, &seen, to))
        continue;
}

static void queue_report(pl_job *job, const plait_error *error, size_t count)
{
    pl_report *report = malloc(sizeof *report);
    if (report == NULL) {
        pl_job_check(job, pl_fail_memory());
        return;
    }
    *report = (pl_report){.error = plait_error_keep(error), .count = count};
    pl_spin_lock(&job->lock);
    report->next = job->reports;
    job->reports = report;
    const bool first = atomic_fetch_add(&job->report_count, 1) == 0;
    pl_spin_unlock(&job->lock);
    if (first) {
        atomic_fetch_add(&job->news, 1);
        pl_futex_wake(&job->news, 1);
    }
}

void pl_job_failed(pl_job *job, const pl_block *block, size_t call, const plait_error *error)
{
    const size_t before = pl_items_before(job, block, call);
    const size_t count = pl_items_before(job, block, call + 1) - before;
    atomic_fetch_add(&job->failed, count);
    if (block->errors != NULL)
        block->errors[call] = plait_error_keep(error);
    /* Record the failure first, so that later items are stopped before on_error hears of it. */
    pl_job_blame(job, plait_error_keep(error));
    if (job->spec.on_error != NULL)
        queue_report(job, error, count);
    plait_error_free(error);
}

void pl_job_blame(pl_job *job, const plait_error *error)
{
    /* There was no memory even to say which item failed. */
    if (error->index == PLAIT_NO_INDEX) {
        pl_job_break(job, error);
        return;
    }
    if (!job->spec.keep_going)
        pl_stop_mark_raise(&job->stop_mark, ~(uint64_t)(error->index + 1));
    pl_spin_lock(&job->lock);
    if (job->lowest == NULL || error->index < job->lowest->index) {
        const plait_error *higher = job->lowest;
        job->lowest = error;
        error = higher;
    }
    pl_spin_unlock(&job->lock);
    plait_error_free(error);
}

void pl_job_break(pl_job *job, const plait_error *error)
{
    pl_spin_lock(&job->lock);
    pl_error_keep_first(&job->broken, error);
    pl_spin_unlock(&job->lock);
    atomic_store(&job->stop_mark, PLAIT_NOTE_CANCEL);
}

bool pl_job_check(pl_job *job, int code)
{
    if (code == PLAIT_OK)
        return true;
    if (plait_last_error()->code != code)
        pl_fail(PLAIT_EBACKEND, "backend \"%s\" failed with code %d, and gave no reason",
                job->backend != NULL ? job->backend->plugin.name : "", code);
    pl_job_break(job, plait_error_keep(plait_last_error()));
    return false;
}

bool pl_job_stopped(pl_job *job)
{
    if (atomic_load_explicit(&job->stop_mark, memory_order_relaxed) == PLAIT_NOTE_CANCEL)
        return true;
    if (!pl_cancel_triggered(job->spec.cancel))
        return false;
    atomic_store(&job->stop_mark, PLAIT_NOTE_CANCEL);
    return true;
}

const plait_error *pl_job_error(const pl_job *job, const plait_error *like, size_t count,
                                plait_bytes trace, const char *format, ...)
{
    pl_buffer text = {0};
    if (count == 1)
        pl_buffer_printf(&text, "item %zu ", like->index);
    else
        pl_buffer_printf(&text, "items %zu to %zu ", like->index, like->index + count - 1);
    if (job->spec.label != NULL)
        pl_buffer_printf(&text, "of \"%s\" ", job->spec.label);
    va_list arguments;
    va_start(arguments, format);
    pl_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const plait_error *error =
        pl_error_new(like, trace, "%s", text.failed ? "no memory for the message" : text.data);
    pl_buffer_free(&text);
    return error;
}

static void report_call(const pl_job *job, const pl_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        const plait_error *error =
            i == 0 ? plait_error_keep(report->error) : pl_error_for_item(report->error, i);
        job->spec.on_error(error, job->spec.context);
        plait_error_free(error);
        pl_job_leave_if_inherited(job);
    }
}

void pl_job_report(pl_job *job)
{
    if (atomic_load(&job->report_count) == 0)
        return;
    pl_spin_lock(&job->lock);
    pl_report *newest = job->reports;
    job->reports = NULL;
    const uint32_t count = atomic_exchange(&job->report_count, 0);
    pl_spin_unlock(&job->lock);
    if (count >= MOST_REPORTS)
        pl_futex_wake(&job->report_count, INT_MAX);

    pl_report *oldest = NULL;
    for (pl_report *next; newest != NULL; newest = next) {
        next = newest->next;
        newest->next = oldest;
        oldest = newest;
    }
    for (pl_report *next; oldest != NULL; oldest = next) {
        next = oldest->next;
        report_call(job, oldest);
        plait_error_free(oldest->error);
        free(oldest);
    }
}

void pl_job_await_reports(pl_job *job)
{
    for (uint32_t count;
         (count = atomic_load(&job->report_count)) >= MOST_REPORTS && !pl_job_inherited(job);)
        pl_futex_wait(&job->report_count, count, PLAIT_FOREVER);
}

int pl_job_conclude(pl_job *job)
{
    /* Items that poll the token may have cut their work short, or failed for that reason. */
    if (job->broken == NULL && pl_cancel_triggered(job->spec.cancel)) {
        plait_error_free(job->lowest);
        const char *kind = job->kind == PL_REDUCE ? "reduction" : pl_kind_name(job->kind);
        return job->spec.label != NULL
                   ? pl_fail(PLAIT_ECANCELLED, "the %s \"%s\" was cancelled", kind, job->spec.label)
                   : pl_fail(PLAIT_ECANCELLED, "the %s was cancelled", kind);
    }
    if (job->broken != NULL) {
        plait_error_free(job->lowest);
        return pl_fail_taking(job->broken);
    }
    if (job->lowest != NULL)
        return pl_fail_taking(job->lowest);
    if (pl_self.error != NULL)
        pl_error_clear();
    return PLAIT_OK;
}

void pl_job_observe(const pl_job *job, plait_event event, const pl_block *block, size_t from,
                    size_t to)
{
    if (job->observers == NULL)
        return;
    const size_t before = pl_items_before(job, block, from);
    event.job = job->number;
    event.backend = job->backend != NULL ? job->backend->plugin.name : "inline";
    event.label = job->spec.label;
    event.index = block->index + before;
    event.count = pl_items_before(job, block, to) - before;
    if (event.end == 0)
        event.end = pl_now();
    if (event.start == 0)
        event.start = event.end;
    pl_observe(job->observers, &event);
}
