/* Futures that the user's own code completes: promises and continuations; and cancelling. */
#include "async/queue.h"
#include "async/work.h"
#include "base/error.h"
#include "common/futex.h"
#include "settings/log.h"

#include <stdlib.h>
#include <string.h>

struct plait_promise {
    plait_future future;
    atomic_bool completed;
    /* A continuation's future ends only when its function has returned. */
    pl_outcome held_back;
    plait_then_fn *fn;
    void *context;
    bool unwatched;
};

int plait_promise_new(plait_promise **promise, plait_future **future)
{
    if (promise == NULL || future == NULL)
        return pl_fail_null(__func__);
    *promise = pl_future_new(sizeof **promise, 0);
    *future = *promise == NULL ? NULL : pl_future_keep(&(*promise)->future);
    return *promise == NULL ? pl_fail_memory() : PLAIT_OK;
}

/* True if it falls to this thread to end the promise. Otherwise it has ended by the return. */
static bool claim(plait_future *promise)
{
    if (!pl_future_ended(promise) &&
        (atomic_fetch_or(&promise->state, PL_CLAIMED) & PL_CLAIMED) == 0)
        return true;
    for (unsigned tries = 0; !pl_future_ended(promise); tries++)
        pl_back_off(tries);
    return false;
}

void plait_promise_free(plait_promise *promise)
{
    if (promise == NULL || promise->fn != NULL)
        return;
    if (claim(&promise->future))
        pl_future_complete(
            &promise->future,
            pl_outcome_failed(PLAIT_ELOST, "the promise was freed without a result"));
    plait_future_free(&promise->future);
}

static int complete(plait_promise *promise, pl_outcome outcome)
{
    plait_future *future = &promise->future;
    if (promise->fn == NULL && claim(future)) {
        promise->completed = true;
        /* Whoever sees the end may free the promise. */
        pl_future_complete(pl_future_keep(future), outcome);
        plait_future_free(future);
        return PLAIT_OK;
    }
    if (!pl_future_ended(future) && !atomic_exchange(&promise->completed, true)) {
        promise->held_back = outcome;
        return PLAIT_OK;
    }
    pl_outcome_free(&outcome);
    return promise->completed ? pl_fail(PLAIT_ESTATE, "the promise was completed already")
                              : pl_fail_taking(pl_future_error(future));
}

int plait_promise_resolve(plait_promise *promise, const void *value, size_t size)
{
    if (promise == NULL || (value == NULL && size > 0))
        return pl_fail_null(__func__);
    if (size == 0)
        return complete(promise, (pl_outcome){0});
    const pl_outcome outcome = pl_outcome_copied(value, size);
    if (outcome.value.data != NULL)
        return complete(promise, outcome);
    /* Callbacks seldom look at what this returns, so the waiter is told too. */
    pl_fail_memory();
    plait_promise_reject(promise, plait_last_error());
    return pl_fail_memory();
}

int plait_promise_reject(plait_promise *promise, const plait_error *error)
{
    if (promise == NULL || error == NULL)
        return pl_fail_null(__func__);
    if (error->code == PLAIT_OK)
        return pl_fail(PLAIT_EINVAL, "plait_promise_reject needs an error; call plait_fail first");
    return complete(promise, (pl_outcome){.error = plait_error_keep(error)});
}

static pl_outcome run_continuation(plait_future *future)
{
    plait_promise *next = (plait_promise *)future;
    const uint64_t mark = pl_error_mark();
    const int returned = next->fn(future->antecedent, next, next->context);
    pl_outcome outcome = next->held_back;
    if (returned != 0) {
        pl_outcome_free(&outcome);
        outcome.error = pl_error_of_callback(mark, returned, "a continuation");
    }
    if (outcome.error != NULL && next->unwatched)
        pl_log(PLAIT_LOG_ERROR, "%s", outcome.error->message);
    return outcome;
}

static void antecedent_ended(pl_listener *listener)
{
    plait_future *work =
        (plait_future *)(void *)((char *)listener - offsetof(plait_future, on_antecedent));
    work->chained = false;
    pl_queue_add(work);
}

static int chain(plait_future *work, plait_future *antecedent)
{
    const int code = pl_queue_join(work, PL_CONTINUATIONS,
                                   (unsigned)work->scope->core[PL_SET_BACKGROUND_JOBS].integer);
    if (code != PLAIT_OK)
        return code;
    work->antecedent = pl_future_keep(antecedent);
    bool ended = pl_future_ended(antecedent);
    if (!ended) {
        pl_async_lock();
        ended = pl_future_listen(antecedent);
        if (!ended) {
            work->chained = true;
            work->on_antecedent.notify = antecedent_ended;
            TAILQ_INSERT_TAIL(&antecedent->listeners, &work->on_antecedent, link);
        }
        pl_async_unlock();
    }
    if (ended)
        pl_queue_submit(work);
    return PLAIT_OK;
}

int plait_future_then(plait_future *future, plait_then_fn *fn, void *context, plait_future **next)
{
    if (next != NULL)
        *next = NULL;
    if (future == NULL || fn == NULL)
        return pl_fail_null(__func__);
    plait_promise *made = pl_future_new(sizeof *made, 0);
    if (made == NULL)
        return pl_fail_memory();
    made->fn = fn;
    made->context = context;
    made->unwatched = next == NULL;
    int code = pl_work_prepare(&made->future, run_continuation);
    if (code == PLAIT_OK)
        code = chain(&made->future, future);
    if (code == PLAIT_OK && next != NULL)
        *next = &made->future;
    else
        plait_future_free(&made->future);
    return code;
}

static pl_outcome cancelled(void)
{
    return pl_outcome_failed(PLAIT_ECANCELLED, "the future was cancelled");
}

static void cancel_work(plait_future *work)
{
    if (work->chained) {
        TAILQ_REMOVE(&work->antecedent->listeners, &work->on_antecedent, link);
        work->chained = false;
        pl_queue_drop(work, cancelled());
    } else if (work->antecedent == NULL) {
        pl_queue_cancelled(work); /* the job still runs, to fill in `status` and `out_bytes` */
    } else if (pl_queue_remove(work)) {
        pl_queue_drop(work, cancelled());
    }
}

void plait_future_cancel(plait_future *future)
{
    if (future == NULL || pl_future_ended(future))
        return;
    plait_cancel_trigger(&future->cancel);
    if (future->run != NULL) {
        pl_async_lock();
        cancel_work(future);
        pl_dispatch_and_unlock();
    } else if (claim(future)) {
        pl_future_complete(pl_future_keep(future), cancelled());
        plait_future_free(future);
    }
}
