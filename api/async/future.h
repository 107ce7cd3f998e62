/* A future's state. One that nobody listens to ends with an atomic step, and is read with another.
 * Only listeners need "the lock", PL_GLOBAL_WAITS, since they make up the wait-for graph. */
#ifndef PL_ASYNC_FUTURE_H
#define PL_ASYNC_FUTURE_H

#include "async/origin.h"
#include "base/cancel.h"
#include "base/global.h"
#include "common/queue.h"
#include "wait/graph.h"

/* Is told, under the lock, that a future has ended. It has left the future's ring by then. */
typedef struct pl_listener {
    void (*notify)(struct pl_listener *listener);
    struct pl_listener *next, *previous;
} pl_listener;

enum {
    PL_ENDED = 1,   /* released after the outcome is written */
    PL_HEARD = 2,   /* from now on it ends only under the lock */
    PL_CLAIMED = 4, /* a promise that some thread is about to end */
    PL_REFERENCE = 8
};

/* The start of a larger struct, for each kind of work. With it, a call on a word or two fills two
 * cache lines, each of which must travel to a worker and back. */
struct plait_future {
    _Atomic uint32_t state; /* the flags, and above them the count of references */
    unsigned forks;
    const pl_origin *origin;
    union {
        TAILQ_ENTRY(plait_future) in_queue; /* while it is queued */
        unsigned waits; /* while it runs, under its queue's lock: that it, or its items, are in */
        struct {        /* once it has ended */
            const plait_error *error;
            plait_bytes value;
        };
    };
    uint16_t ticket; /* of its cell */
    bool borrowed;   /* as in pl_outcome */
    /* Under its queue's lock. */
    bool queued;
    bool wanted; /* other background work waits for it */
    /* Under the lock. */
    bool chained;  /* it is a continuation whose antecedent has not ended */
    bool evicted;  /* it has moved from its origin's queue to that for cancelled work */
    bool has_bell; /* which then has the listeners */
    union {
        pl_listener *listeners; /* the oldest of a ring */
        struct pl_bell *bell;
    };
    plait_cancel cancel;
};

/* The start of a future of the kind PL_CONTINUATION. */
typedef struct pl_continuation {
    plait_future future;
    plait_future *antecedent;  /* a reference, until the continuation ends */
    pl_listener on_antecedent; /* while it is chained */
} pl_continuation;

static inline plait_future *pl_future_of(const pl_hold *hold)
{
    return hold != NULL ? (plait_future *)(uintptr_t)hold->resource : NULL;
}

void pl_async_lock(void);
/* Afterwards runs the watches of the futures that have ended. See also pl_dispatch_and_unlock. */
void pl_async_unlock(void);

/* A struct of `size` bytes that begins with a future, and has `front` bytes before it, as in
 * pl_cell_new. Only the future is initialised. It takes over `origin`, even if it gives NULL for
 * lack of memory. */
void *pl_future_new(const pl_origin *origin, unsigned references, size_t front, size_t size);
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

/* These four need the lock. The first is true if the future has ended; if not, it cannot end until
 * the lock is given up, and may be given listeners. */
bool pl_future_listen(plait_future *future);
void pl_listener_add(plait_future *future, pl_listener *listener);
void pl_listener_remove(plait_future *future, pl_listener *listener);
void pl_future_end(plait_future *future, const pl_outcome *outcome);
/* Ends it without the lock, and gives up a reference; or does neither, since it is heard. If that
 * was the `*last` one, pl_future_destroy must follow. */
bool pl_future_end_unheard(plait_future *future, const pl_outcome *outcome, bool *last);
void pl_future_destroy(plait_future *future);

/* An outcome with this code and message. */
pl_outcome pl_outcome_failed(int code, const char *message);
/* An outcome with a copy of these bytes; its value is NULL without memory. */
pl_outcome pl_outcome_copied(const void *bytes, size_t size);
void pl_outcome_free(pl_outcome *outcome);

/* PLAIT_EINVAL, for an argument of `function` that is NULL. */
int pl_fail_null(const char *function);

#endif
