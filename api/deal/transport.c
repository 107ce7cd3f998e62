#include "deal/transport.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "lock/jobs.h"
#include "worker/guard.h"

#include <stdlib.h>

/* A reply is worth spinning for if its calls are this brief, and its trip is this short. */
#define BRIEF_CALLS 50e-6
#define SHORT_TRIP 400e-6

/* How long this thread's latest job waited for its first reply. */
static PL_THREAD_LOCAL double trip_seconds = PLAIT_FOREVER;

static const plait_transport *transport_of(const pl_dealer *dealer)
{
    return &dealer->shared.job->backend->transport;
}

bool pl_self_contained(const pl_job *job, pl_task_name *task)
{
    pl_task_name unwanted;
    return (job->spec.arg == NULL || job->spec.arg_size > 0) &&
           pl_task_describe(job->spec.fn, task != NULL ? task : &unwanted);
}

unsigned pl_session_workers(plait_session *session, unsigned present)
{
    const pl_job *job = ((const pl_session *)session)->job;
    const size_t wanted = pl_min(pl_scope_workers(job->frame.scope, present), present);
    return (unsigned)pl_max(1, pl_min(wanted, session->most));
}

void pl_describe_chunk(plait_bytes job, plait_bytes chunk, plait_chunk_info *info)
{
    const plait_error *error = pl_error_save();
    pl_job_view whole;
    if (job.size > 0 && pl_wire_read_job(&whole, job) == PLAIT_OK) {
        info->task = whole.task;
        info->label = whole.label;
        if (info->size >= offsetof(plait_chunk_info, captures) + sizeof info->captures)
            info->captures = (whole.head.flags & PL_JOB_CAPTURES) != 0;
    }
    pl_chunk_view part;
    if (chunk.size > 0 && pl_wire_read_chunk(&part, chunk) == PLAIT_OK) {
        info->index = (size_t)part.head.index;
        info->count = (size_t)part.head.count;
    }
    pl_error_restore(error);
}

static void free_state(pl_dealer *dealer)
{
    pl_transport_state *state = dealer->state;
    pl_inner_end(&state->inner);
    pl_buffer_free(&dealer->shared.locks);
    pl_buffer_free(&state->job);
    pl_buffer_free(&state->records);
    free(state);
}

static int describe_job(pl_dealer *dealer, pl_transport_state *state)
{
    pl_job *job = dealer->shared.job;
    plait_session *session = &dealer->shared.session;
    /* A fresh process on this machine loads plugins for itself, and is sent every setting. */
    const bool fresh = job->backend->plugin.launcher != NULL &&
                       (job->backend->launcher.flags & PLAIT_LAUNCH_LOCAL) != 0;
    const int code =
        pl_locks_prepare(job->frame.scope, fresh ? PLAIT_REACH_WORKERS : PLAIT_REACH_CLUSTER);
    if (code != PLAIT_OK)
        return code;
    pl_locks_export(&job->frame, &dealer->shared.locks);
    pl_surroundings_capture(&dealer->shared.surroundings);
    session->epoch = pl_tasks_epoch();
    session->build = "";
    session->label = job->spec.label;
    session->total = job->kind == PL_STREAM ? PLAIT_UNKNOWN_TOTAL : job->items.count;
    if (pl_self_contained(job, &state->task)) {
        pl_wire_write_job(&state->job, &dealer->shared, &state->task);
        session->job = (plait_bytes){state->job.data, state->job.size};
        session->arg = (plait_bytes){job->spec.arg, job->spec.arg_size};
        session->task = state->task.name;
        session->build = state->task.build;
    }
    return state->job.failed || dealer->shared.locks.failed ? pl_fail_memory() : PLAIT_OK;
}

static int open_session(pl_dealer *dealer)
{
    pl_transport_state *state = calloc(1, sizeof *state);
    if (state == NULL)
        return pl_fail_memory();
    dealer->state = state;
    pl_inner_limit_process(&state->inner, dealer->shared.job->frame.scope);
    int code = describe_job(dealer, state);
    if ((dealer->shared.job->backend->plugin.capabilities & PLAIT_CAP_INHERIT) != 0)
        pl_guard_prepare();
    if (code == PLAIT_OK)
        code = transport_of(dealer)->open(&dealer->shared.session);
    if (code != PLAIT_OK)
        free_state(dealer);
    return code;
}

