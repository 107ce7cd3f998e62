/* A future's state. One lock, PL_GLOBAL_WAITS, guards every future, queue and wait. */
#ifndef PL_ASYNC_FUTURE_H
#define PL_ASYNC_FUTURE_H

#include "base/cancel.h"
#include "common/queue.h"
#include "wait/graph.h"

#include <plait/future.h>
#include <plait/settings.h>

/* Owns both parts. With an error, the value is empty. */
typedef struct pl_outcome {
    const plait_error *error;
    plait_bytes value;
    bool emitted; /* the value is a map's result, not malloc's */
} pl_outcome;

/* Is told, under the lock, that a future has ended. It is off the list by then. */
typedef struct pl_listener {
    void (*notify)(struct pl_listener *listener);
    TAILQ_ENTRY(pl_listener) link;
} pl_listener;

typedef enum pl_stage { PL_CHAINED, PL_QUEUED, PL_RUNNING } pl_stage;

/* The start of a larger struct, for each kind of work. */
struct plait_future {
    pl_listener on_antecedent;
    atomic_size_t references;
    unsigned forks;
    bool ended;
    pl_outcome outcome;
    int bell;
    unsigned bell_forks; /* a child may have closed its parent's, and reused the number */
    TAILQ_HEAD(, pl_listener) listeners;
    STAILQ_HEAD(, pl_watch) watches;
    plait_future *next_ended;

    /* Work only: `run` is NULL for a promise. */
    pl_outcome (*run)(plait_future *work);
    void (*destroy)(plait_future *work); /* optional */
    plait_scope *scope;
    plait_scope *item_scopes[2]; /* started in an item: the innermost and outermost job's */
    uint32_t float_mode;
    plait_cancel cancel;
    plait_future *antecedent; /* of a continuation, until that ends */

    struct pl_work_queue *queue; /* NULL for a runner */
    pl_stage stage;
    bool wanted; /* other background work waits for it */
    TAILQ_ENTRY(plait_future) in_queue;
    LIST_ENTRY(plait_future) with_token; /* while it is queued, if its job has a token */

    pl_hold hold;   /* of the thread that runs it */
    unsigned waits; /* that this work, or its items, are in */
};

static inline plait_future *pl_future_of(pl_hold *hold)
{
    return hold != NULL ? (plait_future *)(void *)((char *)hold - offsetof(plait_future, hold))
                        : NULL;
}

void pl_async_lock(void);
/* Afterwards runs the watches of the futures that have ended. See also pl_dispatch_and_unlock. */
void pl_async_unlock(void);

/* A zeroed struct of `size` bytes that begins with a future of one reference; NULL without
 * memory. */
void *pl_future_new(size_t size);
plait_future *pl_future_keep(plait_future *future);

/* These two need the lock. The first also ends a future that was left behind by a fork. */
bool pl_future_ended(plait_future *future);
void pl_future_end(plait_future *future, pl_outcome outcome);

/* An outcome with this code and message. */
pl_outcome pl_outcome_failed(int code, const char *message);
/* An outcome with a copy of these bytes; its value is NULL without memory. */
pl_outcome pl_outcome_copied(const void *bytes, size_t size);
void pl_outcome_free(pl_outcome *outcome);

/* PLAIT_EINVAL, for an argument of `function` that is NULL. */
int pl_fail_null(const char *function);

#endif
