/* Waiting for futures, unless that would close a circle. */
#include "async/future.h"
#include "async/lanes.h"
#include "base/error.h"
#include "base/global.h"
#include "base/thread.h"
#include "common/clock.h"
#include "common/futex.h"

#include <stdlib.h>

/* A thread that waits for any of `futures`. */
typedef struct pl_sleeper {
    plait_future *const *futures;
    size_t count;
    double deadline;
    plait_future *work; /* what is held up meanwhile, or NULL */
    bool blind;
    bool holder;        /* work may be blocked on a lock or an initializer of its own */
    pl_context context; /* of a holder */
    LIST_ENTRY(pl_sleeper) among_holders;
    _Atomic uint32_t awake;
    LIST_ENTRY(pl_sleeper) in_work;
} pl_sleeper;

typedef struct alarm {
    pl_listener listener;
    pl_sleeper *sleeper;
} alarm;

typedef LIST_HEAD(, pl_sleeper) sleeper_list;

static uint64_t searches;

/* A forked child has none of its parent's. */
static sleeper_list *holders(void)
{
    static sleeper_list list;
    static unsigned forks;
    if (forks != pl_forks)
        LIST_INIT(&list);
    forks = pl_forks;
    return &list;
}

int plait_forbid_waits(int forbidden)
{
    const bool was = pl_self.context.lineage.never_waits;
    pl_self.context.lineage.never_waits = forbidden != 0;
    return was;
}

static bool is_chained(const plait_future *future)
{
    return future->antecedent != NULL && future->stage == PL_CHAINED;
}

static bool is_endless(const pl_sleeper *sleeper)
{
    return sleeper->deadline >= PLAIT_FOREVER;
}

/* The one future that must end before this one can, if it is as simple as that. */
static plait_future *sole_need(const plait_future *future)
{
    if (is_chained(future))
        return future->antecedent;
    const pl_sleeper *first = LIST_FIRST(&future->sleepers);
    const bool sole = first != NULL && LIST_NEXT(first, in_work) == NULL && first->count == 1;
    return sole && is_endless(first) ? first->futures[0] : NULL;
}

static bool all_need(const pl_sleeper *sleeper, const plait_future *work);

static bool needs(plait_future *future, const plait_future *work)
{
    for (plait_future *next; future != work && (next = sole_need(future)) != NULL;)
        future = next;
    if (future == work || future->visit == searches)
        return future == work || future->in_cycle;
    future->visit = searches;
    future->in_cycle = false;
    for (const pl_sleeper *sleeper = LIST_FIRST(&future->sleepers);
         sleeper != NULL && !future->in_cycle; sleeper = LIST_NEXT(sleeper, in_work))
        future->in_cycle = is_endless(sleeper) && all_need(sleeper, work);
    return future->in_cycle;
}

static bool all_need(const pl_sleeper *sleeper, const plait_future *work)
{
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL && !needs(sleeper->futures[i], work))
            return false;
    return true;
}

/* Wants a future and those that it continues. True if no lane can bring the first of them about. */
static bool want(plait_future *future)
{
    for (; future->lane != NULL; future = future->antecedent) {
        pl_lane_want(future);
        if (!is_chained(future))
            return false;
    }
    return true;
}

static void fall_asleep(pl_sleeper *sleeper)
{
    pl_lane_sleep(sleeper->work, sleeper->blind);
    if (sleeper->holder)
        LIST_INSERT_HEAD(holders(), sleeper, among_holders);
    if (sleeper->work != NULL)
        LIST_INSERT_HEAD(&sleeper->work->sleepers, sleeper, in_work);
}

static plait_future *first_in_chain(plait_future *future)
{
    while (is_chained(future))
        future = future->antecedent;
    return future;
}

static bool holds_anything(void)
{
    const pl_frame *frame = pl_self.context.frame;
    while (frame != NULL && frame->held == NULL)
        frame = frame->parent;
    return frame != NULL || pl_self.context.held != NULL || pl_self.context.lineage.making != NULL;
}

static void note_holder(pl_sleeper *sleeper)
{
    sleeper->holder = holds_anything();
    sleeper->context = pl_self.context;
    for (size_t i = 0; sleeper->holder && i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL)
            sleeper->blind |= first_in_chain(sleeper->futures[i])->lane == NULL;
}

static void urge(const pl_sleeper *sleeper)
{
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL)
            pl_lane_urge(first_in_chain(sleeper->futures[i]));
}

static int hold_up_work(pl_sleeper *sleeper)
{
    searches++;
    if (all_need(sleeper, sleeper->work))
        return pl_fail(PLAIT_EDEADLOCK, "this wait could never end: what it waits for cannot "
                                        "finish before the work that is waiting does");
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL)
            sleeper->blind |= want(sleeper->futures[i]);
    return pl_lane_may_sleep(sleeper->work);
}

/* Done by whoever ends the future, so that a lane never gives away a place that is about to be
 * taken back. */
static void wake(pl_sleeper *sleeper)
{
    if (atomic_exchange(&sleeper->awake, 1) != 0)
        return;
    if (sleeper->holder)
        LIST_REMOVE(sleeper, among_holders);
    if (sleeper->work != NULL)
        LIST_REMOVE(sleeper, in_work);
    pl_lane_wake(sleeper->work, sleeper->blind);
}

