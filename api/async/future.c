/* How a future begins and ends, and who hears of it. */
#include "async/future.h"

#include "base/error.h"
#include "base/global.h"
#include "common/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct pl_watch {
    void (*wake)(void *context);
    void *context;
    STAILQ_ENTRY(pl_watch) link;
} pl_watch;

/* The futures that have ended since the lock was taken. The list holds a reference to each. */
static plait_future *just_ended;

int pl_fail_null(const char *function)
{
    return pl_fail(PLAIT_EINVAL, "%s: an argument is NULL", function);
}

pl_outcome pl_outcome_failed(int code, const char *message)
{
    const plait_error *error = pl_error_plain(code, "%s", message);
    return (pl_outcome){.error = error};
}

pl_outcome pl_outcome_copied(const void *bytes, size_t size)
{
    void *copy = malloc(size);
    return (pl_outcome){.value = {copy != NULL ? memcpy(copy, bytes, size) : NULL, size}};
}

void pl_outcome_free(pl_outcome *outcome)
{
    plait_error_free(outcome->error);
    if (!outcome->borrowed)
        free((void *)outcome->value.data);
    *outcome = (pl_outcome){0};
}

void *pl_future_new(size_t size, size_t extra)
{
    plait_future *future = malloc(size + extra);
    if (future == NULL)
        return NULL;
    memset(future, 0, size);
    pl_watch_forks();
    atomic_init(&future->references, 1);
    future->forks = pl_forks;
    future->bell = -1;
    TAILQ_INIT(&future->listeners);
    STAILQ_INIT(&future->watches);
    return future;
}

static bool has_bell(const plait_future *future)
{
    return future->bell >= 0 && future->bell_forks == pl_forks;
}

plait_future *pl_future_keep(plait_future *future)
{
    atomic_fetch_add_explicit(&future->references, 1, memory_order_relaxed);
    return future;
}

void plait_future_free(plait_future *future)
{
    if (future == NULL || atomic_fetch_sub(&future->references, 1) != 1)
        return;
    if (future->destroy != NULL)
        future->destroy(future);
    if (has_bell(future))
        close(future->bell);
    if (pl_future_has_outcome(future))
        pl_outcome_free(&future->outcome);
    pl_cancel_destroy(&future->cancel);
    plait_scope_free(future->scope);
    if (future->item_scopes[0] != NULL) {
        plait_scope_free(future->item_scopes[0]);
        plait_scope_free(future->item_scopes[1]);
    }
    free(future);
}

void pl_async_lock(void)
{
    pl_global_lock(PL_GLOBAL_WAITS);
}

static void follow_up(plait_future *future)
{
    for (pl_watch *watch = STAILQ_FIRST(&future->watches), *next; watch != NULL; watch = next) {
        next = STAILQ_NEXT(watch, link);
        watch->wake(watch->context);
        free(watch);
    }
    plait_future_free(future->antecedent);
    plait_future_free(future);
}

void pl_async_unlock(void)
{
    plait_future *future = just_ended;
    just_ended = NULL;
    pl_global_unlock(PL_GLOBAL_WAITS);
    for (plait_future *next; future != NULL; future = next) {
        next = future->next_ended;
        follow_up(future);
    }
}

void pl_future_end(plait_future *future, pl_outcome outcome)
{
    future->outcome = outcome;
    atomic_fetch_or_explicit(&future->state, PL_ENDED, memory_order_release);
    if (has_bell(future))
        pl_bell_ring(future->bell);
    for (pl_listener *listener; (listener = TAILQ_FIRST(&future->listeners)) != NULL;) {
        TAILQ_REMOVE(&future->listeners, listener, link);
        listener->notify(listener);
    }
    future->next_ended = just_ended;
    just_ended = pl_future_keep(future);
}

bool pl_future_end_unheard(plait_future *future, pl_outcome outcome)
{
    future->outcome = outcome;
    uint32_t state = atomic_load_explicit(&future->state, memory_order_relaxed);
    do {
        if ((state & PL_HEARD) != 0)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&future->state, &state, state | PL_ENDED,
                                                    memory_order_release, memory_order_relaxed));
    plait_future_free(future->antecedent);
    return true;
}

bool pl_future_listen(plait_future *future)
{
    return future->forks != pl_forks ||
           (atomic_fetch_or_explicit(&future->state, PL_HEARD, memory_order_acquire) & PL_ENDED);
}

const plait_error *pl_future_error(const plait_future *future)
{
    if (pl_future_has_outcome(future))
        return plait_error_keep(future->outcome.error);
    return pl_error_plain(PLAIT_ESTATE,
                          "this work was unfinished when the process forked, and is the parent's");
}

int plait_future_fd(plait_future *future, int *fd)
{
    if (future == NULL || fd == NULL)
        return pl_fail_null(__func__);
    int code = PLAIT_OK;
    pl_async_lock();
    const bool ended = pl_future_listen(future);
    if (!has_bell(future)) {
        future->bell_forks = pl_forks;
        future->bell = pl_bell_open();
        if (future->bell < 0)
            code = pl_fail_errno(errno, "cannot make a descriptor for a future");
        else if (ended)
            pl_bell_ring(future->bell);
    }
    *fd = future->bell;
    pl_async_unlock();
    return code;
}

int plait_future_watch(plait_future *future, void (*wake)(void *context), void *context)
{
    if (future == NULL || wake == NULL)
        return pl_fail_null(__func__);
    pl_async_lock();
    const bool ended = pl_future_listen(future);
    pl_watch *watch = ended ? NULL : malloc(sizeof *watch);
    if (watch != NULL) {
        *watch = (pl_watch){.wake = wake, .context = context};
        STAILQ_INSERT_TAIL(&future->watches, watch, link);
    }
    pl_async_unlock();
    if (ended)
        wake(context);
    return ended || watch != NULL ? PLAIT_OK : pl_fail_memory();
}