static plait_bytes pack_varying(pl_chunk *chunk)
{
    const plait_bytes *items = chunk->block->in_bytes;
    for (size_t i = chunk->from; i < chunk->to; i++)
        pl_buffer_add_u64(&chunk->head, items[i].size);
    if (chunk->to - chunk->from == 1)
        return items[chunk->from];
    for (size_t i = chunk->from; i < chunk->to; i++)
        pl_buffer_add(&chunk->body, items[i].data, items[i].size);
    return (plait_bytes){chunk->body.data, chunk->body.size};
}

static void expect_reply(pl_dealer *dealer, const pl_chunk *chunk)
{
    pl_transport_state *state = dealer->state;
    const bool brief = dealer->call_seconds * (double)(chunk->to - chunk->from) < BRIEF_CALLS;
    if (state->first_sent_at == 0)
        state->first_sent_at = pl_now();
    state->spin_until =
        brief && trip_seconds < SHORT_TRIP ? pl_now() + 2 * trip_seconds + BRIEF_CALLS : 0;
}

bool pl_session_spins(plait_session *session)
{
    const pl_dealer *dealer = (const pl_dealer *)session;
    const pl_transport_state *state = dealer->state;
    return dealer->sent > 0 && !dealer->active && pl_yield_until(state->spin_until);
}

int pl_session_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout)
{
    return pl_dealer_poll(session, fds, count,
                          timeout > 0 && pl_session_spins(session) ? 0 : timeout);
}

static int send_chunk(pl_dealer *dealer, pl_chunk *chunk)
{
    const pl_job *job = dealer->shared.job;
    plait_session *session = &dealer->shared.session;
    const pl_block *block = chunk->block;
    const size_t before = pl_items_before(job, block, chunk->from);
    const size_t count = pl_items_before(job, block, chunk->to) - before;
    const bool inherited = session->inherit && block == &job->items;
    const bool varies = !inherited && block->in_bytes != NULL;
    const pl_wire_chunk head = {.tag = PL_WIRE_TAG('C'),
                                .flags = (inherited ? PL_CHUNK_INHERITED : 0U) |
                                         (varies ? PL_CHUNK_VARIES : 0U) |
                                         (dealer->fruitless > 0 ? PL_CHUNK_INSISTS : 0U),
                                .ticket = chunk->ticket,
                                .index = block->index + before,
                                .count = count,
                                .attempt = chunk->attempt,
                                .worker = chunk->worker,
                                .budget = pl_sooner(session->chunk_seconds, PL_LONGEST_BUDGET)};
    pl_buffer_add(&chunk->head, &head, sizeof head);

    plait_chunk message = {.ticket = chunk->ticket,
                           .worker = chunk->worker,
                           .flags = chunk->pinned ? PLAIT_CHUNK_PINNED : 0};
    if (varies)
        message.body = pack_varying(chunk);
    else if (!inherited && block->in != NULL)
        message.body =
            (plait_bytes){block->in + before * job->spec.in_size, count * job->spec.in_size};
    message.head = (plait_bytes){chunk->head.data, chunk->head.size};
    if (chunk->head.failed || chunk->body.failed)
        return pl_fail_memory();
    expect_reply(dealer, chunk);
    return transport_of(dealer)->send(session, &message);
}

static void notify(pl_dealer *dealer)
{
    pl_transport_state *state = dealer->state;
    const uint64_t stop_mark = dealer->shared.job->stop_mark;
    if (stop_mark > state->notified && dealer->sent > 0 && transport_of(dealer)->notify != NULL) {
        state->notified = stop_mark;
        transport_of(dealer)->notify(&dealer->shared.session, stop_mark);
    }
}

static int wait_for_replies(pl_dealer *dealer)
{
    notify(dealer);
    const int code = transport_of(dealer)->wait(&dealer->shared.session);
    pl_transport_state *state = dealer->state;
    if (state->first_sent_at > 0 && dealer->call_seconds >= 0) {
        trip_seconds = pl_now() - state->first_sent_at;
        state->first_sent_at = -1;
    }
    /* Before on_error hears of a failure, so that by then nothing above it starts. */
    if (code == PLAIT_OK)
        notify(dealer);
    return code;
}

static void close_session(pl_dealer *dealer)
{
    notify(dealer);
    transport_of(dealer)->close(&dealer->shared.session);
    free_state(dealer);
}

const pl_carrier pl_carrier_transport = {false, open_session, send_chunk, wait_for_replies,
                                         close_session};
