/* A queue runs `width` pieces of work at a time. One that sleeps in a wait gives up its place, but
 * only to work that is waited for, so threads grow with the depth of the waiting and not with the
 * queue. Nobody knows who will complete a promise, so during a wait for one, any work may take the
 * place: up to a number of spare threads, which doubles whenever the queue stalls. */
#include "async/queue.h"

#include "async/work_queue.h"
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/memory.h"
#include "common/size.h"
#include "settings/scope.h"

#include <string.h>

enum { MOST_SLEEPERS = 4096 };

pl_work_queue *_Atomic pl_queues;
static atomic_uint cpus;
/* Written under PL_GLOBAL_WAITS. */
static unsigned sleepers;
static atomic_uint blind_sleepers;

static pl_work_queue *queue_for(const char *backend, size_t stack_size, pl_queue_kind kind,
                                unsigned width)
{
    for (pl_work_queue *first = pl_queues;;) {
        for (pl_work_queue *queue = pl_own_queue(first); queue != NULL;
             queue = pl_own_queue(queue->next))
            if (queue->kind == kind && queue->width == width && queue->stack_size == stack_size &&
                strcmp(queue->backend, backend) == 0)
                return queue;

        const size_t size = strlen(backend) + 1;
        pl_work_queue *made = pl_malloc_aligned(sizeof *made + size);
        if (made == NULL)
            return NULL;
        *made = (pl_work_queue){.spare = PL_FIRST_SPARE,
                                .next = first,
                                .forks = pl_forks,
                                .kind = kind,
                                .width = width,
                                .stack_size = stack_size};
        memcpy(made->backend, backend, size);
        TAILQ_INIT(&made->admitted);
        TAILQ_INIT(&made->wanted);
        TAILQ_INIT(&made->others);
        cpus = plait_cpus();
        if (atomic_compare_exchange_strong(&pl_queues, &first, made))
            return made;
        free(made);
    }
}

bool pl_queues_may_spin(void)
{
    return atomic_load_explicit(&cpus, memory_order_relaxed) > 1;
}

bool pl_queue_is_crowded(const pl_work_queue *queue, unsigned searchers)
{
    return queue->running - queue->asleep + searchers >= cpus;
}

bool pl_queue_fills_cpus(pl_work_queue *queue)
{
    if (queue == NULL)
        return false;
    pl_spin_lock(&queue->lock);
    const bool more = queue->other_count > 0 || pl_queue_has_mail(queue);
    const bool full = pl_queue_is_crowded(queue, more ? queue->searching : 0);
    pl_spin_unlock(&queue->lock);
    return full;
}

pl_work_queue *pl_queue_for(const plait_scope *scope, pl_queue_kind kind, unsigned width)
{
    pl_work_queue *queue = queue_for(scope->core[PL_SET_BACKEND].text,
                                     (size_t)scope->core[PL_SET_STACK_SIZE].integer, kind, width);
    if (queue == NULL)
        pl_fail_memory();
    return queue;
}

static bool heeds_token(const plait_future *work)
{
    return work->cancel.parent != NULL && !work->evicted;
}

/* From here to pl_queue_next, the queue's lock is held. */

void pl_queue_link(pl_work_queue *queue, plait_future *work)
{
    work->queued = true;
    if (heeds_token(work)) {
        queue->token_count++;
        queue->triggered_added |= pl_cancel_triggered(work->cancel.parent);
    }
    if (work->wanted)
        TAILQ_INSERT_HEAD(&queue->wanted, work, in_queue);
    else
        TAILQ_INSERT_TAIL(&queue->others, work, in_queue);
    ++*(work->wanted ? &queue->wanted_count : &queue->other_count);
}

static void unlink_work(pl_work_queue *queue, plait_future *work)
{
    work->queued = false;
    queue->token_count -= heeds_token(work);
    TAILQ_REMOVE(work->wanted ? &queue->wanted : &queue->others, work, in_queue);
    --*(work->wanted ? &queue->wanted_count : &queue->other_count);
}

/* A thread's futures mostly lie at equal distances, and another CPU wrote them. This guesses where
 * a list leads, so that the cache misses overlap. */
static void prefetch_beyond(const plait_future *work, const plait_future *next)
{
    const uintptr_t guess = (uintptr_t)work + 8 * ((uintptr_t)next - (uintptr_t)work);
    pl_prefetch_to_write((const void *)guess);
    pl_prefetch_to_write((const void *)(guess + PL_CACHE_LINE));
}

