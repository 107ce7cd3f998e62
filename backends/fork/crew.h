/* A set of workers, and the thread that forks them. It serves one job at a time. */
#ifndef FORK_CREW_H
#define FORK_CREW_H

#include "forker.h"
#include "seat.h"
#include "worker.h"

/* What the settings ask of a crew. */
typedef struct crew_terms {
    int64_t stack_size;
    int64_t max_items;
    int64_t max_memory;
    double idle;
} crew_terms;

typedef struct crew {
    forker forker;
    worker_plan plan;
    seat *seats;
    unsigned size;
    struct pollfd *fds; /* room for one a seat, and the bell */
    double deadline;    /* while it disbands: when the workers that are left get killed */
} crew;

int crew_init(crew *team, const crew_terms *terms);
/* Makes sure of `size` seats. */
int crew_grow(crew *team, unsigned size);

/* Forks a process for each seat that has a channel and no process. A seat where that fails gets a
 * `failure`. */
int crew_fork(crew *team);

/* Kills the workers that have unanswered chunks, and waits until they are gone. */
void crew_kill_busy(crew *team);

/* Has the workers end, within `patience` seconds, and frees all but the struct. */
void crew_disband(crew *team, double patience);

#endif
