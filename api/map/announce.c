#include "map/announce.h"

#include "base/error.h"
#include "common/clock.h"
#include "map/plan.h"

#define SLICES_SHOWN 64U

static plait_log_level level_of(const pl_job *job)
{
    return job->backend != NULL || job->spec.label != NULL ? PLAIT_LOG_INFO : PLAIT_LOG_DEBUG;
}

static void add_name(pl_buffer *line, const pl_job *job)
{
    pl_buffer_printf(line, "%s", pl_kind_name(job->kind));
    if (job->spec.label != NULL)
        pl_buffer_printf(line, " \"%s\"", job->spec.label);
}

static void add_slices(pl_buffer *line, const pl_job *job)
{
    pl_buffer_printf(line, ", slices");
    for (unsigned i = 0; i < pl_min(job->workers, SLICES_SHOWN); i++)
        pl_buffer_printf(line, " %zu",
                         pl_items_before(job, &job->items, pl_slice_start(job, i + 1)) -
                             pl_items_before(job, &job->items, pl_slice_start(job, i)));
    if (job->workers > SLICES_SHOWN)
        pl_buffer_printf(line, " ...");
}

static void log_line(const pl_job *job, pl_buffer *line)
{
    const pl_log_subject subject = {job->spec.label,
                                    job->backend != NULL ? job->backend->plugin.name : NULL};
    if (pl_log_enabled(job->frame.scope, level_of(job)))
        pl_log_text(level_of(job), &subject, line);
    pl_buffer_free(line);
}

static void log_choice(const pl_job *job)
{
    if (!pl_log_enabled(job->frame.scope, level_of(job)))
        return;
    pl_buffer line = {0};
    add_name(&line, job);
    if (job->kind != PL_STREAM)
        pl_buffer_printf(&line, " of %zu items", job->items.count);
    const plait_value *backends = &job->frame.scope->core[PL_SET_BACKEND];
    if (job->backend == NULL)
        pl_buffer_printf(&line, " runs inline, in an item of another job");
    else
        pl_buffer_printf(&line,
                         " runs on %s, the first of \"%s\" (from %s) that meets its needs, with %u "
                         "worker%s",
                         job->backend->plugin.name, backends->text, backends->origin, job->workers,
                         job->workers == 1 ? "" : "s");
    if (job->sliced)
        add_slices(&line, job);
    if (job->backend != NULL)
        pl_plan_explain(job, &line);
    log_line(job, &line);
}

void pl_announce_begin(pl_job *job)
{
    if (!pl_anyone_listens(job))
        return;
    job->announced = true;
    pl_job_observe(job, (plait_event){.kind = PLAIT_EVENT_JOB_BEGIN, .worker = job->workers},
                   &job->items, 0, job->items.calls);
    log_choice(job);
}

void pl_announce_end(const pl_job *job, double start, int code)
{
    /* A sink or an observer may call the library, and must not change the caller's error. */
    const plait_error *error = pl_error_save();
    if (job->announced)
        pl_job_observe(
            job,
            (plait_event){
                .kind = PLAIT_EVENT_JOB_END, .code = code, .start = start, .worker = job->workers},
            &job->items, 0, job->items.calls);
    else
        log_choice(job); /* it had no items, or its backend did not start */
    pl_buffer line = {0};
    add_name(&line, job);
    pl_buffer_printf(&line, " finished in %.3f s", pl_now() - start);
    if (code != PLAIT_OK)
        pl_buffer_printf(&line, ": %s", error->message);
    log_line(job, &line);
    pl_error_restore(error);
}