static void collect(pl_work_queue *queue)
{
    if (!pl_queue_has_mail(queue))
        return;
    pl_work_list mail;
    TAILQ_INIT(&mail);
    plait_future *work = atomic_exchange_explicit(&queue->inbox, PL_ATTENDED, memory_order_acquire);
    for (plait_future *older; work != NULL && work != PL_ATTENDED; work = older) {
        older = TAILQ_NEXT(work, in_queue);
        prefetch_beyond(work, older);
        work->queued = true;
        TAILQ_INSERT_HEAD(&mail, work, in_queue);
        queue->other_count++;
    }
    TAILQ_CONCAT(&queue->others, &mail, in_queue);
}

static size_t room_in(const pl_work_queue *queue)
{
    return pl_excess(queue->width, queue->running - queue->asleep);
}

/* How many more may start of the work that is not wanted. */
static size_t room_for_others(const pl_work_queue *queue)
{
    const bool blind = atomic_load_explicit(&blind_sleepers, memory_order_relaxed) > 0;
    return pl_min(room_in(queue),
                  pl_excess((size_t)queue->width + (blind ? queue->spare : 0), queue->running));
}

unsigned pl_queue_searchers_needed(pl_work_queue *queue)
{
    const size_t room = pl_min(room_for_others(queue), PL_MOST_SEARCHERS);
    size_t others = pl_min(queue->other_count, room);
    if (room > 0 && others == 0 && queue->searching == 0)
        pl_queue_leave_unattended(queue);
    others += others < room && pl_queue_has_mail(queue);
    const size_t may_begin = pl_min(queue->wanted_count + others, room_in(queue));
    return (unsigned)pl_min(queue->admitted_count + may_begin, PL_MOST_SEARCHERS);
}

/* The work on the lists that may start now, if any. */
static plait_future *first_in_turn(pl_work_queue *queue)
{
    plait_future *work = room_in(queue) > 0 ? TAILQ_FIRST(&queue->wanted) : NULL;
    if (work != NULL || room_for_others(queue) == 0)
        return work;
    if (queue->other_count == 0)
        collect(queue);
    return TAILQ_FIRST(&queue->others);
}

static void give_place(pl_work_queue *queue, plait_future *work)
{
    unlink_work(queue, work);
    queue->running++;
    prefetch_beyond(work, TAILQ_FIRST(&queue->others));
}

plait_future *pl_queue_peek(pl_work_queue *queue)
{
    return queue->admitted_count > 0 ? TAILQ_FIRST(&queue->admitted) : first_in_turn(queue);
}

void pl_queue_take(pl_work_queue *queue, plait_future *work)
{
    if (queue->admitted_count == 0) {
        give_place(queue, work);
        return;
    }
    TAILQ_REMOVE(&queue->admitted, work, in_queue);
    queue->admitted_count--;
}

plait_future *pl_queue_next(pl_work_queue *queue)
{
    plait_future *work = pl_queue_peek(queue);
    if (work != NULL)
        pl_queue_take(queue, work);
    return work;
}

/* Work whose turn has come keeps its place, whatever changes before a searcher gets to it. */
static void admit(pl_work_queue *queue)
{
    for (plait_future *work; (work = first_in_turn(queue)) != NULL; queue->admitted_count++) {
        give_place(queue, work);
        TAILQ_INSERT_TAIL(&queue->admitted, work, in_queue);
    }
}

pl_work_queue *pl_queue_open(pl_work_queue *queue)
{
    pl_spin_lock(&queue->lock);
    collect(queue);
    admit(queue);
    return queue;
}

static void close_queue(pl_work_queue *queue)
{
    admit(queue);
    pl_spin_unlock(&queue->lock);
    queue->stirred = true;
}

void pl_queue_add(plait_future *work)
{
    pl_work_queue *queue = pl_queue_open(pl_queue_of(work));
    pl_queue_link(queue, work);
    close_queue(queue);
}

bool pl_queue_remove(plait_future *work)
{
    pl_work_queue *queue = pl_queue_open(pl_queue_of(work));
    const bool queued = work->queued;
    if (queued)
        unlink_work(queue, work);
    close_queue(queue);
    return queued;
}

