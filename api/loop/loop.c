/* The calls that other threads make of a loop. */
#include "loop.h"

#include "common/futex.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For a wait that was refused, for lack of memory or of threads, and that cannot be given up. */
#define RETRY_SECONDS 1e-3

static unsigned forks;

static void count_fork(void)
{
    forks++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static int fail_shut_down(void)
{
    return plait_error_set(PLAIT_ESTATE, "the loop was shut down");
}

static int fail_not_started(void)
{
    return plait_error_set(PLAIT_ESTATE, "the loop's tasks cannot finish before plait_loop_start");
}

static bool may_wait(void)
{
    const int forbidden = plait_forbid_waits(1);
    plait_forbid_waits(forbidden);
    return !forbidden;
}

/* A call that may block is refused on a loop's thread even if it would not have, so that the
 * mistake shows in the first test and not under load. */
static int check(const plait_loop *loop, double timeout, const char *function)
{
    if (loop == NULL) {
        plait_error_set(PLAIT_EINVAL, "%s: the loop is NULL", function);
        return PLAIT_EINVAL;
    }
    if (isnan(timeout) || timeout < 0)
        return plait_error_set(PLAIT_EINVAL, "%s: a timeout is 0 or more seconds", function);
    if (loop->forks != forks)
        return plait_error_set(PLAIT_ESTATE, "%s: this loop is the parent process's", function);
    if (timeout > 0 && !may_wait())
        return plait_error_set(PLAIT_EDEADLOCK,
                               "%s would block an event loop's thread; call it on another thread",
                               function);
    return PLAIT_OK;
}

/* Fails, as every call does, in a scope with a bad setting. One that is `known` is left NULL. */
static int capture(plait_scope **scope, const plait_scope *known)
{
    int code = plait_scope_capture(scope);
    if (code == PLAIT_OK && *scope != known) {
        code = plait_scope_adopt(*scope);
        plait_pop();
        if (code == PLAIT_OK)
            return code;
    }
    plait_scope_free(*scope);
    *scope = NULL;
    return code;
}

int plait_loop_new(plait_loop **loop, size_t concurrency)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (loop != NULL)
        *loop = NULL;
    if (loop == NULL || concurrency == 0)
        return plait_error_set(PLAIT_EINVAL, "plait_loop_new needs a place for the loop, and a "
                                             "concurrency of at least 1");
    plait_loop *made = calloc(1, sizeof *made);
    if (made == NULL)
        return pl_loop_fail_memory();
    const int code = capture(&made->scope, NULL);
    if (code != PLAIT_OK) {
        free(made);
        return code;
    }
    pthread_once(&once, watch_forks);
    made->concurrency = concurrency;
    made->forks = forks;
    made->references = 1;
    pthread_mutex_init(&made->mutex, NULL);
    STAILQ_INIT(&made->queued);
    STAILQ_INIT(&made->spare);
    STAILQ_INIT(&made->resumed);
    STAILQ_INIT(&made->finished);
    STAILQ_INIT(&made->resumed_here);
    for (size_t goal = 0; goal < PL_GOALS; goal++)
        TAILQ_INIT(&made->waiters[goal]);
    *loop = made;
    return PLAIT_OK;
}

static pl_loop_state state_of(plait_loop *loop)
{
    pthread_mutex_lock(&loop->mutex);
    const pl_loop_state state = loop->state;
    pthread_mutex_unlock(&loop->mutex);
    return state;
}

void plait_loop_free(plait_loop *loop)
{
    if (loop == NULL || loop->forks != forks)
        return;
    if (plait_loop_shutdown(loop, may_wait() ? PLAIT_FOREVER : 0) != PLAIT_OK &&
        state_of(loop) == PL_NEW)
        plait_log(PLAIT_LOG_ERROR, "a loop's queued tasks were dropped: %s",
                  plait_last_error()->message);
    while (may_wait() && state_of(loop) == PL_DRAINING)
        pl_sleep(RETRY_SECONDS);
    pl_loop_release(loop);
}

int plait_loop_start(plait_loop *loop)
{
    int code = check(loop, 0, __func__);
    if (code != PLAIT_OK)
        return code;
    pthread_mutex_lock(&loop->mutex);
    if (loop->state != PL_RUNNING)
        code = loop->state == PL_NEW ? pl_loop_spawn(loop) : fail_shut_down();
    pthread_mutex_unlock(&loop->mutex);
    return code;
}

