/* A future's state. One that nobody listens to ends with an atomic step, and is read with another.
 * Only listeners need "the lock", PL_GLOBAL_WAITS, since they make up the wait-for graph. */
#ifndef PL_ASYNC_FUTURE_H
#define PL_ASYNC_FUTURE_H

#include "base/cancel.h"
#include "base/global.h"
#include "common/queue.h"
#include "wait/graph.h"

#include <plait/future.h>
#include <plait/settings.h>

/* Owns both parts. With an error, the value is empty. */
typedef struct pl_outcome {
    const plait_error *error;
    plait_bytes value;
    bool borrowed; /* the value lies in the future, and is not for free() */
} pl_outcome;

/* Is told, under the lock, that a future has ended. It is off the list by then. */
typedef struct pl_listener {
    void (*notify)(struct pl_listener *listener);
    TAILQ_ENTRY(pl_listener) link;
} pl_listener;

enum {
    PL_ENDED = 1,  /* released after the outcome is written */
    PL_HEARD = 2,  /* from now on it ends only under the lock */
    PL_CLAIMED = 4 /* a promise that some thread is about to end */
};

/* The start of a larger struct, for each kind of work. */
struct plait_future {
    _Atomic uint32_t references;
    _Atomic uint32_t state;
    unsigned forks;
    uint32_t float_mode;
    pl_outcome outcome;

    /* Work only: `run` is NULL for a promise. */
    pl_outcome (*run)(plait_future *work);
    plait_scope *scope;
    uint64_t signal_mask;        /* of the thread that started a job */
    plait_scope *item_scopes[2]; /* started in an item: the innermost and outermost job's */
    plait_future *antecedent;    /* of a continuation, until that ends */
    struct pl_work_queue *queue; /* NULL for a runner; changes under the lock, while queued */
    union {
        pl_listener on_antecedent;          /* while it is chained */
        TAILQ_ENTRY(plait_future) in_queue; /* while it is queued */
    };
    bool chained; /* under the lock: its antecedent has not ended */
    /* Under its queue's lock. */
    bool queued;
    bool wanted;    /* other background work waits for it */
    unsigned waits; /* that this work, or its items, are in */
    plait_cancel cancel;

    /* Under the lock. */
    int bell;
    unsigned bell_forks; /* a child may have closed its parent's, and reused the number */
    TAILQ_HEAD(, pl_listener) listeners;
    STAILQ_HEAD(, pl_watch) watches;
    plait_future *next_ended;
    void (*destroy)(plait_future *work); /* optional */
};

static inline plait_future *pl_future_of(const pl_hold *hold)
{
    return hold != NULL ? (plait_future *)(uintptr_t)hold->resource : NULL;
}

void pl_async_lock(void);
/* Afterwards runs the watches of the futures that have ended. See also pl_dispatch_and_unlock. */
void pl_async_unlock(void);

/* A zeroed struct of `size` bytes that begins with a future of one reference, and then `extra`
 * bytes that are not zeroed; NULL without memory. */
void *pl_future_new(size_t size, size_t extra);
plait_future *pl_future_keep(plait_future *future);

static inline bool pl_future_has_outcome(const plait_future *future)
{
    return (atomic_load_explicit(&future->state, memory_order_acquire) & PL_ENDED) != 0;
}

/* Also true of a future that was left behind by a fork. */
static inline bool pl_future_ended(const plait_future *future)
{
    return pl_future_has_outcome(future) || future->forks != pl_forks;
}

/* A new reference to the error of a future that has ended, or NULL. */
const plait_error *pl_future_error(const plait_future *future);

/* These two need the lock. The first is true if the future has ended; if not, it cannot end until
 * the lock is given up. */
bool pl_future_listen(plait_future *future);
void pl_future_end(plait_future *future, pl_outcome outcome);
/* Ends it without the lock, unless it is heard. The caller has a reference. */
bool pl_future_end_unheard(plait_future *future, pl_outcome outcome);

/* An outcome with this code and message. */
pl_outcome pl_outcome_failed(int code, const char *message);
/* An outcome with a copy of these bytes; its value is NULL without memory. */
pl_outcome pl_outcome_copied(const void *bytes, size_t size);
void pl_outcome_free(pl_outcome *outcome);

/* PLAIT_EINVAL, for an argument of `function` that is NULL. */
int pl_fail_null(const char *function);

#endif
