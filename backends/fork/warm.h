/* Worker sets that wait between jobs. */
#ifndef FORK_WARM_H
#define FORK_WARM_H

#include "worker_set.h"

/* An idle worker set that suits the job, or else a new one. */
int warm_take(worker_set **set, const worker_settings *settings, uint64_t epoch);
/* Gives back a worker set that has no busy worker. */
void warm_park(worker_set *set);

#endif
