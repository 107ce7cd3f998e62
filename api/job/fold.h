/* Reductions. Node N of level L joins the values of the 2^L calls from N * 2^L; the nodes that are
 * left at the end are joined from the right. So the tree depends on the number of calls alone.
 *
 * Each thread's fold has a row of values for each level. Siblings lie side by side there, and
 * `combine` writes straight into the row above, so nothing is copied within a run of calls. A node
 * whose sibling is in another run waits in the job's table of partial results. Meeting there moves
 * several cache lines for each level, so in a `brief` job each fold leaves such nodes in an outbox
 * instead, for one thread to gather. A failure in any of this is recorded in the job. */
#ifndef PL_FOLD_H
#define PL_FOLD_H

#include "job/executor.h"

typedef struct pl_fold pl_fold;

bool pl_partials_open(pl_job *job);
void pl_partials_close(pl_job *job);

/* The fold belongs to the job, and to this executor until it is given back. */
pl_fold *pl_fold_take(pl_executor *executor);
void pl_fold_give_back(pl_fold *fold);

/* Where the value of that call goes. Those of the calls up to pl_fold_end follow it. */
void *pl_fold_slot(pl_fold *fold, size_t call);
size_t pl_fold_end(const pl_fold *fold);
/* The values from the slot up to that of call `end` are there. */
void pl_fold_advance(pl_fold *fold, size_t end);
/* The call of the slot has finished, with its value there if it is `good`. */
void pl_fold_push(pl_fold *fold, size_t call, bool good);
/* Must follow a brief job's calls, once every other fold is given back. */
void pl_fold_gather(pl_fold *fold);
/* Once every other fold is given back: writes the job's `out`. Nothing may fail the job after. */
void pl_fold_finish(pl_fold *fold);

#endif
