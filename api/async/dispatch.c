/* A thread that serves a queue is either running work or searching for it. Whoever makes work
 * runnable sees to it that a thread is searching, and so does a searcher that takes some and leaves
 * more. So no work ever waits for other work that blocks, while the queue has room. */
#include "async/work.h"
#include "async/work_queue.h"
#include "base/error.h"
#include "common/size.h"
#include "pool/background.h"

#define TOKEN_PERIOD 0.05
/* An idle searcher lets submissions gather, since taking each as it comes would slow their thread.
 * Then it spins for more. */
#define GATHER_SECONDS 2e-6
#define SPIN_SECONDS 20e-6

static void serve(void *argument);
static void watch_tokens(void *argument);

/* NULL, or why not. This thread may be here on other business, so its own error stays. */
static const plait_error *start_thread(pl_work_queue *queue, void (*body)(void *))
{
    const plait_error *saved = pl_error_save();
    const uint64_t mark = pl_error_mark();
    const int code = pl_background_start(NULL, queue->stack_size, body, queue);
    const plait_error *error = code != PLAIT_OK ? plait_error_keep(plait_last_error()) : NULL;
    pl_error_restore(saved);
    pl_self.errors = mark;
    return error;
}

/* True if work had to fail, which may have queued its continuations in any queue. */
static bool start_searcher(pl_work_queue *queue)
{
    const plait_error *error = start_thread(queue, serve);
    if (error == NULL)
        return false;
    pl_async_lock();
    pl_queue_open(queue);
    /* A thread that is at work will come for it. */
    const bool served =
        --queue->searching > 0 || queue->running > queue->asleep + queue->admitted_count;
    plait_future *work = served ? NULL : pl_queue_next(queue);
    queue->running -= work != NULL;
    pl_spin_unlock(&queue->lock);
    if (work != NULL) {
        queue->stirred = true;
        pl_queue_drop(work, (pl_outcome){.error = error});
    } else {
        plait_error_free(error);
    }
    pl_async_unlock();
    return work != NULL;
}

/* Gives up the queue's lock, and sees to it that what may run is searched for. Returns as
 * start_searcher does. */
static bool fill(pl_work_queue *queue)
{
    const unsigned needed = pl_queue_searchers_needed(queue);
    const bool tell = needed > 0 && queue->searching > 0;
    const unsigned missing = (unsigned)pl_excess(needed, queue->searching);
    queue->searching += missing;
    const bool watch = queue->token_count > 0 && !queue->tokens_watched;
    queue->tokens_watched |= watch;
    pl_spin_unlock(&queue->lock);

    if (tell)
        atomic_fetch_add_explicit(&queue->news, 1, memory_order_relaxed);
    bool failed = false;
    for (unsigned i = 0; i < missing; i++)
        failed |= start_searcher(queue);
    const plait_error *error = watch ? start_thread(queue, watch_tokens) : NULL;
    if (error != NULL) {
        plait_error_free(error); /* the next fill tries again */
        pl_spin_lock(&queue->lock);
        queue->tokens_watched = false;
        pl_spin_unlock(&queue->lock);
    }
    return failed;
}

static void dispatch(void)
{
    for (bool again = true; again;) {
        again = false;
        for (pl_work_queue *queue = pl_own_queue(pl_queues); queue != NULL;
             queue = pl_own_queue(queue->next)) {
            if (queue->stirred && atomic_exchange(&queue->stirred, false)) {
                pl_spin_lock(&queue->lock);
                again |= fill(queue);
            }
        }
    }
}

static void unlock_and_fill(pl_work_queue *queue)
{
    if (fill(queue))
        dispatch();
}

void pl_dispatch_and_unlock(void)
{
    pl_async_unlock();
    dispatch();
}

void pl_queue_submit(plait_future *work)
{
    pl_work_queue *queue = work->queue;
    if (work->cancel.parent != NULL) {
        pl_queue_link(pl_queue_open(queue), work);
    } else {
        plait_future *older = atomic_load_explicit(&queue->inbox, memory_order_relaxed);
        do
            TAILQ_NEXT(work, in_queue) = older;
        while (!atomic_compare_exchange_weak_explicit(&queue->inbox, &older, work,
                                                      memory_order_release, memory_order_relaxed));
        if (older != NULL)
            return;
        pl_spin_lock(&queue->lock);
    }
    unlock_and_fill(queue);
}

