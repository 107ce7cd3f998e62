/* Futures that the user's own code completes: promises and continuations; and cancelling. */
#include "async/queue.h"
#include "base/error.h"
#include "common/futex.h"
#include "settings/log.h"

#include <stdlib.h>
#include <string.h>

struct plait_promise {
    union {
        plait_future future;
        pl_continuation continuation;
    };
    /* A continuation's future ends only when its function has returned. */
    pl_outcome held_back;
    plait_then_fn *fn;
    void *context;
    atomic_bool completed;
    bool unwatched;
};

static plait_promise *new_promise(const pl_origin *origin, unsigned references)
{
    plait_promise *made = pl_future_new(origin, references, 0, sizeof *made);
    if (made != NULL)
        memset(&made->future + 1, 0, sizeof *made - sizeof made->future);
    return made;
}

int plait_promise_new(plait_promise **promise, plait_future **future)
{
    static const pl_work_type no_work;
    static const pl_origin nowhere = {.type = &no_work};
    if (promise == NULL || future == NULL)
        return pl_fail_null(__func__);
    *promise = new_promise(&nowhere, 2);
    *future = (plait_future *)*promise;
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
    else
        plait_future_free(&promise->future);
}

static int complete(plait_promise *promise, pl_outcome outcome)
{
    plait_future *future = &promise->future;
    if (promise->fn == NULL && claim(future)) {
        promise->completed = true;
        /* Whoever sees the end may free the promise. */
        pl_future_complete(pl_future_keep(future), outcome);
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

static void run_continuation(plait_future *future, struct pl_single *latest, pl_outcome *outcome)
{
    (void)latest;
    plait_promise *next = (plait_promise *)future;
    const uint64_t mark = pl_error_mark();
    const int returned = next->fn(next->continuation.antecedent, next, next->context);
    *outcome = next->held_back;
    if (returned != 0) {
        pl_outcome_free(outcome);
        outcome->error = pl_error_of_callback(mark, returned, "a continuation");
    }
    if (outcome->error != NULL && next->unwatched)
        pl_log(PLAIT_LOG_ERROR, "%s", outcome->error->message);
}

static void antecedent_ended(pl_listener *listener)
{
    plait_future *work =
        (plait_future *)(void *)((char *)listener - offsetof(pl_continuation, on_antecedent));
    work->chained = false;
    pl_queue_add(work);
}

static void chain(pl_continuation *work, plait_future *antecedent)
{
    work->antecedent = pl_future_keep(antecedent);
    bool ended = pl_future_ended(antecedent);
    if (!ended) {
        pl_async_lock();
        ended = pl_future_listen(antecedent);
        if (!ended) {
            work->future.chained = true;
            work->on_antecedent.notify = antecedent_ended;
            pl_listener_add(antecedent, &work->on_antecedent);
        }
        pl_async_unlock();
    }
    if (ended)
        pl_queue_submit(&work->future);
    pl_latest_submitted = (uintptr_t)work;
}

static struct pl_work_queue *queue_of_continuations(plait_scope *scope)
{
    return pl_queue_for(scope, PL_CONTINUATIONS,
                        (unsigned)scope->core[PL_SET_BACKGROUND_JOBS].integer);
}

int plait_future_then(plait_future *future, plait_then_fn *fn, void *context, plait_future **next)
{
    static const pl_work_type continuations = {
        .kind = PL_CONTINUATION, .run = run_continuation, .queue_in = queue_of_continuations};
    if (next != NULL)
        *next = NULL;
    if (future == NULL || fn == NULL)
        return pl_fail_null(__func__);
    const pl_origin *origin = pl_origin_take(&continuations, NULL);
    if (origin == NULL)
        return plait_last_error()->code;
    plait_promise *made = new_promise(origin, next != NULL ? 2 : 1);
    if (made == NULL)
        return pl_fail_memory();
    made->fn = fn;
    made->context = context;
    made->unwatched = next == NULL;
    chain(&made->continuation, future);
    if (next != NULL)
        *next = &made->future;
    return PLAIT_OK;
}

/* True if the work will not run, and so it falls to this thread to end it. */
static bool withdraw(plait_future *work)
{
    bool withdrawn = false;
    pl_async_lock();
    if (work->chained) {
        pl_continuation *chained = (pl_continuation *)work;
        pl_listener_remove(chained->antecedent, &chained->on_antecedent);
        work->chained = false;
        withdrawn = true;
    } else if (work->origin->type->kind == PL_CONTINUATION) {
        withdrawn = pl_queue_remove(work);
    } else {
        pl_queue_cancelled(work); /* the job still runs, to fill in `status` and `out_bytes` */
    }
    pl_dispatch_and_unlock();
    return withdrawn;
}

void plait_future_cancel(plait_future *future)
{
    if (future == NULL || pl_future_ended(future))
        return;
    plait_cancel_trigger(&future->cancel);
    const bool is_work = future->origin->type->run != NULL;
    if (is_work ? withdraw(future) : claim(future))
        pl_future_complete(is_work ? future : pl_future_keep(future),
                           pl_outcome_failed(PLAIT_ECANCELLED, "the future was cancelled"));
}
