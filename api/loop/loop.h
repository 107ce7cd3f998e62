/* A loop's state. This library knows nothing of libplait but its public API. */
#ifndef PL_LOOP_LOOP_H
#define PL_LOOP_LOOP_H

#include "common/queue.h"

#include <plait/loop.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

/* A task's wait for a future. It outlives a task that ends first. */
typedef struct pl_await {
    plait_loop *loop;
    plait_loop_task *task; /* NULL once that has ended; the loop's thread alone uses it */
    plait_loop_step_fn *resume;
    STAILQ_ENTRY(pl_await) link;
} pl_await;

struct plait_loop_task {
    plait_loop *loop;
    plait_loop_step_fn *start;
    plait_loop_result_fn *on_result;
    void *context;
    plait_promise *promise; /* for plait_loop_run, in place of `on_result` */
    plait_scope *scope;     /* NULL if it is the loop's own */
    pl_await *await;
    bool ended;
    void *value;
    const plait_error *error;
    STAILQ_ENTRY(plait_loop_task) link;
};

typedef STAILQ_HEAD(pl_loop_tasks, plait_loop_task) pl_loop_tasks;
typedef STAILQ_HEAD(pl_awaits, pl_await) pl_awaits;

typedef enum pl_loop_state { PL_NEW, PL_RUNNING, PL_DRAINING, PL_STOPPED } pl_loop_state;

/* What a blocked caller waits for. */
typedef enum pl_goal { PL_ROOM, PL_EMPTY, PL_STOP, PL_GOALS } pl_goal;

struct plait_loop {
    size_t concurrency;
    unsigned forks;
    plait_scope *scope;
    atomic_size_t references; /* the owner's, the thread's, and one for each watched future */

    pthread_mutex_t mutex;
    pl_loop_state state;
    size_t pending;   /* queued or in flight */
    uint64_t emptied; /* how often that has fallen to 0 */
    bool rung;        /* the thread will look again */
    pl_loop_tasks queued;
    pl_loop_tasks spare;
    pl_awaits resumed;
    TAILQ_HEAD(, pl_loop_waiter) waiters[PL_GOALS];

    /* The thread's own. */
    uv_loop_t uv;
    uv_async_t bell;
    uv_idle_t next_turn;
    uv_idle_cb on_turn;
    size_t in_flight;
    pl_loop_tasks finished;
    pl_awaits resumed_here;         /* by futures that ended on this thread */
    const plait_error *known_error; /* the thread's latest, before the callback that is running */
};

#define pl_loop_fail_memory() plait_error_set(PLAIT_ENOMEM, "out of memory")

/* Has the loop's thread take another turn. This needs the mutex. */
static inline void pl_loop_ring(plait_loop *loop)
{
    if (loop->rung || loop->state == PL_NEW)
        return;
    loop->rung = true;
    uv_async_send(&loop->bell);
}

/* Asks for another turn of the loop from the loop's own thread, which needs no mutex. */
static inline void pl_loop_turn_soon(plait_loop *loop)
{
    if (!uv_is_closing((uv_handle_t *)&loop->next_turn))
        uv_idle_start(&loop->next_turn, loop->on_turn);
}

/* waiters.c. Both need the mutex, and give it up meanwhile. A wait for room queues `task`. */
int pl_loop_block(plait_loop *loop, pl_goal goal, plait_loop_task *task, double timeout);
void pl_loop_unblock(plait_loop *loop);
/* These keep it. */
bool pl_loop_has_room(const plait_loop *loop);
void pl_loop_enqueue(plait_loop *loop, plait_loop_task *task);

/* thread.c. It needs the mutex. */
int pl_loop_spawn(plait_loop *loop);

/* task.c */
extern _Thread_local const plait_loop *pl_loop_current; /* whose thread this is */
void pl_loop_release(plait_loop *loop);
/* On the loop's thread. Concluding runs the result callback. */
void pl_loop_step(plait_loop_task *task, plait_loop_step_fn *step);
void pl_loop_conclude(plait_loop_task *task);

#endif
