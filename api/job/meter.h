/* Counts finished items, for on_progress and the bar. Workers write nothing for each item: the
 * reader looks at their cursors. */
#ifndef PL_METER_H
#define PL_METER_H

#include "job/executor.h"

typedef struct pl_meter pl_meter;

/* A quick test that spares most jobs pl_meter_open. */
static inline bool pl_meter_wanted(const pl_job *job)
{
    return job->spec.on_progress != NULL || job->spec.label != NULL ||
           job->frame.scope->core[PL_SET_PROGRESS].integer == PL_PROGRESS_ON;
}

/* Sets `job->meter` if anything shows progress. `most` bounds the job's workers. */
bool pl_meter_open(pl_job *job, unsigned most);
/* Shows the final counts. */
void pl_meter_close(pl_job *job);

/* The worker makes calls from `at`, until the next pl_meter_add says how many items that was.
 * Recalled items came from the journal. */
void pl_meter_follow(pl_meter *meter, unsigned worker, pl_cursor *cursor, size_t at);
void pl_meter_add(pl_meter *meter, unsigned worker, size_t items, bool recalled);
void pl_meter_set_workers(pl_meter *meter, unsigned workers);
void pl_meter_set_total(pl_meter *meter, size_t total);

/* On the calling thread: calls on_progress if it is due. Returns the seconds until it is next. */
double pl_meter_tick(pl_meter *meter);

/* bar.c: draws on standard error. A terminal's line is redrawn; elsewhere each is a new line. */
void pl_bar_draw(const plait_progress *progress, bool terminal, bool last);
/* Between these the bar is off the screen, for other text. After a text that ends in the middle of
 * a line, it stays off until one has ended that line. */
void pl_bar_hide(void);
void pl_bar_show(bool mid_line);

#endif
