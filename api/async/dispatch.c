/* A thread that serves a queue is either running work or searching for it. Whoever makes work
 * runnable sees to it that a thread is searching, and so does a searcher that takes some and leaves
 * more. So no work ever waits for other work that blocks, while the queue has room.
 *
 * Tiny work is done sooner by one thread than by several that share its cache lines. So the others
 * step back, and one of them stays as the standby: it naps for as long as the queue moves briskly.
 */
#include "async/work.h"
#include "async/work_queue.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/size.h"
#include "map/single.h"
#include "pool/background.h"

#include <plait/plugin.h>

#include <sched.h>

#define TOKEN_PERIOD 0.05
/* A searcher lets a run of submissions gather, since to take each as it comes would slow their
 * thread. Then it spins for more. */
#define GATHER_SECONDS 2e-6
#define LONG_RUN 16U
#define LONG_GATHER_SECONDS 8e-6
#define SPIN_SECONDS 20e-6
/* Work is tiny if a lap of it takes less than so long for each piece. */
#define TINY_SECONDS 0.4e-6
#define LAP 256U
#define NAP_SECONDS 200e-6
#define MOVE_PERIOD 2e-3

PL_THREAD_LOCAL uintptr_t pl_latest_submitted;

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

/* Whether some thread runs work that is not asleep, and so will probably soon search. */
static bool is_served(const pl_work_queue *queue)
{
    return queue->running > queue->asleep + queue->admitted_count;
}

/* Whether the standby is all the searcher that it needs. */
static bool is_covered(const pl_work_queue *queue)
{
    return queue->standby && queue->searching == 0 && is_served(queue);
}

/* Gives up the queue's reference. A continuation lets go of its antecedent first, or a long chain
 * would stay in memory. Returns whether a dispatch must follow. */
static inline bool end_future(plait_future *future, const pl_outcome *outcome)
{
    if (future->origin->type->kind == PL_CONTINUATION)
        plait_future_free(((pl_continuation *)future)->antecedent);
    bool last = false;
    if (pl_future_end_unheard(future, outcome, &last)) {
        if (last)
            pl_future_destroy(future);
        return false;
    }
    pl_async_lock();
    pl_future_end(future, outcome);
    pl_async_unlock();
    plait_future_free(future);
    return true;
}

/* True if work had to fail, which may have queued its continuations in any queue. */
static bool start_searcher(pl_work_queue *queue)
{
    const plait_error *error = start_thread(queue, serve);
    if (error == NULL)
        return false;
    pl_queue_open(queue);
    const bool served = --queue->searching > 0 || queue->standby || is_served(queue);
    plait_future *work = served ? NULL : pl_queue_next(queue);
    queue->running -= work != NULL;
    pl_queue_leave_unattended(queue); /* the next submitter tries again */
    pl_spin_unlock(&queue->lock);
    if (work != NULL) {
        queue->stirred = true;
        end_future(work, &(pl_outcome){.error = error});
    } else {
        plait_error_free(error);
    }
    return work != NULL;
}

/* Gives up the queue's lock, and sees to it that what may run is searched for. Returns as
 * start_searcher does. */
