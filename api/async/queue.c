/* A queue runs `width` pieces of work at a time. One that sleeps in a wait gives up its place, but
 * only to work that is waited for, so threads grow with the depth of the waiting and not with the
 * queue. Nobody knows who will complete a promise, so during a wait for one, any work may take the
 * place: up to a number of spare threads, which doubles whenever the queue stalls. */
#include "async/queue.h"

#include "async/work.h"
#include "base/background.h"
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/futex.h"
#include "settings/scope.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SPARE = 64, MOST_SLEEPERS = 4096 };
#define TOKEN_PERIOD 0.05

typedef TAILQ_HEAD(, plait_future) work_list;

typedef struct pl_work_queue {
    LIST_ENTRY(pl_work_queue) link;
    pl_queue_kind kind;
    unsigned width;
    size_t stack_size;

    work_list wanted; /* the latest first */
    work_list others; /* the oldest first */
    size_t members;
    unsigned running;
    unsigned asleep; /* of those running */
    unsigned spare;
    double moved; /* when work last finished, or `spare` last grew */
    char backend[];
} pl_work_queue;

static LIST_HEAD(, pl_work_queue) queues;
/* What a forked child has of its parent's; listed so that it is no leak. */
static LIST_HEAD(, pl_work_queue) disowned;
static unsigned sleepers;
static unsigned blind_sleepers;
/* Queued work that has a cancel token. */
static LIST_HEAD(, plait_future) with_tokens;
static bool tokens_watched;
static bool queued_triggered;

static void after_fork(void)
{
    for (pl_work_queue *queue = LIST_FIRST(&queues), *next; queue != NULL; queue = next) {
        next = LIST_NEXT(queue, link);
        LIST_INSERT_HEAD(&disowned, queue, link);
    }
    LIST_INIT(&queues);
    sleepers = blind_sleepers = 0;
    LIST_INIT(&with_tokens);
    tokens_watched = false;
}

static pl_work_queue *queue_for(const plait_scope *scope, pl_queue_kind kind, unsigned width)
{
    const char *backend = scope->core[PL_SET_BACKEND].text;
    const size_t stack_size = (size_t)scope->core[PL_SET_STACK_SIZE].integer;
    pl_work_queue *queue = LIST_FIRST(&queues);
    for (; queue != NULL; queue = LIST_NEXT(queue, link))
        if (queue->kind == kind && queue->width == width && queue->stack_size == stack_size &&
            strcmp(queue->backend, backend) == 0)
            return queue;

    const size_t size = strlen(backend) + 1;
    if ((queue = malloc(sizeof *queue + size)) == NULL)
        return NULL;
    *queue = (pl_work_queue){.kind = kind,
                             .width = width,
                             .stack_size = stack_size,
                             .spare = FIRST_SPARE,
                             .moved = pl_now()};
    memcpy(queue->backend, backend, size);
    TAILQ_INIT(&queue->wanted);
    TAILQ_INIT(&queue->others);
    LIST_INSERT_HEAD(&queues, queue, link);
    pl_global_on_fork(PL_GLOBAL_WAITS, after_fork);
    return queue;
}

int pl_queue_join(plait_future *work, pl_queue_kind kind, unsigned width)
{
    work->queue = queue_for(work->scope, kind, width);
    if (work->queue == NULL)
        return pl_fail_memory();
    work->queue->members++;
    pl_future_keep(work);
    return PLAIT_OK;
}

static bool heeds_token(const plait_future *work)
{
    return work->cancel.parent != NULL && work->queue->kind != PL_CANCELLED;
}

void pl_queue_add(plait_future *work)
{
    work->stage = PL_QUEUED;
    if (heeds_token(work)) {
        LIST_INSERT_HEAD(&with_tokens, work, with_token);
        queued_triggered |= pl_cancel_triggered(work->cancel.parent);
    }
    if (work->wanted)
        TAILQ_INSERT_HEAD(&work->queue->wanted, work, in_queue);
    else
        TAILQ_INSERT_TAIL(&work->queue->others, work, in_queue);
}

static void unqueue(plait_future *work)
{
    if (heeds_token(work))
        LIST_REMOVE(work, with_token);
    TAILQ_REMOVE(work->wanted ? &work->queue->wanted : &work->queue->others, work, in_queue);
}

static void leave(plait_future *work, pl_outcome outcome)
{
    work->queue->members--;
    pl_future_end(work, outcome);
    /* Not the last reference: ending takes one until the lock is given up. */
    atomic_fetch_sub(&work->references, 1);
}

void pl_queue_drop(plait_future *work, pl_outcome outcome)
{
    if (work->stage == PL_QUEUED)
        unqueue(work);
    else
        TAILQ_REMOVE(&work->antecedent->listeners, &work->on_antecedent, link);
    leave(work, outcome);
}

void pl_queue_cancelled(plait_future *work)
{
    pl_work_queue *queue = queue_for(work->scope, PL_CANCELLED, 1);
    if (queue == NULL)
        return;
    unqueue(work);
    work->queue->members--;
    work->queue = queue;
    queue->members++;
    pl_queue_add(work);
}

void pl_queue_want(plait_future *work)
{
    if (work->wanted)
        return;
    if (work->stage == PL_QUEUED)
        unqueue(work);
    work->wanted = true;
    if (work->stage == PL_QUEUED)
        pl_queue_add(work);
}

int pl_queue_may_sleep(const plait_future *work)
{
    if (work->queue == NULL || sleepers < MOST_SLEEPERS)
        return PLAIT_OK;
    return pl_fail(PLAIT_ELIMIT,
                   "%d background calls are waiting already, each on a thread; use "
                   "plait_future_then, which needs none",
                   MOST_SLEEPERS);
}