void pl_future_complete(plait_future *future, pl_outcome outcome)
{
    if (pl_future_end_unheard(future, outcome))
        return;
    pl_async_lock();
    pl_future_end(future, outcome);
    pl_dispatch_and_unlock();
}

/* Its waiters wake before it gives up its place, which may be theirs. Returns with the queue's
 * lock; or false, in the child of a callback that forked, where the queue is the parent's. */
static bool finish(plait_future *work, pl_outcome outcome)
{
    pl_work_queue *queue = work->queue;
    if (pl_own_queue(queue) == NULL) {
        pl_outcome_free(&outcome);
        return false;
    }
    pl_future_complete(work, outcome);
    plait_future_free(work);
    if (pl_own_queue(queue) == NULL)
        return false;
    pl_spin_lock(&queue->lock);
    queue->finished++;
    if (--queue->running == 0)
        queue->spare = PL_FIRST_SPARE;
    return true;
}

static void abandon(plait_future *work, pl_outcome outcome)
{
    pl_work_queue *queue = work->queue;
    if (finish(work, outcome))
        unlock_and_fill(queue);
}

/* Whoever has the lock or the initializer that it waits for may need work that is behind it. */
static void on_stall(pl_hold *hold, bool stalled)
{
    if (hold->stamp != pl_fork_stamp())
        return;
    pl_async_lock();
    (stalled ? pl_queue_sleep : pl_queue_wake)(pl_future_of(hold), false);
    pl_dispatch_and_unlock();
}

/* Gives up the queue's lock meanwhile. False if nothing came. */
static bool spin_for_work(pl_work_queue *queue)
{
    static const _Atomic uint32_t never;
    const uint32_t news = atomic_load_explicit(&queue->news, memory_order_relaxed);
    pl_spin_unlock(&queue->lock);
    pl_spin_while(&never, 0, GATHER_SECONDS);
    const bool came = pl_spin_while(&queue->news, news, SPIN_SECONDS);
    pl_spin_lock(&queue->lock);
    return came;
}

/* A thread keeps the mask of one job for the next, since they mostly have the same. */
typedef struct masks {
    bool changed;
    uint64_t own;
    uint64_t now;
} masks;

static void take_mask(masks *held, uint64_t mask)
{
    if (held->changed && held->now == mask)
        return;
    const uint64_t before = pl_signal_mask_swap(mask);
    *held = (masks){.changed = true, .own = held->changed ? held->own : before, .now = mask};
}

static void serve(void *argument)
{
    pl_work_queue *queue = argument;
    masks held = {0};
    pl_spin_lock(&queue->lock);
    for (bool hopeful = false;;) {
        plait_future *work = pl_queue_next(queue);
        if (work != NULL) {
            queue->searching--;
            unlock_and_fill(queue);
            if (queue->kind != PL_CONTINUATIONS)
                take_mask(&held, work->signal_mask);
            if (!finish(work, pl_work_run(work, abandon, on_stall)))
                return;
            queue->searching++;
            hopeful = true;
        } else if (hopeful && queue->searching <= PL_MOST_SEARCHERS && pl_queues_may_spin()) {
            hopeful = spin_for_work(queue);
        } else {
            break;
        }
    }
    queue->searching--;
    pl_spin_unlock(&queue->lock);
    if (held.changed)
        pl_signal_mask_swap(held.own);
}

/* A trigger may come from a signal handler, and so cannot take a lock. Instead a thread looks at
 * the tokens, for as long as any job that has one is queued. */
static void watch_tokens(void *argument)
{
    pl_work_queue *queue = argument;
    for (unsigned seen = pl_cancel_triggers - 1;; pl_sleep(TOKEN_PERIOD)) {
        const unsigned triggers = pl_cancel_triggers;
        pl_spin_lock(&queue->lock);
        const bool needed = queue->tokens_watched = queue->token_count > 0;
        /* The lists may be long, so they are searched only after some token was triggered. */
        const bool search = triggers != seen || queue->triggered_added;
        queue->triggered_added = false;
        pl_spin_unlock(&queue->lock);
        if (!needed)
            return;
        seen = triggers;
        if (search) {
            pl_async_lock();
            pl_queue_move_triggered(queue);
            pl_dispatch_and_unlock();
        }
    }
}