static void ring(pl_listener *listener)
{
    pl_sleeper *sleeper = ((alarm *)listener)->sleeper;
    wake(sleeper);
    pl_futex_wake(&sleeper->awake, 1);
}

static void sleep_with(pl_sleeper *sleeper, alarm *alarms)
{
    fall_asleep(sleeper);
    for (size_t i = 0; i < sleeper->count; i++) {
        alarms[i] = (alarm){.listener.notify = ring, .sleeper = sleeper};
        if (sleeper->futures[i] != NULL)
            TAILQ_INSERT_TAIL(&sleeper->futures[i]->listeners, &alarms[i].listener, link);
    }
    const bool keeps_watch = sleeper->blind || sleeper->holder;
    for (double left; !sleeper->awake && (left = sleeper->deadline - pl_now()) > 0;) {
        if (sleeper->holder)
            urge(sleeper);
        pl_async_unlock();
        pl_futex_wait(&sleeper->awake, 0,
                      keeps_watch && left > PL_STALL_TIME ? PL_STALL_TIME : left);
        pl_async_lock();
        if (sleeper->blind && !sleeper->awake)
            pl_lanes_check_stalls();
    }
    wake(sleeper);
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL && !sleeper->futures[i]->ended)
            TAILQ_REMOVE(&sleeper->futures[i]->listeners, &alarms[i].listener, link);
}

static plait_future *current_work(void)
{
    plait_future *work = pl_self.context.lineage.work;
    return work != NULL && work->forks == pl_forks ? work : NULL;
}

void pl_async_blocked(void (*block)(void *), void *argument)
{
    /* With no deadline, it is part of no circle. */
    pl_sleeper sleeper = {.work = current_work()};
    if (sleeper.work == NULL) {
        block(argument);
        return;
    }
    pl_async_lock();
    fall_asleep(&sleeper);
    pl_async_unlock();
    block(argument);
    pl_async_lock();
    wake(&sleeper);
    pl_async_unlock();
}

bool pl_async_awaited_by(pl_holds_fn *holds, const void *thing)
{
    const plait_future *work = current_work();
    if (work == NULL)
        return false;
    pl_async_lock();
    searches++;
    const pl_sleeper *other = LIST_FIRST(holders());
    while (other != NULL &&
           !(is_endless(other) && holds(&other->context, thing) && all_need(other, work)))
        other = LIST_NEXT(other, among_holders);
    pl_async_unlock();
    return other != NULL;
}

static int sleep_for(plait_future *const *futures, size_t count, double deadline)
{
    if (pl_self.context.lineage.never_waits)
        return pl_fail(PLAIT_EDEADLOCK, "this call would block an event loop's thread; wait in a "
                                        "callback, or on another thread");
    alarm one;
    alarm *alarms = count == 1 ? &one : calloc(count, sizeof *alarms);
    if (alarms == NULL)
        return pl_fail_memory();
    pl_sleeper sleeper = {.futures = futures, .count = count, .deadline = deadline};
    sleeper.work = current_work();
    note_holder(&sleeper);
    const int code = sleeper.work != NULL ? hold_up_work(&sleeper) : PLAIT_OK;
    if (code == PLAIT_OK)
        sleep_with(&sleeper, alarms);
    if (alarms != &one)
        free(alarms);
    return code;
}

static size_t first_ended(plait_future *const *futures, size_t count)
{
    size_t i = 0;
    while (i < count && (futures[i] == NULL || !pl_future_ended(futures[i])))
        i++;
    return i;
}

static int wait_until(plait_future *const *futures, size_t count, double timeout, double deadline,
                      size_t *index)
{
    int code = PLAIT_OK;
    pl_async_lock();
    size_t first = first_ended(futures, count);
    if (first == count && timeout > 0) {
        code = sleep_for(futures, count, deadline);
        first = first_ended(futures, count);
    }
    pl_async_unlock();
    if (first < count)
        *index = first;
    else if (code == PLAIT_OK)
        code = pl_fail(PLAIT_ETIMEOUT, "still unfinished after a wait of %g s", timeout);
    return code;
}

int plait_future_wait_any(plait_future *const *futures, size_t count, double timeout, size_t *index)
{
    if (index == NULL || (futures == NULL && count > 0))
        return pl_fail_null(__func__);
    *index = PLAIT_NO_INDEX;
    const int code = pl_check_timeout(timeout);
    if (code != PLAIT_OK)
        return code;
    for (size_t i = 0; i < count; i++)
        if (futures[i] != NULL)
            return wait_until(futures, count, timeout, pl_now() + timeout, index);
    return pl_fail(PLAIT_ENOTFOUND, "plait_future_wait_any was given no future to wait for");
}

int plait_future_wait_all(plait_future *const *futures, size_t count, double timeout)
{
    if (futures == NULL && count > 0)
        return pl_fail_null(__func__);
    int code = pl_check_timeout(timeout);
    const double deadline = pl_now() + timeout;
    for (size_t i = 0, index; i < count && code == PLAIT_OK; i++)
        if (futures[i] != NULL)
            code = wait_until(&futures[i], 1, timeout, deadline, &index);
    return code;
}

int plait_future_wait(plait_future *future, double timeout)
{
    return future == NULL ? pl_fail_null(__func__) : plait_future_wait_all(&future, 1, timeout);
}
