/* Reductions. A node of level L joins the values of the 2^L calls from a multiple of 2^L; the nodes
 * that are left at the end are joined from the right. So the tree depends on the number of calls
 * alone. Each thread folds its run of calls on a stack, and what that leaves goes to the job's
 * table of partial results, to meet its sibling. A failure in any of this is recorded in the job.
 */
#ifndef PL_FOLD_H
#define PL_FOLD_H

#include "job/executor.h"

typedef struct pl_fold pl_fold;

bool pl_partials_open(pl_job *job);
void pl_partials_close(pl_job *job);

pl_fold *pl_fold_new(pl_executor *executor);
void pl_fold_free(pl_fold *fold);

/* Where the value of that call goes; then whether it is there. */
void *pl_fold_slot(pl_fold *fold, size_t call);
void pl_fold_push(pl_fold *fold, size_t call, bool good);
/* Once every other fold is freed: writes the job's `out`. Nothing may fail the job after this. */
void pl_fold_finish(pl_fold *fold);

#endif