/* Under the mutex. */
static int admit(plait_loop *loop, const plait_loop_task *wanted, double timeout)
{
    if (loop->state > PL_RUNNING)
        return fail_shut_down();
    plait_loop_task *task = STAILQ_FIRST(&loop->spare);
    if (task != NULL)
        STAILQ_REMOVE_HEAD(&loop->spare, link);
    else if ((task = malloc(sizeof *task)) == NULL)
        return pl_loop_fail_memory();
    *task = *wanted;
    if (pl_loop_has_room(loop) && TAILQ_EMPTY(&loop->waiters[PL_ROOM])) {
        pl_loop_enqueue(loop, task);
        return PLAIT_OK;
    }
    const int code = pl_loop_block(loop, PL_ROOM, task, timeout);
    if (code != PLAIT_OK)
        free(task);
    return code;
}

static int add(plait_loop_task wanted, double timeout, bool must_be_started)
{
    plait_loop *loop = wanted.loop;
    if (wanted.start == NULL)
        return plait_error_set(PLAIT_EINVAL, "a task of a loop needs a function to start it");
    int code = capture(&wanted.scope, loop->scope);
    if (code != PLAIT_OK)
        return code;
    pthread_mutex_lock(&loop->mutex);
    code = must_be_started && loop->state == PL_NEW ? fail_not_started()
                                                    : admit(loop, &wanted, timeout);
    pthread_mutex_unlock(&loop->mutex);
    if (code != PLAIT_OK)
        plait_scope_free(wanted.scope);
    return code;
}

int plait_loop_add(plait_loop *loop, plait_loop_step_fn *start, plait_loop_result_fn *on_result,
                   void *context, double timeout)
{
    const int code = check(loop, timeout, __func__);
    const plait_loop_task task = {
        .loop = loop, .start = start, .on_result = on_result, .context = context};
    return code != PLAIT_OK ? code : add(task, timeout, false);
}

int plait_loop_run(plait_loop *loop, plait_loop_step_fn *start, void *context, void **value)
{
    if (value != NULL)
        *value = NULL;
    plait_loop_task task = {.loop = loop, .start = start, .context = context};
    plait_future *future = NULL;
    int code = check(loop, PLAIT_FOREVER, __func__);
    if (code != PLAIT_OK || (code = plait_promise_new(&task.promise, &future)) != PLAIT_OK)
        return code;
    if ((code = add(task, PLAIT_FOREVER, true)) != PLAIT_OK) {
        plait_promise_free(task.promise);
    } else {
        /* The task is using `context`, so even a wait that is refused cannot be the end of it. */
        while (plait_future_wait(future, PLAIT_FOREVER) != PLAIT_OK)
            pl_sleep(RETRY_SECONDS);
        plait_bytes result;
        if ((code = plait_future_get(future, &result)) == PLAIT_OK && value != NULL)
            memcpy(value, result.data, sizeof *value);
    }
    plait_future_free(future);
    return code;
}

int plait_loop_wait(plait_loop *loop, double timeout)
{
    int code = check(loop, timeout, __func__);
    if (code != PLAIT_OK)
        return code;
    pthread_mutex_lock(&loop->mutex);
    if (loop->pending > 0)
        code = loop->state == PL_NEW ? fail_not_started()
                                     : pl_loop_block(loop, PL_EMPTY, NULL, timeout);
    pthread_mutex_unlock(&loop->mutex);
    return code;
}

int plait_loop_shutdown(plait_loop *loop, double timeout)
{
    int code = check(loop, timeout, __func__);
    if (code != PLAIT_OK)
        return code;
    pthread_mutex_lock(&loop->mutex);
    if (loop->state == PL_NEW && loop->pending == 0)
        loop->state = PL_STOPPED;
    else if (loop->state == PL_NEW)
        code = pl_loop_spawn(loop);
    if (loop->state == PL_RUNNING) {
        loop->state = PL_DRAINING;
        pl_loop_ring(loop);
    }
    if (loop->state == PL_DRAINING)
        code = pl_loop_block(loop, PL_STOP, NULL, timeout);
    pthread_mutex_unlock(&loop->mutex);
    return code;
}
