/* The loop's thread. It works in turns, and takes the mutex once a turn rather than once a task. */
#include "loop.h"

#include "common/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* More than libuv opens for a loop and for itself. */
enum { DESCRIPTORS_NEEDED = 8, STANDARD_STREAMS = 3 };

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static size_t conclude_finished(plait_loop *loop, pl_loop_tasks *concluded)
{
    size_t count = 0;
    for (plait_loop_task *task; (task = STAILQ_FIRST(&loop->finished)) != NULL; count++) {
        STAILQ_REMOVE_HEAD(&loop->finished, link);
        pl_loop_conclude(task);
        STAILQ_INSERT_HEAD(concluded, task, link);
    }
    loop->in_flight -= count;
    return count;
}

static void resume(pl_awaits *resumed)
{
    for (pl_await *await = STAILQ_FIRST(resumed), *next; await != NULL; await = next) {
        next = STAILQ_NEXT(await, link);
        if (await->task != NULL) {
            await->task->await = NULL;
            pl_loop_step(await->task, await->resume);
        }
        free(await);
    }
}

/* Under the mutex. Only a backlog from before the start has more tasks than there are slots. */
static void take_queued(plait_loop *loop, pl_loop_tasks *starting)
{
    if (loop->pending <= loop->concurrency) {
        STAILQ_CONCAT(starting, &loop->queued);
        loop->in_flight = loop->pending;
    }
    for (; loop->in_flight < loop->concurrency && !STAILQ_EMPTY(&loop->queued); loop->in_flight++) {
        plait_loop_task *task = STAILQ_FIRST(&loop->queued);
        STAILQ_REMOVE_HEAD(&loop->queued, link);
        STAILQ_INSERT_TAIL(starting, task, link);
    }
}

static void turn(plait_loop *loop)
{
    pl_loop_tasks concluded = STAILQ_HEAD_INITIALIZER(concluded);
    pl_loop_tasks starting = STAILQ_HEAD_INITIALIZER(starting);
    pl_awaits resumed = STAILQ_HEAD_INITIALIZER(resumed);
    const size_t count = conclude_finished(loop, &concluded);
    STAILQ_CONCAT(&resumed, &loop->resumed_here);

    pthread_mutex_lock(&loop->mutex);
    loop->rung = true;
    loop->pending -= count;
    loop->emptied += count > 0 && loop->pending == 0;
    STAILQ_CONCAT(&loop->spare, &concluded);
    pl_loop_unblock(loop);
    take_queued(loop, &starting);
    STAILQ_CONCAT(&resumed, &loop->resumed);
    const bool drained = loop->state == PL_DRAINING && loop->pending == 0;
    /* A busy thread comes back unasked, which saves those who add a system call. */
    const bool busy = !STAILQ_EMPTY(&starting) || !STAILQ_EMPTY(&resumed) || count > 0;
    loop->rung = busy || drained;
    pthread_mutex_unlock(&loop->mutex);

    if (busy || !STAILQ_EMPTY(&loop->resumed_here))
        pl_loop_turn_soon(loop);
    else
        uv_idle_stop(&loop->next_turn);
    resume(&resumed);
    for (plait_loop_task *task = STAILQ_FIRST(&starting), *next; task != NULL; task = next) {
        next = STAILQ_NEXT(task, link);
        pl_loop_step(task, task->start);
    }
    if (drained)
        uv_walk(&loop->uv, close_handle, NULL);
}

static void on_idle(uv_idle_t *idle)
{
    turn(idle->data);
}

static void on_bell(uv_async_t *bell)
{
    turn(bell->data);
}

/* A handle's callback may open another, and uv_stop may cut a run short. */
static void close_uv(uv_loop_t *uv)
{
    do {
        uv_walk(uv, close_handle, NULL);
        uv_run(uv, UV_RUN_ONCE);
    } while (uv_loop_close(uv) != 0);
}

static void *serve(void *argument)
{
    plait_loop *loop = argument;
    pl_loop_current = loop;
    plait_forbid_waits(1);
    plait_scope_adopt(loop->scope);
    pl_loop_turn_soon(loop);
    while (!uv_is_closing((uv_handle_t *)&loop->bell))
        uv_run(&loop->uv, UV_RUN_ONCE);
    close_uv(&loop->uv);
    plait_error_free(loop->known_error);
    plait_pop();
    pl_loop_current = NULL;

    pthread_mutex_lock(&loop->mutex);
    loop->state = PL_STOPPED;
    STAILQ_CONCAT(&loop->resumed, &loop->resumed_here);
    resume(&loop->resumed); /* only frees them: their tasks have ended */
    pl_loop_unblock(loop);
    pthread_mutex_unlock(&loop->mutex);
    pl_loop_release(loop);
    return NULL;
}

static int init_uv(plait_loop *loop)
{
    int status = uv_loop_init(&loop->uv);
    if (status != 0)
        return status;
    loop->bell.data = loop->next_turn.data = loop;
    loop->on_turn = on_idle;
    uv_idle_init(&loop->uv, &loop->next_turn);
    if ((status = uv_async_init(&loop->uv, &loop->bell, on_bell)) != 0)
        close_uv(&loop->uv);
    return status;
}

/* libuv aborts if it cannot open its first pipe, or if it later closes a descriptor below 3. So
 * make sure that there are enough, and fill for good any that the host has closed: libuv opens more
 * for the first socket, and in every forked child. Reads and writes on these fail as before. */
static int open_uv(plait_loop *loop)
{
    int fds[STANDARD_STREAMS + DESCRIPTORS_NEEDED];
    size_t count = 0;
    int status = 0;
    for (; status == 0 && count < sizeof fds / sizeof *fds; count++)
        if ((fds[count] = open("/", O_PATH | O_CLOEXEC)) < 0)
            status = uv_translate_sys_error(errno);
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= STANDARD_STREAMS)
            close(fds[i]);
    return status == 0 ? init_uv(loop) : status;
}

/* The host's signals are not for this thread, and a write to a closed socket is only an error. */
static int start_thread(plait_loop *loop)
{
    pthread_t thread;
    const int number = pl_thread_spawn(&thread, 0, serve, loop);
    if (number == 0)
        pthread_detach(thread);
    return uv_translate_sys_error(number);
}

int pl_loop_spawn(plait_loop *loop)
{
    int status = open_uv(loop);
    if (status == 0 && (status = start_thread(loop)) != 0)
        close_uv(&loop->uv);
    if (status != 0)
        return plait_error_set(status == UV_ENOMEM ? PLAIT_ENOMEM : PLAIT_ESYSTEM,
                               "cannot start the loop: %s", uv_strerror(status));
    loop->references++;
    loop->state = PL_RUNNING;
    return PLAIT_OK;
}
