/* Crews that wait between jobs. */
#ifndef FORK_WARM_H
#define FORK_WARM_H

#include "crew.h"

/* An idle crew that suits the job, or else a new one. */
int warm_take(crew **team, const crew_terms *terms, uint64_t epoch);
/* Gives back a crew that has no busy worker. */
void warm_park(crew *team);

#endif
