/* The wait-for graph of locks, initializers and futures.
 *
 * A thread enters it only when it blocks. It then keeps from others every pl_hold of its context
 * and of the frames above it, so a thread that runs a part of another's job needs only that job's
 * frame. A resource may have several holders, and is unavailable while any of them is stuck. A wait
 * ends when it has all its required needs, and any one of the rest. */
#ifndef PL_WAIT_GRAPH_H
#define PL_WAIT_GRAPH_H

#include "base/thread.h"
#include "common/queue.h"

/* How long something stands still before other work may run in its place, in seconds. */
#define PL_STALL_TIME 1.0

typedef struct pl_wait_edge {
    const pl_hold *hold;
    struct pl_wait *holder;
    LIST_ENTRY(pl_wait_edge) link;
} pl_wait_edge;

/* Starts zeroed, but for the first seven fields. */
typedef struct pl_wait {
    pl_hold_kind kind;  /* of what it needs */
    bool endless;       /* only the end of a need can end it */
    const pl_hold *bar; /* optional: what it keeps from others just by waiting */
    size_t count;
    size_t required;   /* how many of the needs, from the first */
    const void *needs; /* `count` resources, as uint64_t unless there is a `need` */
    /* For needs that change during the wait. It is called under PL_GLOBAL_WAITS; 0 is no need. */
    uint64_t (*need)(const void *needs, size_t index);

    pl_wait_edge *edges, few_edges[4];
    size_t edge_count;
    unsigned stamp;
    uint64_t search; /* the latest that found it */
    bool stuck;
    struct pl_wait *found_before, *found_after;
} pl_wait;

/* These two need PL_GLOBAL_WAITS. The first gives PLAIT_EDEADLOCK, for the caller to put into
 * words, or fails for lack of memory. After PLAIT_OK the second must follow, on any thread. */
int pl_wait_enter(pl_wait *wait);
void pl_wait_leave(pl_wait *wait);

/* A whole wait, which began at `since`, with no global mutex held. `attempt` blocks for up to about
 * PL_STALL_TIME, and is called until it returns true. Returns as pl_wait_enter does. */
int pl_wait_run(pl_wait *wait, double since, bool (*attempt)(void *), void *argument);

/* Whether this thread, or a blocked caller, holds a lock or runs an initializer. */
bool pl_holds_lock_or_object(void);
/* The background work that this thread is part of, or NULL. */
pl_hold *pl_hold_work(void);

#endif
