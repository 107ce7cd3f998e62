/* A job's threads, processes and journal belong to the process that began it. A child that was
 * forked in one of its callbacks shares their descriptors, so it may neither use nor close them.
 * There the job stops at the fork, and is left by a jump that frees nothing. */
#ifndef PL_TETHER_H
#define PL_TETHER_H

#include "job/job.h"

/* Runs `body`, which makes the job's callbacks on this thread. False in such a child, where the job
 * is broken, and nothing more that it has opened may be touched. */
bool pl_tether_run(pl_job *job, void (*body)(pl_job *job, void *argument), void *argument);

/* On any thread: whether this is a child that was forked during that `body`. */
bool pl_job_inherited(const pl_job *job);
/* Follows a callback on the calling thread, outside any executor. If the job is inherited, this
 * returns from pl_tether_run. */
void pl_job_leave_if_inherited(const pl_job *job);

#endif
