/* What queue.c, which keeps a queue's order and limits, shares with dispatch.c, which serves it. */
#ifndef PL_ASYNC_WORK_QUEUE_H
#define PL_ASYNC_WORK_QUEUE_H

#include "async/queue.h"
#include "base/spin.h"

enum { PL_FIRST_SPARE = 64, PL_MOST_SEARCHERS = 2 };

typedef TAILQ_HEAD(, plait_future) pl_work_list;

/* Never freed, so that it can be found without a lock. */
typedef struct pl_work_queue {
    /* Submitted work, the latest first. Whoever finds it empty and adds to it calls fill. */
    _Alignas(PL_CACHE_LINE) plait_future *_Atomic inbox;

    _Alignas(PL_CACHE_LINE) pl_spin lock; /* comes after PL_GLOBAL_WAITS */
    bool tokens_watched;
    bool triggered_added;
    unsigned running;
    unsigned asleep; /* of those running */
    unsigned searching;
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
    atomic_bool stirred;                           /* the next dispatch must call fill */

    _Alignas(PL_CACHE_LINE) struct pl_work_queue *next;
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

/* Takes the queue's lock, and puts all that was submitted on its lists. Returns the queue. */
pl_work_queue *pl_queue_open(pl_work_queue *queue);

/* These three need the queue's lock. The second takes out the work that may start now, if any, and
 * counts it as running. */
void pl_queue_link(pl_work_queue *queue, plait_future *work);
plait_future *pl_queue_next(pl_work_queue *queue);
unsigned pl_queue_searchers_needed(const pl_work_queue *queue);

/* Does pl_queue_cancelled for the work whose token is triggered. It needs PL_GLOBAL_WAITS. */
void pl_queue_move_triggered(pl_work_queue *queue);

#endif
