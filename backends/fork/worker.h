/* The life of a worker process. */
#ifndef FORK_WORKER_H
#define FORK_WORKER_H

#include "channel.h"
#include "fork.h"

#include <sys/types.h>

typedef struct worker_plan {
    pid_t parent;
    int bell;
    plait_session *inherited; /* NULL for a warm worker, which is sent its jobs */
    size_t max_items;         /* 0 for no limit */
    size_t max_memory;
} worker_plan;

/* In a new child, with signals blocked. */
_Noreturn void worker_main(const worker_plan *plan, channel *shared);

#endif
