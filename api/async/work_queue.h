/* What queue.c, which keeps a queue's order and limits, shares with dispatch.c, which serves it. */
#ifndef PL_ASYNC_WORK_QUEUE_H
#define PL_ASYNC_WORK_QUEUE_H

#include "async/queue.h"
#include "base/spin.h"

enum { PL_FIRST_SPARE = 64, PL_MOST_SEARCHERS = 2 };

typedef TAILQ_HEAD(, plait_future) pl_work_list;

#define PL_ATTENDED ((plait_future *)1)

/* Never freed, so that it can be found without a lock. */
typedef struct pl_work_queue {
    /* Submitted work, the latest first. Whoever adds to it and finds NULL calls fill. It
     * is PL_ATTENDED instead while a thread is sure to look at the queue again in any case. */
    _Alignas(PL_CACHE_LINE) plait_future *_Atomic inbox;

    _Alignas(PL_CACHE_LINE) pl_spin lock; /* comes after PL_GLOBAL_WAITS */
    bool tokens_watched;
    bool triggered_added;
    unsigned running;
    unsigned asleep; /* of those running */
    unsigned searching;
    bool standby; /* a thread naps, and will then search */
    unsigned admitted_count;
    unsigned spare;
    unsigned finished;
    size_t wanted_count;
    size_t other_count;
    size_t token_count;    /* of queued work whose job has a token */
    pl_work_list others;   /* the oldest first */
    pl_work_list wanted;   /* the latest first */
    pl_work_list admitted; /* counts as running, and waits for a searcher */
    unsigned finished_then;
    double moved; /* when `finished` was last seen to differ from that, or `spare` last grew */

    _Alignas(PL_CACHE_LINE) _Atomic uint32_t news; /* rises when there is work for searchers */
    /* One more than the CPU of a thread, or 0 if there is none. They only steer. */
    atomic_int waiter; /* the latest; -1 while it sleeps */
    atomic_int yielders[PL_MOST_SEARCHERS];
    _Atomic uint32_t napping; /* 1 until the standby is to wake */
    atomic_bool stirred;      /* the next dispatch must call fill */

    _Alignas(PL_CACHE_LINE) struct pl_work_queue *next;
    struct pl_work_queue *cancelled; /* for evicted work; set once, under PL_GLOBAL_WAITS */
    unsigned forks;
    pl_queue_kind kind;
    unsigned width;
    size_t stack_size;
    char backend[];
} pl_work_queue;

extern pl_work_queue *_Atomic pl_queues; /* the newest first */

/* Those of an ancestor process come last, and are passed over. */
static inline pl_work_queue *pl_own_queue(pl_work_queue *queue)
{
    return queue != NULL && queue->forks == pl_forks ? queue : NULL;
}

/* It changes under PL_GLOBAL_WAITS, and only while the work is queued. */
static inline pl_work_queue *pl_queue_of(const plait_future *work)
{
    return work->evicted ? work->origin->queue->cancelled : work->origin->queue;
}

static inline bool pl_queue_has_mail(const pl_work_queue *queue)
{
    const plait_future *latest = atomic_load_explicit(&queue->inbox, memory_order_relaxed);
    return latest != NULL && latest != PL_ATTENDED;
}

/* These two need the queue's lock. Whether its lists are empty. */
static inline bool pl_queue_is_bare(const pl_work_queue *queue)
{
    return (queue->other_count | queue->wanted_count | queue->admitted_count) == 0;
}

/* A submitter comes after this, and so calls fill, or is seen by pl_queue_has_mail after it. */
static inline void pl_queue_leave_unattended(pl_work_queue *queue)
{
    plait_future *attended = PL_ATTENDED;
    if (atomic_load_explicit(&queue->inbox, memory_order_relaxed) == attended)
        atomic_compare_exchange_strong(&queue->inbox, &attended, NULL);
}

/* Takes the queue's lock, and puts all that was submitted on its lists. Returns the queue. */
pl_work_queue *pl_queue_open(pl_work_queue *queue);

/* The next six need the queue's lock. Whether its running work and these searchers need every CPU.
 */
bool pl_queue_is_crowded(const pl_work_queue *queue, unsigned searchers);
void pl_queue_link(pl_work_queue *queue, plait_future *work);
/* The work that may start now, if any. Taking it counts it as running; pl_queue_next does both. */
plait_future *pl_queue_peek(pl_work_queue *queue);
void pl_queue_take(pl_work_queue *queue, plait_future *work);
plait_future *pl_queue_next(pl_work_queue *queue);
/* How many threads should be searching. If it is none for lack of work, and none is, the next
 * submitter will call fill. */
unsigned pl_queue_searchers_needed(pl_work_queue *queue);

/* Does pl_queue_cancelled for the work whose token is triggered. It needs PL_GLOBAL_WAITS. */
void pl_queue_move_triggered(pl_work_queue *queue);

#endif
