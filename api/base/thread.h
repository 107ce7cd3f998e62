/* What the library knows about the current thread. */
#ifndef PL_THREAD_H
#define PL_THREAD_H

#include "common/thread.h"

#include <plait/error.h>
#include <plait/settings.h>

#include <stdatomic.h>
#include <stdbool.h>

/* In a circle of waits, a wait for the latest of these kinds is the one that is refused. */
typedef enum pl_hold_kind { PL_HOLD_WORK, PL_HOLD_OBJECT, PL_HOLD_LOCK } pl_hold_kind;

/* Something that a thread has and others may wait for: background work or an initializer that it
 * runs, or a lock. See wait/graph.h. */
typedef struct pl_hold {
    struct pl_hold *next;      /* an older hold of the same holder */
    _Atomic uint64_t resource; /* an address, or the hash of a name; 0 for none */
    unsigned stamp;            /* a forked child holds nothing of what it inherits */
    pl_hold_kind kind;
    /* Optional, for work: told when a thread of it has blocked for PL_STALL_TIME, and after. */
    void (*on_stall)(struct pl_hold *hold, bool stalled);
} pl_hold;

/* The locks that a job's blocked callers had when it began. */
struct pl_callers {
    pl_hold *holds;
};

/* What items inherit from their job's caller. */
typedef struct pl_lineage {
    pl_hold *running; /* the initializers and the work that this is part of, innermost first */
    bool never_waits; /* an event loop; see plait_forbid_waits */
} pl_lineage;

/* Shared by an outermost job and all the work inside it, which together have at most `workers`
 * threads. It is never freed. See pool/await.h and team/gate.h. */
typedef struct pl_budget {
    _Atomic uint32_t wakes; /* odd while one of those threads sleeps in a wait */
    atomic_bool full;       /* an idle thread was refused, and none has left since */
} pl_budget;

/* A job in progress, as its items see it, or a call of plait_both, as its halves do. Its caller is
 * blocked, so nothing here changes. */
typedef struct pl_frame {
    const struct pl_frame *parent; /* the job whose item made this call, or NULL */
    plait_scope *scope;            /* the caller's */
    const struct pl_callers *held; /* the caller's */
    pl_lineage lineage;            /* the caller's */
    pl_budget *budget;             /* NULL if no thread may help with work inside it */
    uint16_t workers;              /* that the settings allow it; 0 in another process means 1 */
    uint16_t share;                /* of those, for each item; the same */
    bool own_threads;              /* it does not compete with other jobs for the pool's threads */
    bool halves;                   /* it is plait_both's */
} pl_frame;

/* What a thread sets aside while it runs items, so that they start alike on every thread. */
typedef struct pl_context {
    const pl_frame *frame; /* NULL outside items */
    plait_scope *scope;    /* the innermost; NULL for the process's own settings */
    size_t pushed;         /* how many scopes this context may pop */
    pl_hold *held;         /* its own locks, the newest first */
    pl_lineage lineage;    /* starts as the frame's */
    atomic_uint *dirty;    /* in items: see pl_mark_dirty */
} pl_context;

typedef struct pl_thread {
    pl_context context;
    const plait_error *error;
    uint64_t errors; /* how many were set */
    unsigned exit_hooks;
} pl_thread;

extern PL_THREAD_LOCAL pl_thread pl_self;

/* Must go with setting an error, pushing a scope or taking a lock. The loop that makes tiny calls
 * then has one word to look at after each. */
static inline void pl_mark_dirty(void)
{
    if (pl_self.context.dirty != NULL)
        atomic_store_explicit(pl_self.context.dirty, 1, memory_order_relaxed);
}

/* Makes `scope` this thread's, without a push, and returns the one to swap back in. */
static inline plait_scope *pl_scope_swap(plait_scope *scope)
{
    plait_scope *const before = pl_self.context.scope;
    pl_self.context.scope = scope;
    return before;
}

/* In the order in which they run when a thread ends. */
typedef enum pl_exit_stage {
    PL_EXIT_STORE,
    PL_EXIT_LOCKS,
    PL_EXIT_ASYNC,
    PL_EXIT_ORIGINS,
    PL_EXIT_CELLS,
    PL_EXIT_MAP,
    PL_EXIT_POOL,
    PL_EXIT_SCOPES,
    PL_EXIT_ERROR,
    PL_EXIT_STAGES
} pl_exit_stage;

/* Has `hook` run when this thread ends; a stage always has the same hook. Cheap to repeat. */
void pl_at_thread_exit(pl_exit_stage stage, void (*hook)(void));

#endif