/* Cancelled work has a queue of its own. Without memory for that, it waits for its turn. */
static void evict(plait_future *work)
{
    pl_work_queue *queue = work->origin->queue;
    if (queue->cancelled == NULL)
        queue->cancelled = queue_for(queue->backend, queue->stack_size, PL_CANCELLED, 1);
    work->evicted = queue->cancelled != NULL;
    pl_queue_add(work);
}

void pl_queue_cancelled(plait_future *work)
{
    if (!work->evicted && pl_queue_remove(work))
        evict(work);
}

static void want(plait_future *work, bool only_if_room)
{
    pl_work_queue *queue = pl_queue_open(pl_queue_of(work));
    const bool queued = work->queued;
    if (!work->wanted && (!only_if_room || (queued && room_in(queue) > 0))) {
        if (queued)
            unlink_work(queue, work);
        work->wanted = true;
        if (queued)
            pl_queue_link(queue, work);
    }
    close_queue(queue);
}

void pl_queue_want(plait_future *work)
{
    want(work, false);
}

void pl_queue_want_if_room(plait_future *work)
{
    if (work->origin->queue != NULL)
        want(work, true);
}

int pl_queue_may_sleep(const plait_future *work)
{
    if (work->origin->queue == NULL || sleepers < MOST_SLEEPERS)
        return PLAIT_OK;
    return pl_fail(PLAIT_ELIMIT,
                   "%d background calls are waiting already, each on a thread; use "
                   "plait_future_then, which needs none",
                   MOST_SLEEPERS);
}

static void after_fork(void)
{
    sleepers = 0;
    blind_sleepers = 0;
}

/* True if no work has finished since the last look. */
static bool stands_still(pl_work_queue *queue, double now)
{
    if (queue->finished == queue->finished_then)
        return true;
    queue->finished_then = queue->finished;
    queue->moved = now;
    return false;
}

void pl_queue_sleep(plait_future *work, bool blind)
{
    pl_global_on_fork(PL_GLOBAL_WAITS, after_fork);
    if (work != NULL && work->origin->queue != NULL) {
        sleepers++;
        pl_work_queue *queue = pl_queue_open(pl_queue_of(work));
        queue->asleep += work->waits++ == 0;
        if (blind)
            stands_still(queue, pl_now());
        close_queue(queue);
    }
    if (blind && blind_sleepers++ == 0)
        for (pl_work_queue *queue = pl_own_queue(pl_queues); queue != NULL;
             queue = pl_own_queue(queue->next))
            close_queue(pl_queue_open(queue));
}

void pl_queue_wake(plait_future *work, bool blind)
{
    if (work != NULL && work->origin->queue != NULL) {
        sleepers--;
        pl_work_queue *queue = pl_queue_open(pl_queue_of(work));
        queue->asleep -= --work->waits == 0;
        close_queue(queue);
    }
    blind_sleepers -= blind;
}

void pl_queues_check_stalls(void)
{
    const double now = pl_now();
    for (pl_work_queue *queue = pl_own_queue(pl_queues); queue != NULL;
         queue = pl_own_queue(queue->next)) {
        pl_queue_open(queue);
        if (stands_still(queue, now) && room_in(queue) > 0 && queue->other_count > 0 &&
            queue->spare < MOST_SLEEPERS && now - queue->moved >= PL_STALL_TIME) {
            queue->spare *= 2;
            queue->moved = now;
        }
        close_queue(queue);
    }
}

/* Moves to `found` the work on `list` whose token is triggered. */
static void sift(pl_work_queue *queue, pl_work_list *list, pl_work_list *found)
{
    for (plait_future *next, *work = TAILQ_FIRST(list); work != NULL; work = next) {
        next = TAILQ_NEXT(work, in_queue);
        if (pl_cancel_triggered(work->cancel.parent)) {
            unlink_work(queue, work);
            TAILQ_INSERT_TAIL(found, work, in_queue);
        }
    }
}

void pl_queue_move_triggered(pl_work_queue *queue)
{
    pl_work_list found;
    TAILQ_INIT(&found);
    pl_queue_open(queue);
    sift(queue, &queue->wanted, &found);
    sift(queue, &queue->others, &found);
    close_queue(queue);
    for (plait_future *work; (work = TAILQ_FIRST(&found)) != NULL;) {
        TAILQ_REMOVE(&found, work, in_queue);
        evict(work);
    }
}