void pl_queue_sleep(plait_future *work, bool blind)
{
    if (work != NULL && work->queue != NULL) {
        sleepers++;
        work->queue->asleep += work->waits++ == 0;
    }
    blind_sleepers += blind;
}

void pl_queue_wake(plait_future *work, bool blind)
{
    if (work != NULL && work->queue != NULL) {
        sleepers--;
        work->queue->asleep -= --work->waits == 0;
    }
    blind_sleepers -= blind;
}

static bool has_room(const pl_work_queue *queue)
{
    return queue->running - queue->asleep < queue->width;
}

void pl_queue_want_if_room(plait_future *work)
{
    if (work->stage == PL_QUEUED && has_room(work->queue))
        pl_queue_want(work);
}

void pl_queues_check_stalls(void)
{
    const double now = pl_now();
    for (pl_work_queue *queue = LIST_FIRST(&queues); queue != NULL;
         queue = LIST_NEXT(queue, link)) {
        if (has_room(queue) && !TAILQ_EMPTY(&queue->others) && queue->spare < MOST_SLEEPERS &&
            now - queue->moved >= PL_STALL_TIME) {
            queue->spare *= 2;
            queue->moved = now;
        }
    }
}

static plait_future *next_in(const pl_work_queue *queue)
{
    if (!has_room(queue))
        return NULL;
    if (!TAILQ_EMPTY(&queue->wanted))
        return TAILQ_FIRST(&queue->wanted);
    const unsigned most = queue->width + (blind_sleepers > 0 ? queue->spare : 0);
    return queue->running < most ? TAILQ_FIRST(&queue->others) : NULL;
}

static void begin(plait_future *work)
{
    unqueue(work);
    work->stage = PL_RUNNING;
    work->queue->running++;
}

/* Takes the lock itself. With `go_on`, this thread is given the queue's next work, if any. */
static plait_future *finish(plait_future *work, pl_outcome outcome, bool go_on)
{
    /* In the child of a callback that forked, the queue is the parent's. */
    if (work->forks != pl_forks) {
        pl_outcome_free(&outcome);
        return NULL;
    }
    pl_async_lock();
    pl_work_queue *queue = work->queue;
    queue->running--;
    queue->moved = pl_now();
    leave(work, outcome);
    plait_future *next = go_on ? next_in(queue) : NULL;
    if (next != NULL)
        begin(next);
    pl_dispatch_and_unlock();
    return next;
}

static void abandon(plait_future *work, pl_outcome outcome)
{
    finish(work, outcome, false);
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

static void serve(void *first)
{
    for (plait_future *work = first; work != NULL;)
        work = finish(work, pl_work_run(work, abandon, on_stall), true);
}

/* NULL, or why not. This thread may be here on other business, so its own error stays. */
static const plait_error *start_thread(size_t stack_size, void (*body)(void *), void *argument)
{
    const plait_error *saved = pl_error_save();
    const uint64_t mark = pl_error_mark();
    const int code = pl_background_start(NULL, stack_size, body, argument);
    const plait_error *error = code != PLAIT_OK ? plait_error_keep(plait_last_error()) : NULL;
    pl_error_restore(saved);
    pl_self.errors = mark;
    return error;
}

/* A trigger may come from a signal handler, and so cannot take the lock. Instead one thread looks
 * at the tokens, for as long as any job that has one is queued. */
static void watch_tokens(void *unused)
{
    (void)unused;
    pl_async_lock();
    /* The list may be long, so it is searched only after some token was triggered. */
    for (unsigned seen = pl_cancel_triggers - 1; !LIST_EMPTY(&with_tokens);) {
        const unsigned triggers = pl_cancel_triggers;
        plait_future *work = triggers != seen || queued_triggered ? LIST_FIRST(&with_tokens) : NULL;
        seen = triggers;
        queued_triggered = false;
        for (plait_future *next; work != NULL; work = next) {
            next = LIST_NEXT(work, with_token);
            if (pl_cancel_triggered(work->cancel.parent))
                pl_queue_cancelled(work);
        }
        pl_dispatch_and_unlock();
        pl_sleep(TOKEN_PERIOD);
        pl_async_lock();
    }
    tokens_watched = false;
    pl_dispatch_and_unlock();
}

/* True if work had to fail, which may have queued its continuations in any queue. */
static bool fill(pl_work_queue *queue)
{
    bool failed = false;
    for (plait_future *work; (work = next_in(queue)) != NULL;) {
        const plait_error *error = start_thread(queue->stack_size, serve, work);
        if (error == NULL) {
            begin(work);
        } else if (queue->running > queue->asleep) {
            plait_error_free(error); /* a thread that is at work will come for it */
            break;
        } else {
            pl_queue_drop(work, (pl_outcome){.error = error});
            failed = true;
        }
    }
    return failed;
}

void pl_dispatch_and_unlock(void)
{
    for (bool again = true; again;) {
        again = false;
        for (pl_work_queue *queue = LIST_FIRST(&queues), *next; queue != NULL; queue = next) {
            next = LIST_NEXT(queue, link);
            again |= fill(queue);
            if (queue->members == 0) {
                LIST_REMOVE(queue, link);
                free(queue);
            }
        }
    }
    /* If it cannot start, the next dispatch tries again. */
    if (!tokens_watched && !LIST_EMPTY(&with_tokens)) {
        const plait_error *error =
            start_thread(LIST_FIRST(&with_tokens)->queue->stack_size, watch_tokens, NULL);
        tokens_watched = error == NULL;
        plait_error_free(error);
    }
    pl_async_unlock();
}
