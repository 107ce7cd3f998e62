/* Tells the log and the observers that a job begins and ends. */
#ifndef PL_ANNOUNCE_H
#define PL_ANNOUNCE_H

#include "job/job.h"
#include "settings/log.h"

static inline bool pl_anyone_listens(const pl_job *job)
{
    return job->observers != NULL || pl_log_enabled(job->frame.scope, PLAIT_LOG_INFO);
}

void pl_announce_begin(pl_job *job);
void pl_announce_end(const pl_job *job, double start, int code);

#endif
