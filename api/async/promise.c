/* Futures that the user's own code completes: promises and continuations. */
#include "async/queue.h"
#include "async/work.h"
#include "base/error.h"
#include "settings/log.h"

#include <stdlib.h>
#include <string.h>

struct plait_promise {
    plait_future future;
    bool completed;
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
    *promise = pl_future_new(sizeof **promise);
    *future = *promise == NULL ? NULL : pl_future_keep(&(*promise)->future);
    return *promise == NULL ? pl_fail_memory() : PLAIT_OK;
}

void plait_promise_free(plait_promise *promise)
{
    if (promise == NULL || promise->fn != NULL)
        return;
    pl_async_lock();
    if (!pl_future_ended(&promise->future))
        pl_future_end(&promise->future,
                      pl_outcome_failed(PLAIT_ELOST, "the promise was freed without a result"));
    pl_dispatch_and_unlock();
    plait_future_free(&promise->future);
}

static int complete(plait_promise *promise, pl_outcome outcome)
{
    int code = PLAIT_OK;
    pl_async_lock();
    if (promise->completed)
        code = pl_fail(PLAIT_ESTATE, "the promise was completed already");
    else if (pl_future_ended(&promise->future))
        code = pl_fail_with(promise->future.outcome.error);
    else if (promise->fn != NULL)
        promise->held_back = outcome;
    else
        pl_future_end(&promise->future, outcome);
    promise->completed |= code == PLAIT_OK;
    pl_dispatch_and_unlock();
    if (code != PLAIT_OK)
        pl_outcome_free(&outcome);
    return code;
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
    pl_queue_add((plait_future *)listener);
}

static int chain(plait_future *work, plait_future *antecedent)
{
    pl_async_lock();
    const int code = pl_queue_join(work, PL_CONTINUATIONS,
                                   (unsigned)work->scope->core[PL_SET_BACKGROUND_JOBS].integer);
    if (code == PLAIT_OK) {
        work->antecedent = pl_future_keep(antecedent);
        work->on_antecedent.notify = antecedent_ended;
        if (pl_future_ended(antecedent))
            pl_queue_add(work);
        else
            TAILQ_INSERT_TAIL(&antecedent->listeners, &work->on_antecedent, link);
    }
    pl_dispatch_and_unlock();
    return code;
}

int plait_future_then(plait_future *future, plait_then_fn *fn, void *context, plait_future **next)
{
    if (next != NULL)
        *next = NULL;
    if (future == NULL || fn == NULL)
        return pl_fail_null(__func__);
    plait_promise *made = pl_future_new(sizeof *made);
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
