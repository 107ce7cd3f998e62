/* Waiting for futures, unless that would close a circle. */
#include "async/queue.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/image.h"
#include "map/loading.h"

#include <sched.h>
#include <stdlib.h>

/* A wait spins and then yields before it sleeps. A kernel may wake a sleeper on the worker's CPU,
 * and leave the two to take turns there. */
#define SPIN_SECONDS 5e-6
#define YIELD_SECONDS 200e-6
#define HEAD_START_SECONDS 1.5e-6

/* A thread that waits for any of `futures`. */
typedef struct pl_sleeper {
    pl_wait wait;
    plait_future *const *futures;
    size_t count;
    double deadline;
    plait_future *work; /* what is held up meanwhile, or NULL */
    bool blind;
    bool holder;    /* work may be blocked on a lock or an initializer of its own */
    bool in_linker; /* it may be in a constructor or a destructor, for all that is known yet */
    _Atomic uint32_t awake;
} pl_sleeper;

typedef struct waker {
    pl_listener listener;
    pl_sleeper *sleeper;
} waker;

int plait_forbid_waits(int forbidden)
{
    const bool was = pl_self.context.lineage.never_waits;
    pl_self.context.lineage.never_waits = forbidden != 0;
    return was;
}

/* Of a continuation that is chained. */
static plait_future *antecedent_of(const plait_future *future)
{
    return ((const pl_continuation *)future)->antecedent;
}

static plait_future *first_in_chain(plait_future *future)
{
    while (future->chained)
        future = antecedent_of(future);
    return future;
}

/* A continuation that has not begun cannot end before the future that it continues. */
static uint64_t need(const void *futures, size_t index)
{
    plait_future *future = ((plait_future *const *)futures)[index];
    return future != NULL ? (uintptr_t)first_in_chain(future) : 0;
}

/* Marks a future, and those that it continues, as waited for, so that they may start sooner. */
static void want(plait_future *future)
{
    for (; future != NULL && future->origin->queue != NULL;
         future = future->chained ? antecedent_of(future) : NULL)
        pl_queue_want(future);
}

static void want_if_room(const pl_sleeper *sleeper)
{
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL)
            pl_queue_want_if_room(first_in_chain(sleeper->futures[i]));
}

static int fall_asleep(pl_sleeper *sleeper)
{
    int code = pl_wait_enter(&sleeper->wait);
    if (code == PLAIT_EDEADLOCK)
        return pl_fail(code, "this wait could never end: what it waits for cannot finish before "
                             "the work that is waiting does");
    for (size_t i = 0; i < sleeper->count && (sleeper->work != NULL || sleeper->holder); i++) {
        if (sleeper->work != NULL)
            want(sleeper->futures[i]);
        if (sleeper->futures[i] != NULL)
            sleeper->blind |= first_in_chain(sleeper->futures[i])->origin->queue == NULL;
    }
    if (code == PLAIT_OK && sleeper->work != NULL)
        code = pl_queue_may_sleep(sleeper->work);
    if (code == PLAIT_OK)
        pl_queue_sleep(sleeper->work, sleeper->blind);
    else
        pl_wait_leave(&sleeper->wait);
    return code;
}

/* Done by whoever ends the future, so that a queue never gives away a place that is about to be
 * taken back. */
static void wake(pl_sleeper *sleeper)
{
    if (atomic_exchange(&sleeper->awake, 1) != 0)
        return;
    pl_wait_leave(&sleeper->wait);
    pl_queue_wake(sleeper->work, sleeper->blind);
}

static void on_end(pl_listener *listener)
{
    pl_sleeper *sleeper = ((waker *)listener)->sleeper;
    wake(sleeper);
    pl_futex_wake(&sleeper->awake, 1);
}

