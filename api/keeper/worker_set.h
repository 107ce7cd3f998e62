/* A set of worker processes that are children of this one. It serves one job at a time: which slot
 * gets a chunk, when workers start, and what follows a death. */
#ifndef PL_WORKER_SET_H
#define PL_WORKER_SET_H

#include "keeper/launch.h"
#include "keeper/worker_loop.h"
#include "keeper/worker_slot.h"

/* The first entries of a set's `fds` are for its owner to use. */
#define PL_OWNER_FDS 4

typedef struct pl_worker_set {
    pl_forker *forker;
    const pl_launcher *launcher; /* NULL if workers are forked */
    pl_worker_terms terms;
    pl_fork_plan plan;
    pl_worker_slot *slots;
    unsigned size;
    struct pollfd *fds; /* the owner's, the bell, one for each slot, and those of their taps */
    bool congested;     /* its owner has no room for what workers print, so they must wait */

    pl_order order;
    uint64_t stop_mark;
    unsigned failed_starts;
    double turned_at; /* when the job began, or its latest full turn did */

    /* While it stops. */
    double deadline;
    const plait_cancel *cancel;
    unsigned overdue;
} pl_worker_set;

int pl_worker_set_init(pl_worker_set *set, pl_forker *forker, const pl_launcher *launcher,
                       const pl_worker_terms *terms);

/* Begins a job. End it even after a failure. */
int pl_worker_set_begin(pl_worker_set *set, const pl_order *order);
int pl_worker_set_send(pl_worker_set *set, const plait_chunk *chunk);
void pl_worker_set_note(pl_worker_set *set, uint64_t stop_mark);
/* Kills the workers that have unanswered chunks, and waits until they are gone. */
void pl_worker_set_end(pl_worker_set *set);

/* A turn with no system call, which sees only replies. Full turns must come between such turns, to
 * start workers and to hear of deaths. */
bool pl_worker_set_may_glance(const pl_worker_set *set);
int pl_worker_set_glance(pl_worker_set *set);
/* A full turn: prepare, poll `*count` of `fds` for at most `*timeout`, and collect. */
int pl_worker_set_prepare(pl_worker_set *set, size_t *count, double *timeout);
int pl_worker_set_collect(pl_worker_set *set);

/* For an idle set whose descriptors the program has closed, before it is stopped. */
void pl_worker_set_forget_descriptors(pl_worker_set *set);
/* Has the workers end, and then the forker's thread, and frees all but the struct. They are killed
 * after `patience` seconds, or soon after `cancel`, which may be NULL, is triggered. */
void pl_worker_set_stop(pl_worker_set *set, double patience, const plait_cancel *cancel);

#endif
