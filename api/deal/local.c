/* Carries chunks to threads of this process: the calling thread itself, or a team. */
#include "deal/dealer.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "deal/stream.h"
#include "job/executor.h"
#include "team/gate.h"
#include "team/team.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void run_chunk(const pl_dealer *dealer, pl_chunk *chunk, unsigned worker)
{
    pl_job *job = dealer->shared.job;
    pl_cursor cursor = {0};
    pl_executor executor;
    pl_executor_enter(&executor, job, &cursor, worker);
    pl_pace pace = {.start = pl_now(), .budget = dealer->shared.session.chunk_seconds};
    size_t at = chunk->from;
    while (pl_pace_next(&pace, &cursor, at, pl_min(chunk->to, pl_calls_allowed(job, chunk->block))))
        at = pl_execute_here(&executor, chunk->block, at);
    pl_executor_leave(&executor);
    chunk->done = at - chunk->from;
    chunk->seconds = pl_now() - pace.start;
    if (chunk->done > 0)
        pl_job_observe(
            job, (plait_event){.kind = PLAIT_EVENT_CHUNK, .start = pace.start, .worker = worker},
            chunk->block, chunk->from, at);
}

static int settle(pl_dealer *dealer, pl_chunk *chunk)
{
    pl_stream_finished(dealer->stream, chunk->block, chunk->from, chunk->from + chunk->done);
    return pl_dealer_settle(dealer, chunk, chunk->done, chunk->seconds, "no item could start");
}

static int inline_send(pl_dealer *dealer, pl_chunk *chunk)
{
    run_chunk(dealer, chunk, 0);
    return settle(dealer, chunk);
}

static int inline_wait(pl_dealer *dealer)
{
    const int ready = pl_dealer_poll(&dealer->shared.session, NULL, 0, PLAIT_FOREVER);
    return ready < 0 ? plait_last_error()->code : PLAIT_OK;
}

const pl_carrier pl_carrier_inline = {true, NULL, inline_send, inline_wait, NULL};

typedef struct queue {
    pl_dealer *dealer;
    pl_driver driver;
    int bell; /* rings while `back` has chunks, or the team has given up */
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    pl_chunk *out;
    pl_chunk **out_end;
    pl_chunk *back;
    bool closed;
} queue;

static void serve(void *context, unsigned member)
{
    queue *ours = context;
    /* If the backend has failed, members that are in already leave only when the dealer wakes. */
    if (pl_job_stopped(ours->dealer->shared.job))
        pl_bell_ring(ours->bell);
    pthread_mutex_lock(&ours->mutex);
    while (!ours->closed) {
        pl_chunk *chunk = ours->out;
        if (chunk == NULL) {
            pthread_cond_wait(&ours->filled, &ours->mutex);
            continue;
        }
        ours->out = chunk->queued;
        if (ours->out == NULL)
            ours->out_end = &ours->out;
        pthread_mutex_unlock(&ours->mutex);
        run_chunk(ours->dealer, chunk, member);
        pthread_mutex_lock(&ours->mutex);
        chunk->queued = ours->back;
        ours->back = chunk;
        if (chunk->queued == NULL) {
            pthread_mutex_unlock(&ours->mutex);
            pl_bell_ring(ours->bell);
            pthread_mutex_lock(&ours->mutex);
        }
    }
    pthread_mutex_unlock(&ours->mutex);
}

static void lead_team(void *context)
{
    queue *ours = context;
    pl_job *job = ours->dealer->shared.job;
    pl_gate *gate = pl_gate_take(job);
    if (gate != NULL) {
        pl_gate_run(gate, job, serve, ours);
        pl_gate_give_back(gate);
    }
    pl_bell_ring(ours->bell);
}

static void free_queue(queue *ours)
{
    close(ours->bell);
    pthread_cond_destroy(&ours->filled);
    pthread_mutex_destroy(&ours->mutex);
    free(ours);
}

static int team_open(pl_dealer *dealer)
{
    queue *ours = malloc(sizeof *ours);
    if (ours == NULL)
        return pl_fail_memory();
    *ours = (queue){.dealer = dealer,
                    .driver = {.job = dealer->shared.job, .body = lead_team, .context = ours},
                    .bell = pl_bell_open(),
                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                    .filled = PTHREAD_COND_INITIALIZER,
                    .out_end = &ours->out};
    if (ours->bell < 0) {
        const int code = pl_fail_errno(errno, "cannot make a descriptor for a stream");
        free(ours);
        return code;
    }
    dealer->shared.session.depth = 3;
    dealer->shared.session.chunk_seconds = 1e-3;
    dealer->state = ours;
    if (pl_driver_start(&ours->driver))
        return PLAIT_OK;
    free_queue(ours);
    return plait_last_error()->code;
}

static int team_send(pl_dealer *dealer, pl_chunk *chunk)
{
    queue *ours = dealer->state;
    pthread_mutex_lock(&ours->mutex);
    chunk->queued = NULL;
    *ours->out_end = chunk;
    ours->out_end = &chunk->queued;
    pthread_mutex_unlock(&ours->mutex);
    pthread_cond_signal(&ours->filled);
    return PLAIT_OK;
}

static int team_wait(pl_dealer *dealer)
{
    queue *ours = dealer->state;
    struct pollfd bell = {.fd = ours->bell, .events = POLLIN};
    const int ready = pl_dealer_poll(&dealer->shared.session, &bell, 1, PLAIT_FOREVER);
    if (ready <= 0)
        return ready < 0 ? plait_last_error()->code : PLAIT_OK;
    pl_bell_clear(ours->bell);
    pthread_mutex_lock(&ours->mutex);
    pl_chunk *chunk = ours->back;
    ours->back = NULL;
    pthread_mutex_unlock(&ours->mutex);
    int code = PLAIT_OK;
    for (pl_chunk *next; chunk != NULL && code == PLAIT_OK; chunk = next) {
        next = chunk->queued;
        code = settle(dealer, chunk);
    }
    return code;
}

static void team_close(pl_dealer *dealer)
{
    queue *ours = dealer->state;
    pthread_mutex_lock(&ours->mutex);
    ours->closed = true;
    pthread_mutex_unlock(&ours->mutex);
    pthread_cond_broadcast(&ours->filled);
    pl_background_wait(ours->driver.thread);
    free_queue(ours);
}

const pl_carrier pl_carrier_team = {true, team_open, team_send, team_wait, team_close};