/* The graph does not know the dynamic linker's lock, so a wait that lasts looks for itself. */
static bool holds_up_linker(pl_sleeper *sleeper, double since)
{
    if (!sleeper->in_linker || sleeper->awake || pl_now() - since < PL_STALL_TIME)
        return false;
    /* Reading files is a cancellation point, and our listeners lie on this stack. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sleeper->in_linker = pl_is_in_linker();
    const bool stuck = sleeper->in_linker && pl_image_linker_awaited();
    pthread_setcancelstate(cancel_state, NULL);
    return stuck;
}

/* False if it gave up, since the wait might never end. */
static bool sleep_with(pl_sleeper *sleeper, waker *wakers)
{
    for (size_t i = 0; i < sleeper->count; i++) {
        wakers[i] = (waker){.listener.notify = on_end, .sleeper = sleeper};
        if (sleeper->futures[i] != NULL)
            pl_listener_add(sleeper->futures[i], &wakers[i].listener);
    }
    const double since = pl_now();
    bool stuck = false;
    for (double left; !sleeper->awake && !stuck && (left = sleeper->deadline - pl_now()) > 0;) {
        const bool keeps_watch = sleeper->blind || sleeper->holder || sleeper->in_linker;
        if (sleeper->holder)
            want_if_room(sleeper);
        pl_dispatch_and_unlock();
        pl_futex_wait(&sleeper->awake, 0,
                      keeps_watch && left > PL_STALL_TIME ? PL_STALL_TIME : left);
        stuck = holds_up_linker(sleeper, since);
        pl_async_lock();
        if (sleeper->blind && !sleeper->awake)
            pl_queues_check_stalls();
    }
    stuck = stuck && !sleeper->awake;
    wake(sleeper);
    for (size_t i = 0; i < sleeper->count; i++)
        if (sleeper->futures[i] != NULL && !pl_future_has_outcome(sleeper->futures[i]))
            pl_listener_remove(sleeper->futures[i], &wakers[i].listener);
    return !stuck;
}

static int sleep_for(plait_future *const *futures, size_t count, double deadline)
{
    if (pl_self.context.lineage.never_waits)
        return pl_fail(PLAIT_EDEADLOCK, "this call would block an event loop's thread; wait in a "
                                        "callback, or on another thread");
    waker one;
    waker *wakers = count == 1 ? &one : calloc(count, sizeof *wakers);
    if (wakers == NULL)
        return pl_fail_memory();
    pl_sleeper sleeper = {.wait = {.kind = PL_HOLD_WORK,
                                   .endless = deadline >= PLAIT_FOREVER,
                                   .count = count,
                                   .needs = futures,
                                   .need = need},
                          .futures = futures,
                          .count = count,
                          .deadline = deadline,
                          .work = pl_future_of(pl_hold_work()),
                          .holder = pl_holds_lock_or_object(),
                          .in_linker = deadline >= PLAIT_FOREVER};
    int code = fall_asleep(&sleeper);
    if (code == PLAIT_OK && !sleep_with(&sleeper, wakers))
        code = pl_fail(PLAIT_EDEADLOCK,
                       "this wait is in a constructor or a destructor, which holds the "
                       "dynamic linker's lock, and the work may need that lock; wait after dlopen "
                       "or dlclose has returned");
    if (wakers != &one)
        free(wakers);
    return code;
}

static size_t first_ended(plait_future *const *futures, size_t count)
{
    size_t i = 0;
    while (i < count && (futures[i] == NULL || !pl_future_ended(futures[i])))
        i++;
    return i;
}

static void spin_briefly(const plait_future *future, double timeout)
{
    static const _Atomic uint32_t never;
    /* More waits are likely to follow. Unless the worker gets ahead, each would take a cache line
     * from it just as it writes there. */
    if ((uintptr_t)future != pl_latest_submitted)
        pl_spin_while(&never, 0, pl_sooner(timeout, HEAD_START_SECONDS));
    const uint32_t state = atomic_load_explicit(&future->state, memory_order_relaxed);
    if ((state & PL_ENDED) == 0)
        pl_spin_while(&future->state, state, pl_sooner(timeout, SPIN_SECONDS));
}

/* Background work does not spin: it must first give up its place. */
static void spin_for(const plait_future *future, double timeout, double deadline)
{
    const pl_lineage *lineage = &pl_self.context.lineage;
    if (future->origin->type->run == NULL || lineage->running != NULL || lineage->never_waits ||
        !pl_queues_may_spin())
        return;
    pl_queue_hurry(future->origin->queue, false);
    /* In a run of short calls each spin would succeed, and a worker would never get this CPU. */
    if (!pl_queue_fills_cpus(future->origin->queue))
        spin_briefly(future, timeout);
    if (pl_future_has_outcome(future))
        return;
    const double until = pl_sooner(deadline, pl_now() + YIELD_SECONDS);
    while (!pl_future_has_outcome(future) && pl_now() < until)
        sched_yield();
}

static int sleep_unless_ended(plait_future *const *futures, size_t count, double deadline)
{
    struct pl_work_queue *hurried = NULL;
    for (size_t i = 0; i < count; i++)
        if (futures[i] != NULL && futures[i]->origin->queue != hurried)
            pl_queue_hurry(hurried = futures[i]->origin->queue, true);
    pl_async_lock();
    size_t i = 0;
    while (i < count && (futures[i] == NULL || !pl_future_listen(futures[i])))
        i++;
    const int code = i == count ? sleep_for(futures, count, deadline) : PLAIT_OK;
    pl_dispatch_and_unlock();
    return code;
}

/* `*deadline` is 0 until the first wait that needs the clock. */
static int wait_until(plait_future *const *futures, size_t count, double timeout, double *deadline,
                      size_t *index)
{
    int code = PLAIT_OK;
    size_t first = first_ended(futures, count);
    if (first == count && timeout > 0) {
        if (*deadline == 0)
            *deadline = timeout < PLAIT_FOREVER ? pl_now() + timeout : timeout;
        if (count == 1)
            spin_for(futures[0], timeout, *deadline);
        if (first_ended(futures, count) == count)
            code = sleep_unless_ended(futures, count, *deadline);
        for (size_t i = 0; i < count; i++)
            if (futures[i] != NULL)
                pl_queue_waited(futures[i]->origin->queue);
        first = first_ended(futures, count);
    }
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
            return wait_until(futures, count, timeout, &(double){0}, index);
    return pl_fail(PLAIT_ENOTFOUND, "plait_future_wait_any was given no future to wait for");
}

int plait_future_wait_all(plait_future *const *futures, size_t count, double timeout)
{
    if (futures == NULL && count > 0)
        return pl_fail_null(__func__);
    int code = pl_check_timeout(timeout);
    double deadline = 0;
    for (size_t i = 0, index; i < count && code == PLAIT_OK; i++)
        if (futures[i] != NULL)
            code = wait_until(&futures[i], 1, timeout, &deadline, &index);
    return code;
}

int plait_future_wait(plait_future *future, double timeout)
{
    return future == NULL ? pl_fail_null(__func__) : plait_future_wait_all(&future, 1, timeout);
}

int plait_future_get(plait_future *future, plait_bytes *value)
{
    if (value != NULL)
        *value = (plait_bytes){0};
    if (future == NULL)
        return pl_fail_null(__func__);
    const int code = pl_future_ended(future) ? PLAIT_OK : plait_future_wait(future, PLAIT_FOREVER);
    if (code != PLAIT_OK)
        return code;
    if (!pl_future_has_outcome(future) || future->error != NULL)
        return pl_fail_taking(pl_future_error(future));
    if (value != NULL)
        *value = future->value;
    return PLAIT_OK;
}
