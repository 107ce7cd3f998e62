/* The one place where a finished call is recorded, in the caller's process, wherever it ran:
 * its result, `status`, the job's error, progress, the journal and observers. */
#ifndef PL_FINISH_H
#define PL_FINISH_H

#include "job/executor.h"
#include "journal/recall.h"

typedef enum pl_made {
    PL_MADE_HERE,      /* by this executor, which has put the results in their places */
    PL_MADE_ELSEWHERE, /* by a worker process */
    PL_MADE_EARLIER    /* by an earlier run: they come from the journal */
} pl_made;

/* The calls of a block from `from` to `to`, which passed; or one call, which failed. */
typedef struct pl_finished {
    const pl_block *block;
    size_t from;
    size_t to;
    pl_made made;
    const plait_error *error; /* taken over */
    plait_bytes results;      /* those of fixed size, side by side; or what one call emitted */
} pl_finished;

/* What a job that has a journal keeps of it. */
typedef struct pl_job_journal {
    pl_pen deliveries; /* this and the next three are the calling thread's */
    pl_recall *recall;
    size_t looked; /* the items below this index have been looked for */
    size_t recalled;
    pl_turn turn;
    unsigned pen_count;
    pl_pen pens[]; /* one for each worker */
} pl_job_journal;

/* The executor is in the job, and its worker gets the credit. A call made here that passes, in a
 * job with no `status` and no meter, leaves nothing to do. */
void pl_finish(pl_executor *executor, const pl_finished *calls);

/* Tells observers of a chunk's calls, which began at `start`, if they ran. */
void pl_finish_observe(const pl_executor *executor, const pl_finished *chunk, double start);

/* pl_executor_enter and pl_executor_leave for the calls of one chunk, in a job that may have a
 * journal. After the second, they are in its file. */
static inline void pl_finish_enter(pl_executor *executor, pl_job *job, pl_cursor *cursor,
                                   unsigned worker)
{
    pl_executor_enter(executor, job, cursor, worker);
    if (job->journal != NULL) {
        executor->pen = &job->journal->pens[worker];
        executor->plain = false;
    }
}

static inline void pl_finish_leave(pl_executor *executor, const pl_finished *chunk, double start)
{
    if (executor->pen != NULL)
        pl_job_check(executor->job, pl_pen_flush(executor->pen));
    pl_executor_leave(executor);
    pl_finish_observe(executor, chunk, start);
}

/* For an executor that has a pen: its call has passed, and its value is still at hand. */
void pl_finish_journal(pl_executor *executor, const pl_block *block, size_t call);

/* The input of `count` items of a block, after `before` others. */
static inline plait_bytes pl_input_of(const pl_job *job, const pl_block *block, size_t before,
                                      size_t count)
{
    const size_t size = job->spec.in_size;
    if (block->in_bytes != NULL)
        return block->in_bytes[before];
    return (plait_bytes){block->in != NULL ? block->in + before * size : NULL, count * size};
}

/* Adds the units of one call to a pen, with their results unless `results` is empty. */
int pl_finish_units(const pl_job *job, pl_pen *pen, size_t index, size_t count, plait_bytes in,
                    plait_bytes results);

#endif
