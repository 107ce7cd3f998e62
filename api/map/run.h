#ifndef PL_RUN_H
#define PL_RUN_H

#include "job/job.h"

/* Any job, from the caller's struct of `size` bytes to its result. */
int pl_run(pl_kind kind, const plait_job *spec, size_t size);

#endif
