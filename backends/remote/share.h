/* How many chunks a job may have on a pool that other jobs want too.
 *
 * Workers take chunks in order of arrival, which would give a job with long chunks most of their
 * time. So each job keeps to its share of the workers. A share with a fraction is rounded up, until
 * the job has used more of the workers' time than it was due, and down until that is made good. */
#ifndef REMOTE_SHARE_H
#define REMOTE_SHARE_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. */
typedef struct remote_share {
    double workers; /* 0 while the job is alone */
    double credit;  /* seconds of workers' time that it was due and has not used */
    double since;   /* when the share was first limited */
    double at;      /* of the latest update */
    double used;    /* by then */
} remote_share;

/* `used` is the workers' time that the job has had in all. `spare` says that a worker is idle. */
void remote_share_update(remote_share *share, double workers, bool spare, double used, double now);
size_t remote_share_chunks(const remote_share *share);

#endif