static bool fill(pl_work_queue *queue)
{
    const unsigned needed = is_covered(queue) ? 0 : pl_queue_searchers_needed(queue);
    const bool tell = needed > 0 && queue->searching > 0;
    const unsigned missing =
        (unsigned)pl_excess(queue->standby ? needed > 0 : needed, queue->searching);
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

static inline void unlock_and_fill(pl_work_queue *queue)
{
    if (is_covered(queue) && queue->token_count == 0)
        pl_spin_unlock(&queue->lock);
    else if (fill(queue))
        dispatch();
}

void pl_dispatch_and_unlock(void)
{
    pl_async_unlock();
    dispatch();
}

void pl_queue_submit(plait_future *work)
{
    pl_work_queue *queue = work->origin->queue;
    pl_latest_submitted = (uintptr_t)work;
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

void pl_queue_hurry(pl_work_queue *queue, bool sleeping)
{
    if (pl_own_queue(queue) == NULL)
        return;
    atomic_store_explicit(&queue->waiter, sleeping ? -1 : sched_getcpu() + 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&queue->news, 1, memory_order_relaxed);
    if (sleeping && queue->napping != 0 && atomic_exchange(&queue->napping, 0) != 0)
        pl_futex_wake(&queue->napping, 1);
}

void pl_queue_waited(pl_work_queue *queue)
{
    if (pl_own_queue(queue) != NULL)
        atomic_store_explicit(&queue->waiter, 0, memory_order_relaxed);
}

void pl_future_complete(plait_future *future, pl_outcome outcome)
{
    if (end_future(future, &outcome))
        dispatch();
}

/* Its waiters wake before it gives up its place, which may be theirs. Returns with the queue's
 * lock; or false, in the child of a callback that forked, where the queue is the parent's. */
static inline bool finish(pl_work_queue *queue, plait_future *work, pl_outcome *outcome)
{
    if (pl_own_queue(queue) == NULL) {
        pl_outcome_free(outcome);
        return false;
    }
    if (end_future(work, outcome))
        dispatch();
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
    pl_work_queue *queue = pl_queue_of(work);
    sigset_t unused;
    pl_block_signals(&unused); /* see run_from */
    if (finish(queue, work, &outcome))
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

/* A thread that serves a queue. */
typedef struct server {
    pl_work_queue *queue;
    uint32_t news;      /* as it last saw that */
    double gathered_at; /* when it last ran out of work */
    unsigned streak;    /* the work that it has run since then */
    double moved_at;
    /* Its present lap, whose time leaves out the pauses. */
    unsigned lap_count;
    unsigned lap_finished; /* the queue's count at its start */
    double lap_start;
    /* It keeps the signal mask of one job for the next, since they mostly have the same. */
    bool mask_changed;
    uint64_t own_mask;
    uint64_t mask;
} server;

static void take_mask(server *self, uint64_t mask)
{
    if (self->mask_changed && self->mask == mask)
        return;
    const uint64_t before = pl_signal_mask_swap(mask);
    self->own_mask = self->mask_changed ? self->own_mask : before;
    self->mask_changed = true;
    self->mask = mask;
}

static void drop_mask(server *self)
{
    if (self->mask_changed)
        pl_signal_mask_swap(self->own_mask);
    self->mask_changed = false;
}

/* A kernel may leave two threads to take turns on one CPU while another is idle. */
static void avoid(server *self, const atomic_int *other)
{
    const int cpu = atomic_load_explicit(other, memory_order_relaxed);
    if (cpu <= 0 || cpu - 1 != sched_getcpu() || pl_now() - self->moved_at < MOVE_PERIOD)
        return;
    self->moved_at = pl_now();
    pl_leave_cpu();
}

/* From here to search, each function is called with the queue's lock and returns with it. */

/* Spins until there is news, or mail that has had time to gather. False if nothing came. */
static bool await_work(server *self)
{
    pl_work_queue *queue = self->queue;
    const double start = pl_now();
    const double gathered = self->gathered_at + (self->streak > LONG_RUN ? LONG_GATHER_SECONDS
                                                 : self->streak > 1      ? GATHER_SECONDS
                                                                         : 0);
    double now = start;
    bool came = false;
    /* If the program has no CPU left, this thread yields to it, and shows where it does so. */
    atomic_int *place = NULL;
    if (pl_queue_is_crowded(queue, queue->searching)) {
        place = &queue->yielders[queue->yielders[0] != 0];
        atomic_store_explicit(place, sched_getcpu() + 1, memory_order_relaxed);
    }
    const bool alone = place == NULL && !is_served(queue);
    pl_spin_unlock(&queue->lock);
    if (alone)
        avoid(self, &queue->waiter);
    for (;;) {
        const uint32_t news = atomic_load_explicit(&queue->news, memory_order_relaxed);
        came = news != self->news || (now >= gathered && pl_queue_has_mail(queue));
        self->news = news;
        if (came || now >= start + SPIN_SECONDS)
            break;
        if (place != NULL)
            sched_yield();
        else
            plait_cpu_pause();
        now = pl_now();
    }
    if (place != NULL)
        atomic_store_explicit(place, 0, memory_order_relaxed);
    self->gathered_at = now;
    self->streak = 0;
    self->lap_start += now - start;
    pl_spin_lock(&queue->lock);
    return came;
}

static void begin_lap(server *self)
{
    self->lap_count = 0;
    self->lap_finished = self->queue->finished;
    self->lap_start = pl_now();
}

/* Ends a lap. True if its work was tiny, and another thread is at hand for more. */
static bool is_in_the_way(server *self)
{
    const pl_work_queue *queue = self->queue;
    const bool others_move = queue->finished - self->lap_finished > LAP && is_served(queue);
    const double start = self->lap_start;
    begin_lap(self);
    return self->lap_start - start < LAP * 2 * TINY_SECONDS &&
           (others_move || queue->searching > 0);
}

static void stand_by(server *self)
{
    pl_work_queue *queue = self->queue;
    queue->standby = true;
    queue->napping = 1;
    for (bool brisk = true; brisk;) {
        pl_spin_unlock(&queue->lock);
        pl_futex_wait(&queue->napping, 1, NAP_SECONDS);
        pl_spin_lock(&queue->lock);
        brisk = queue->napping != 0 &&
                (queue->finished - self->lap_finished) * TINY_SECONDS > pl_now() - self->lap_start;
        begin_lap(self);
    }
    queue->napping = 0;
    queue->standby = false;
}

/* For a searcher. NULL if it is no longer one. */
static plait_future *search(server *self, bool hopeful)
{
    pl_work_queue *queue = self->queue;
    for (;;) {
        if (hopeful && pl_queue_is_bare(queue))
            hopeful =
                queue->searching <= PL_MOST_SEARCHERS && pl_queues_may_spin() && await_work(self);
        plait_future *work = pl_queue_next(queue);
        queue->searching--;
        if (work != NULL)
            return work;
        hopeful = hopeful && pl_queue_is_bare(queue) && !pl_queue_has_mail(queue);
        /* This has the next submitter call fill, or finds that one has come meanwhile. */
        if (!hopeful && pl_queue_searchers_needed(queue) <= queue->searching)
            return NULL;
        queue->searching++;
    }
}

/* Gives up the queue's lock. */
static inline void begin(server *self, plait_future *work)
{
    pl_work_queue *queue = self->queue;
    /* More work waits for a searcher, which may be stuck behind this thread, and a CPU is free. */
    const bool stuck = queue->searching > 0 && !pl_queue_is_bare(queue) &&
                       atomic_load_explicit(&queue->waiter, memory_order_relaxed) != 0;
    work->waits = 0;
    unlock_and_fill(queue);
    for (unsigned i = 0; stuck && i < PL_MOST_SEARCHERS; i++)
        avoid(self, &queue->yielders[i]);
    if (queue->kind != PL_CONTINUATIONS)
        take_mask(self, work->origin->signal_mask);
}

/* If the next work has the same mask, and nobody listens to `work`, ends that and begins the next.
 * Both happen under the lock, so that no waiter comes between them. */
static inline plait_future *go_on(server *self, plait_future *work, const pl_outcome *outcome)
{
    pl_work_queue *queue = self->queue;
    if (!self->mask_changed || self->lap_count + 1 == LAP || pl_own_queue(queue) == NULL)
        return NULL;
    pl_spin_lock(&queue->lock);
    queue->running--;
    plait_future *next = pl_queue_peek(queue);
    bool last = false;
    if (next == NULL || next->origin->signal_mask != self->mask ||
        !pl_future_end_unheard(work, outcome, &last)) {
        queue->running++;
        pl_spin_unlock(&queue->lock);
        return NULL;
    }
    pl_queue_take(queue, next);
    queue->finished++;
    self->streak++;
    self->lap_count++;
    begin(self, next);
    if (last)
        pl_future_destroy(work);
    return next;
}

/* Runs `work`, and what follows at once. Whoever sees a future end may block a signal and wait for
 * it, so this thread keeps the mask only for other work that has it. Returns as finish does. */
static inline bool run_from(server *self, plait_future *work, pl_single *latest)
{
    pl_outcome outcome;
    begin(self, work);
    for (plait_future *next = work; next != NULL; next = go_on(self, work, &outcome))
        pl_work_run(work = next, latest, &outcome);
    drop_mask(self);
    return finish(self->queue, work, &outcome);
}

/* False in the child of a callback that forked, and then it has no lock. */
static bool run_all(server *self)
{
    pl_work_queue *queue = self->queue;
    pl_single latest;
    latest.settings = 0;
    begin_lap(self);
    for (plait_future *work = search(self, false); work != NULL; work = search(self, true)) {
        if (!run_from(self, work, &latest))
            return false;
        self->streak++;
        if (++self->lap_count == LAP && is_in_the_way(self)) {
            if (queue->standby)
                break;
            stand_by(self);
        }
        queue->searching++;
    }
    return true;
}

static void serve(void *argument)
{
    server self = {.queue = argument};
    const bool runs_jobs = self.queue->kind != PL_CONTINUATIONS;
    int cancel_state = 0;
    if (runs_jobs)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pl_work_prepare(abandon, on_stall);
    pl_spin_lock(&self.queue->lock);
    if (!run_all(&self))
        return;
    pl_spin_unlock(&self.queue->lock);
    if (runs_jobs)
        pthread_setcancelstate(cancel_state, NULL);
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
