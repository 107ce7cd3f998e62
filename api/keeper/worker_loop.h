/* The life of a worker process that has a channel. */
#ifndef PL_WORKER_LOOP_H
#define PL_WORKER_LOOP_H

#include "keeper/channel.h"

#include <plait/plugin.h>

#include <sys/types.h>

typedef struct pl_fork_plan {
    pid_t parent;
    pid_t forker;
    int bell;
    plait_session *inherited; /* NULL for a warm worker, which is sent its jobs */
} pl_fork_plan;

/* In a new child, with signals blocked. */
_Noreturn void pl_worker_forked(const pl_fork_plan *plan, pl_channel *shared);

/* In a fresh process, which was given these descriptors. It returns only after a failure. */
int pl_worker_launched(int channel_fd, int bell);

#endif
