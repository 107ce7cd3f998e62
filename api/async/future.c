/* How a future begins and ends, and who hears of it. */
#include "async/future.h"

#include "async/cells.h"
#include "base/error.h"
#include "base/global.h"
#include "common/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct pl_bell {
    pl_listener *listeners;
    int fd;
    unsigned forks; /* a child may have closed its parent's, and reused the number */
} pl_bell;

typedef struct watch {
    pl_listener listener;
    void (*wake)(void *context);
    void *context;
} watch;

/* The watches whose futures have ended since the lock was taken. */
static pl_listener *due;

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
    if (outcome->error != NULL)
        plait_error_free(outcome->error);
    if (!outcome->borrowed)
        free((void *)outcome->value.data);
    *outcome = (pl_outcome){0};
}

void *pl_future_new(const pl_origin *origin, unsigned references, size_t front, size_t size)
{
    uint16_t ticket = 0;
    plait_future *future = pl_cell_new(front, size, &ticket);
    if (future == NULL) {
        pl_origin_free(origin);
        return NULL;
    }
    *future = (plait_future){
        .state = references * PL_REFERENCE, .forks = pl_forks, .origin = origin, .ticket = ticket};
    return future;
}

static bool has_own_bell(const plait_future *future)
{
    return future->has_bell && future->bell->fd >= 0 && future->bell->forks == pl_forks;
}

plait_future *pl_future_keep(plait_future *future)
{
    atomic_fetch_add_explicit(&future->state, PL_REFERENCE, memory_order_relaxed);
    return future;
}

void pl_future_destroy(plait_future *future)
{
    const pl_origin *origin = future->origin;
    if (origin->type->destroy != NULL)
        origin->type->destroy(future);
    if (has_own_bell(future))
        close(future->bell->fd);
    if (future->has_bell)
        free(future->bell);
    if (pl_future_has_outcome(future) && !future->borrowed)
        pl_outcome_free(&(pl_outcome){future->error, future->value, false});
    if (future->cancel.ringing != 0)
        pl_cancel_destroy(&future->cancel);
    pl_cell_free(future, future->ticket);
    pl_origin_free(origin);
}

static bool is_last(uint32_t state)
{
    return state / PL_REFERENCE == 1;
}

void plait_future_free(plait_future *future)
{
    /* The only owner need not take the cache line from the worker to say so. */
    if (future != NULL &&
        (is_last(atomic_load_explicit(&future->state, memory_order_acquire)) ||
         is_last(atomic_fetch_sub_explicit(&future->state, PL_REFERENCE, memory_order_acq_rel))))
        pl_future_destroy(future);
}

static void join_ring(pl_listener **oldest, pl_listener *listener)
{
    if (*oldest == NULL)
        *oldest = listener->previous = listener;
    pl_listener *newest = (*oldest)->previous;
    listener->previous = newest;
    listener->next = *oldest;
    newest->next = (*oldest)->previous = listener;
}

static pl_listener *leave_ring(pl_listener **oldest, pl_listener *listener)
{
    listener->previous->next = listener->next;
    listener->next->previous = listener->previous;
    if (*oldest == listener)
        *oldest = listener->next != listener ? listener->next : NULL;
    return listener;
}

static pl_listener **ring_of(plait_future *future)
{
    return future->has_bell ? &future->bell->listeners : &future->listeners;
}

void pl_listener_add(plait_future *future, pl_listener *listener)
{
    join_ring(ring_of(future), listener);
}

void pl_listener_remove(plait_future *future, pl_listener *listener)
{
    leave_ring(ring_of(future), listener);
}

void pl_async_lock(void)
{
    pl_global_lock(PL_GLOBAL_WAITS);
}

void pl_async_unlock(void)
{
    pl_listener *watches = due;
    due = NULL;
    pl_global_unlock(PL_GLOBAL_WAITS);
    while (watches != NULL) {
        watch *oldest = (watch *)leave_ring(&watches, watches);
        oldest->wake(oldest->context);
        free(oldest);
    }
}

static void write_outcome(plait_future *future, const pl_outcome *outcome)
{
    future->error = outcome->error;
    future->value = outcome->value;
    future->borrowed = outcome->borrowed;
}

void pl_future_end(plait_future *future, const pl_outcome *outcome)
{
    write_outcome(future, outcome);
    atomic_fetch_or_explicit(&future->state, PL_ENDED, memory_order_release);
    if (has_own_bell(future))
        pl_bell_ring(future->bell->fd);
    for (pl_listener **ring = ring_of(future); *ring != NULL;) {
        pl_listener *listener = leave_ring(ring, *ring);
        listener->notify(listener);
    }
}

bool pl_future_end_unheard(plait_future *future, const pl_outcome *outcome, bool *last)
{
    write_outcome(future, outcome);
    uint32_t state = atomic_load_explicit(&future->state, memory_order_relaxed);
    do {
        if ((state & PL_HEARD) != 0)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&future->state, &state,
                                                    (state | PL_ENDED) - PL_REFERENCE,
                                                    memory_order_acq_rel, memory_order_relaxed));
    *last = is_last(state);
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
        return plait_error_keep(future->error);
    return pl_error_plain(PLAIT_ESTATE,
                          "this work was unfinished when the process forked, and is the parent's");
}

static int open_bell(plait_future *future)
{
    const bool ended = pl_future_listen(future);
    pl_bell *bell = future->has_bell ? future->bell : malloc(sizeof *bell);
    if (bell == NULL)
        return pl_fail_memory();
    *bell = (pl_bell){.listeners = *ring_of(future), .fd = pl_bell_open(), .forks = pl_forks};
    future->bell = bell;
    future->has_bell = true;
    if (bell->fd < 0)
        return pl_fail_errno(errno, "cannot make a descriptor for a future");
    if (ended)
        pl_bell_ring(bell->fd);
    return PLAIT_OK;
}

int plait_future_fd(plait_future *future, int *fd)
{
    if (future == NULL || fd == NULL)
        return pl_fail_null(__func__);
    pl_async_lock();
    const int code = has_own_bell(future) ? PLAIT_OK : open_bell(future);
    *fd = has_own_bell(future) ? future->bell->fd : -1;
    pl_async_unlock();
    return code;
}

static void fall_due(pl_listener *listener)
{
    join_ring(&due, listener);
}

int plait_future_watch(plait_future *future, void (*wake)(void *context), void *context)
{
    if (future == NULL || wake == NULL)
        return pl_fail_null(__func__);
    pl_async_lock();
    const bool ended = pl_future_listen(future);
    watch *made = ended ? NULL : malloc(sizeof *made);
    if (made != NULL) {
        *made = (watch){.listener.notify = fall_due, .wake = wake, .context = context};
        pl_listener_add(future, &made->listener);
    }
    pl_async_unlock();
    if (ended)
        wake(context);
    return ended || made != NULL ? PLAIT_OK : pl_fail_memory();
}
