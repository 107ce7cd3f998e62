/* A task's life on the loop's thread. */
#include "loop.h"

#include <stdlib.h>

_Thread_local const plait_loop *pl_loop_current;

void pl_loop_release(plait_loop *loop)
{
    if (--loop->references > 0)
        return;
    STAILQ_CONCAT(&loop->spare, &loop->queued);
    for (plait_loop_task *task = STAILQ_FIRST(&loop->spare), *next; task != NULL; task = next) {
        next = STAILQ_NEXT(task, link);
        plait_scope_free(task->scope);
        free(task);
    }
    plait_scope_free(loop->scope);
    pthread_mutex_destroy(&loop->mutex);
    free(loop);
}

/* Before a callback. The error that is kept cannot come back at the same address. */
static void enter(const plait_loop_task *task)
{
    plait_loop *loop = task->loop;
    if (task->scope != NULL)
        plait_scope_adopt(task->scope);
    if (loop->known_error != plait_last_error()) {
        plait_error_free(loop->known_error);
        loop->known_error = plait_error_keep(plait_last_error());
    }
}

static void leave(const plait_loop_task *task)
{
    if (task->scope != NULL)
        plait_pop();
}

/* The error that a callback set before it returned `value`, or else one that gives the value. */
static const plait_error *error_of(const plait_loop *loop, int value)
{
    if (plait_last_error() == loop->known_error || plait_last_error()->code == PLAIT_OK)
        plait_error_set(PLAIT_EFAILED, "it returned %d", value);
    return plait_last_error();
}

static void end(plait_loop_task *task)
{
    task->ended = true;
    if (task->await != NULL)
        task->await->task = NULL;
    STAILQ_INSERT_TAIL(&task->loop->finished, task, link);
    pl_loop_turn_soon(task->loop);
}

void pl_loop_step(plait_loop_task *task, plait_loop_step_fn *step)
{
    enter(task);
    const int returned = step(task, task->context);
    if (returned != 0 && task->ended)
        plait_log(PLAIT_LOG_ERROR, "a loop's task failed after it had ended: %s",
                  error_of(task->loop, returned)->message);
    else if (returned != 0)
        plait_loop_fail(task, error_of(task->loop, returned));
    leave(task);
}

void pl_loop_conclude(plait_loop_task *task)
{
    enter(task);
    if (task->error != NULL)
        plait_log(PLAIT_LOG_ERROR, "a loop's task failed: %s", task->error->message);
    if (task->promise != NULL) {
        if (task->error != NULL)
            plait_promise_reject(task->promise, task->error);
        else
            plait_promise_resolve(task->promise, &task->value, sizeof task->value);
        plait_promise_free(task->promise);
    } else if (task->on_result != NULL) {
        const int returned = task->on_result(task->value, task->error, task->context);
        if (returned != 0)
            plait_log(PLAIT_LOG_ERROR, "a loop's result callback failed: %s",
                      error_of(task->loop, returned)->message);
    }
    leave(task);
    plait_error_free(task->error);
    plait_scope_free(task->scope);
    task->scope = NULL;
}

static int check(const plait_loop_task *task, const char *function)
{
    if (task == NULL)
        return plait_error_set(PLAIT_EINVAL, "%s: the task is NULL", function);
    if (task->loop != pl_loop_current)
        return plait_error_set(PLAIT_ESTATE,
                               "%s belongs on the loop's thread; from another, complete a promise "
                               "that the task awaits",
                               function);
    if (task->ended)
        return plait_error_set(PLAIT_ESTATE, "%s: the task has ended already", function);
    return PLAIT_OK;
}

struct uv_loop_s *plait_loop_uv(plait_loop_task *task)
{
    return task != NULL ? &task->loop->uv : NULL;
}

int plait_loop_finish(plait_loop_task *task, void *value)
{
    const int code = check(task, __func__);
    if (code != PLAIT_OK)
        return code;
    task->value = value;
    end(task);
    return PLAIT_OK;
}

int plait_loop_fail(plait_loop_task *task, const plait_error *error)
{
    const int code = check(task, __func__);
    if (code != PLAIT_OK)
        return code;
    if (error == NULL || error->code == PLAIT_OK)
        return plait_error_set(PLAIT_EINVAL,
                               "plait_loop_fail needs an error; call plait_fail first");
    task->error = plait_error_keep(error);
    end(task);
    return PLAIT_OK;
}

static void resume_from_afar(plait_loop *loop, pl_await *await)
{
    pthread_mutex_lock(&loop->mutex);
    if (loop->state == PL_STOPPED) {
        free(await);
    } else {
        STAILQ_INSERT_TAIL(&loop->resumed, await, link);
        pl_loop_ring(loop);
    }
    pthread_mutex_unlock(&loop->mutex);
}

/* On whichever thread ended the future. */
static void future_ended(void *context)
{
    pl_await *await = context;
    plait_loop *loop = await->loop;
    if (loop == pl_loop_current) {
        STAILQ_INSERT_TAIL(&loop->resumed_here, await, link);
        pl_loop_turn_soon(loop);
    } else {
        resume_from_afar(loop, await);
    }
    pl_loop_release(loop);
}

int plait_loop_await(plait_loop_task *task, plait_future *future, plait_loop_step_fn *resume)
{
    int code = check(task, __func__);
    if (code != PLAIT_OK)
        return code;
    if (future == NULL || resume == NULL)
        return plait_error_set(PLAIT_EINVAL, "plait_loop_await needs a future and a next step");
    if (task->await != NULL)
        return plait_error_set(PLAIT_ESTATE, "the task is awaiting a future already");
    pl_await *await = malloc(sizeof *await);
    if (await == NULL)
        return pl_loop_fail_memory();
    plait_loop *loop = task->loop;
    *await = (pl_await){.loop = loop, .task = task, .resume = resume};
    loop->references++;
    if ((code = plait_future_watch(future, future_ended, await)) == PLAIT_OK) {
        task->await = await;
        return PLAIT_OK;
    }
    free(await);
    pl_loop_release(loop);
    return code;
}
