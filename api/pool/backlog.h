/* Work that a thread keeps behind one of its postings, at the cost of plain loads and stores.
 *
 * The owner changes `newest` and then reads `closed`, with no fence between. A thief sets `closed`,
 * and reads `newest` only once the owner has said that it has seen that, or after pl_fence_others.
 * From then on both go by the lock. tests/api/pool/backlog.pml is a model of this. */
#ifndef PL_BACKLOG_H
#define PL_BACKLOG_H

#include "base/spin.h"

/* It lives on the owner's stack. */
typedef struct pl_pending {
    struct pl_pending *older;
    struct pl_pending *newer; /* under the lock, once a thief has listed the backlog */
} pl_pending;

/* It starts zeroed. */
typedef struct pl_backlog {
    atomic_uint closed; /* for good; the owner may set it too */
    atomic_bool heeded; /* the owner has seen that */
    bool listed;        /* under the pin of the posting */
    pl_pending *_Atomic newest;

    pl_spin lock;
    pl_pending *next; /* the oldest that is still to be had */
    pl_pending *_Atomic last_taken;
} pl_backlog;

/* Whether this thread's next posting should have a backlog. Taking from one may cost a system call,
 * so a thread whose postings are in demand keeps none. */
bool pl_backlog_pays(void);

static inline unsigned pl_backlog_closed(const pl_backlog *backlog)
{
    return atomic_load_explicit(&backlog->closed, memory_order_relaxed);
}

static inline void pl_backlog_close(pl_backlog *backlog)
{
    atomic_store_explicit(&backlog->closed, 1, memory_order_relaxed);
}

/* The owner calls this when it has found the backlog closed, and before it withdraws the posting.
 * Release: a thief that reads this finds `newest` up to date. */
static inline void pl_backlog_heed(pl_backlog *backlog)
{
    atomic_store_explicit(&backlog->heeded, true, memory_order_release);
}

/* The next two give 0 unless the backlog is closed. Release: a thief reads what is pending. */
static inline unsigned pl_backlog_push(pl_backlog *backlog, pl_pending *work)
{
    work->older = atomic_load_explicit(&backlog->newest, memory_order_relaxed);
    atomic_store_explicit(&backlog->newest, work, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return pl_backlog_closed(backlog);
}

static inline unsigned pl_backlog_pop(pl_backlog *backlog, const pl_pending *work)
{
    atomic_store_explicit(&backlog->newest, work->older, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return pl_backlog_closed(backlog);
}

/* Follows a pop from a closed backlog. False if a thief has the work. */
bool pl_backlog_reclaim(pl_backlog *backlog, const pl_pending *work);

/* The rest is for a thief that has pinned the posting. This closes the backlog, and gives false if
 * the owner is busy and the system has no fence. */
bool pl_backlog_list(pl_backlog *backlog);
/* Locks a listed backlog, and gives its oldest work or NULL. */
pl_pending *pl_backlog_lock(pl_backlog *backlog);
/* Unlocks it, and keeps that work if `taking`. */
void pl_backlog_unlock(pl_backlog *backlog, bool taking);

#endif
