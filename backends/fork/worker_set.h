/* A set of workers, and the thread that forks them. It serves one job at a time. */
#ifndef FORK_WORKER_SET_H
#define FORK_WORKER_SET_H

#include "forker.h"
#include "worker.h"
#include "worker_slot.h"

/* What the settings ask of a worker set. */
typedef struct worker_settings {
    int64_t stack_size;
    int64_t max_items;
    int64_t max_memory;
    double idle;
} worker_settings;

typedef struct worker_set {
    forker forker;
    worker_plan plan;
    worker_slot *slots;
    unsigned size;
    struct pollfd *fds; /* room for one for each slot, and the bell */
    double deadline;    /* while it stops: when the workers that are left get killed */
} worker_set;

int worker_set_init(worker_set *set, const worker_settings *settings);
/* Makes sure of `size` slots. */
int worker_set_grow(worker_set *set, unsigned size);

/* Forks a process for each slot that has a channel and no process. A slot where that fails gets a
 * `failure`. */
int worker_set_fork(worker_set *set);

/* Kills the workers that have unanswered chunks, and waits until they are gone. */
void worker_set_kill_busy(worker_set *set);

/* Has the workers end, within `patience` seconds, and frees all but the struct. */
void worker_set_stop(worker_set *set, double patience);

#endif
