/* Callers that are blocked. Each waits for a promise, so that libplait knows of the wait, and runs
 * other background work in its place. Slots are handed over in the order of asking. */
#include "loop.h"

typedef struct pl_loop_waiter {
    plait_promise *promise; /* NULL once the wait is over */
    plait_loop_task *task;  /* NULL once it is queued */
    uint64_t emptied;       /* the loop's count when the wait began */
    TAILQ_ENTRY(pl_loop_waiter) link;
} pl_loop_waiter;

bool pl_loop_has_room(const plait_loop *loop)
{
    return loop->state == PL_NEW || loop->pending < loop->concurrency;
}

void pl_loop_enqueue(plait_loop *loop, plait_loop_task *task)
{
    STAILQ_INSERT_TAIL(&loop->queued, task, link);
    loop->pending++;
    pl_loop_ring(loop);
}

static int fail_timeout(const plait_loop *loop, pl_goal goal, double timeout)
{
    if (goal == PL_ROOM)
        return plait_error_set(PLAIT_ETIMEOUT, "none of the loop's %zu slots came free in %g s",
                               loop->concurrency, timeout);
    return plait_error_set(PLAIT_ETIMEOUT, "the loop has not %s after %g s; tasks left: %zu",
                           goal == PL_STOP ? "stopped" : "drained", timeout, loop->pending);
}

int pl_loop_block(plait_loop *loop, pl_goal goal, plait_loop_task *task, double timeout)
{
    if (timeout <= 0)
        return fail_timeout(loop, goal, timeout);
    pl_loop_waiter self = {.task = task, .emptied = loop->emptied};
    plait_future *future = NULL;
    int code = plait_promise_new(&self.promise, &future);
    if (code != PLAIT_OK)
        return code;
    TAILQ_INSERT_TAIL(&loop->waiters[goal], &self, link);
    pthread_mutex_unlock(&loop->mutex);
    code = plait_future_wait(future, timeout);
    plait_future_free(future);
    pthread_mutex_lock(&loop->mutex);
    if (self.promise == NULL)
        return self.task == NULL ? PLAIT_OK
                                 : plait_error_set(PLAIT_ESTATE, "the loop was shut down while "
                                                                 "this task waited for a slot");
    TAILQ_REMOVE(&loop->waiters[goal], &self, link);
    /* Ending a future may run watches, and those of this loop's tasks take its mutex. */
    pthread_mutex_unlock(&loop->mutex);
    plait_promise_free(self.promise);
    pthread_mutex_lock(&loop->mutex);
    return code == PLAIT_ETIMEOUT ? fail_timeout(loop, goal, timeout) : code;
}

static bool is_reached(const plait_loop *loop, pl_goal goal, const pl_loop_waiter *waiter)
{
    if (goal == PL_ROOM)
        return pl_loop_has_room(loop) || loop->state != PL_RUNNING;
    return goal == PL_EMPTY ? loop->emptied != waiter->emptied : loop->state == PL_STOPPED;
}

void pl_loop_unblock(plait_loop *loop)
{
    for (pl_goal goal = 0; goal < PL_GOALS; goal++) {
        for (pl_loop_waiter *waiter; (waiter = TAILQ_FIRST(&loop->waiters[goal])) != NULL &&
                                     is_reached(loop, goal, waiter);) {
            TAILQ_REMOVE(&loop->waiters[goal], waiter, link);
            if (goal == PL_ROOM && loop->state == PL_RUNNING) {
                pl_loop_enqueue(loop, waiter->task);
                waiter->task = NULL;
            }
            plait_promise *promise = waiter->promise;
            waiter->promise = NULL;
            pthread_mutex_unlock(&loop->mutex);
            plait_promise_resolve(promise, NULL, 0);
            plait_promise_free(promise);
            pthread_mutex_lock(&loop->mutex);
        }
    }
}
