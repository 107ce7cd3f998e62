/* Takes in a transport's replies and losses, and decides what runs again. */
#include "deal/transport.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"
#include "deal/stream.h"
#include "job/fold.h"
#include "job/meter.h"
#include "settings/log.h"
#include "trace/trace.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A reply that is being taken in. Calls count from the block's first. */
typedef struct intake {
    pl_executor executor; /* a reduction's `combine` runs here */
    pl_dealer *dealer;
    pl_job *job;
    pl_chunk *chunk;
    unsigned worker;
    const char *results;
} intake;

static void begin(intake *in, pl_dealer *dealer, pl_chunk *chunk, unsigned worker)
{
    in->dealer = dealer;
    in->job = dealer->shared.job;
    in->chunk = chunk;
    in->worker = worker < dealer->shared.session.most ? worker : chunk->worker;
    pl_meter_set_workers(in->job->meter, in->worker + 1);
    pl_executor_enter(&in->executor, in->job, NULL, in->worker);
}

static size_t items_in(const intake *in, size_t from, size_t to)
{
    const pl_block *block = in->chunk->block;
    return pl_items_before(in->job, block, to) - pl_items_before(in->job, block, from);
}

static void count_finished(const intake *in, size_t from, size_t to)
{
    pl_stream_finished(in->dealer->stream, in->chunk->block, from, to);
    in->dealer->shared.session.done += items_in(in, from, to);
    if (in->job->meter != NULL)
        pl_meter_add(in->job->meter, in->worker, items_in(in, from, to));
}

static void take_passed(const intake *in, size_t from, size_t to)
{
    const pl_job *job = in->job;
    const pl_block *block = in->chunk->block;
    const size_t offset = pl_out_before(job, block, from);
    const size_t size = pl_out_before(job, block, to) - offset;
    const char *results = in->results + (offset - pl_out_before(job, block, in->chunk->from));
    pl_fold *fold = in->executor.fold;
    for (size_t call = from; fold != NULL && call < to; call++, results += job->out_step) {
        memcpy(pl_fold_slot(fold, call), results, job->out_step);
        pl_fold_push(fold, call, true);
    }
    if (block->out != NULL && size > 0) {
        if (block == &job->items)
            pl_pages_prepare(block->out + offset, size);
        memcpy(block->out + offset, results, size);
    }
    pl_job_passed(job, block, from, to);
    count_finished(in, from, to);
}

static void take_failed(const intake *in, size_t call, const plait_error *error)
{
    pl_job_failed(in->job, in->chunk->block, call, error);
    if (in->executor.fold != NULL) {
        pl_fold_slot(in->executor.fold, call);
        pl_fold_push(in->executor.fold, call, false);
    }
    in->dealer->shared.session.failed += items_in(in, call, call + 1);
    count_finished(in, call, call + 1);
}

static plait_error error_like(const intake *in, size_t call, const pl_wire_record *head)
{
    return (plait_error){.code = head->code,
                         .signal = head->signal,
                         .value = head->value,
                         .attempt = head->attempt,
                         .index = in->chunk->block->index + items_in(in, 0, call)};
}

static int message_length(const pl_reply_record *record)
{
    return (int)pl_min(record->data.size, INT_MAX / 8);
}

static void take_emitted(const intake *in, size_t call, plait_bytes result)
{
    char *copy = malloc(result.size + 1);
    if (copy == NULL) {
        const plait_error like = error_like(in, call, &(pl_wire_record){.code = PLAIT_ENOMEM});
        take_failed(in, call,
                    pl_job_error(in->job, &like, 1, (plait_bytes){0},
                                 "failed: no memory for its result of %zu bytes", result.size));
        return;
    }
    memcpy(copy, result.data, result.size);
    copy[result.size] = '\0';
    in->chunk->block->out_bytes[call] = (plait_bytes){copy, result.size};
    take_passed(in, call, call + 1);
}

static const plait_error *death_error(const intake *in, size_t call, const pl_reply_record *record)
{
    const pl_wire_record *head = &record->head;
    char how[64];
    const char *signal = head->signal != 0 ? pl_signal_name(head->signal) : NULL;
    if (head->code == PLAIT_ETIMEOUT)
        snprintf(how, sizeof how, "timed out after %g s", in->job->spec.timeout);
    else if (signal != NULL)
        snprintf(how, sizeof how, "crashed with SIG%s", signal);
    else if (head->signal != 0)
        snprintf(how, sizeof how, "crashed with signal %d", head->signal);
    else if (head->value >= 0)
        snprintf(how, sizeof how, "ended its worker with exit status %d", head->value);
    else
        snprintf(how, sizeof how, "ended its worker");
    char *frames = record->trace.size > 0 ? pl_trace_format(record->trace) : NULL;
    const int length = frames != NULL ? (int)strcspn(frames, "\n") : 0;
    const plait_error like = error_like(in, call, head);
    const plait_error *error =
        pl_job_error(in->job, &like, items_in(in, call, call + 1), record->trace, "%s%s%.*s", how,
                     length > 0 ? " in " : "", length, length > 0 ? frames : "");
    free(frames);
    return error;
}

static bool may_lose_again(const intake *in)
{
    return in->chunk->losses + 1 < in->job->frame.scope->core[PL_SET_MAX_DELIVERIES].integer;
}

static bool is_remote(const pl_job *job)
{
    return (job->backend->plugin.capabilities & PLAIT_CAP_REMOTE) != 0;
}

static void observe_retry(const intake *in, int code, size_t from, size_t to)
{
    pl_job_observe(in->job,
                   (plait_event){.kind = PLAIT_EVENT_RETRY, .code = code, .worker = in->worker},
                   in->chunk->block, from, to);
}

static void take_death(const intake *in, size_t call, const pl_reply_record *record)
{
    const pl_wire_record *head = &record->head;
    const pl_chunk *chunk = in->chunk;
    /* On a cluster these signals mostly come from outside, and say nothing about the item. */
    const bool taken_away = is_remote(in->job) && head->code == PLAIT_ECRASHED &&
                            (head->signal == SIGKILL || head->signal == SIGTERM);
    const bool again = taken_away && may_lose_again(in);
    if (!again && head->attempt >= in->job->spec.retries) {
        take_failed(in, call, death_error(in, call, record));
        return;
    }
    observe_retry(in, head->code, call, call + 1);
    pl_dealer_repeat(in->dealer, chunk, call, head->attempt + !again,
                     again ? chunk->losses + 1 : 0);
}

/* Returns how many calls are dealt with. */
static size_t take_reply(const intake *in, const pl_reply_view *reply)
{
    const size_t first = in->chunk->from;
    size_t at = first;
    for (size_t i = reply->record_count; i-- > 0;) {
        const pl_reply_record *record = &reply->records[i];
        const size_t call = first + (size_t)record->head.call;
        take_passed(in, at, call);
        at = call + 1;
        for (unsigned retry = in->chunk->attempt;
             in->job->observers != NULL &&
             retry < pl_min(record->head.attempt, in->job->spec.retries);
             retry++)
            observe_retry(in, PLAIT_EFAILED, call, call + 1);
        if (record->head.kind == PL_RECORD_PASSED && record->data.size == 0) {
            at = call;
        } else if (record->head.kind == PL_RECORD_PASSED) {
            take_emitted(in, call, record->data);
        } else if (record->head.kind == PL_RECORD_DIED) {
            take_death(in, call, record);
            return at - first;
        } else {
            const plait_error like = error_like(in, call, &record->head);
            take_failed(in, call,
                        pl_error_new(&like, record->trace, "%.*s", message_length(record),
                                     (const char *)record->data.data));
        }
    }
    take_passed(in, at, first + (size_t)reply->head.done);
    return (size_t)reply->head.done;
}

static int check_reply(const pl_job *job, const pl_chunk *chunk, const pl_reply_view *reply)
{
    const size_t calls = chunk->to - chunk->from;
    if (reply->head.done > calls ||
        reply->results.size !=
            pl_out_before(job, chunk->block, chunk->from + (size_t)reply->head.done) -
                pl_out_before(job, chunk->block, chunk->from))
        return pl_wire_malformed("reply");
    for (size_t i = 0; i < reply->record_count; i++) {
        const pl_reply_record *record = &reply->records[i];
        if (record->head.kind == PL_RECORD_REFUSED)
            return pl_fail(record->head.code, "%.*s", message_length(record),
                           (const char *)record->data.data);
        if (record->head.call >= calls ||
            (record->head.kind == PL_RECORD_PASSED && record->data.size > 0 && !job->emits))
            return pl_wire_malformed("reply");
    }
    return PLAIT_OK;
}

/* The job ends even if the transport ignores the error. */
static int checked(const pl_dealer *dealer, int code)
{
    pl_job_check(dealer->shared.job, code);
    return code;
}

int pl_deliver(plait_session *session, unsigned worker, plait_bytes reply)
{
    pl_dealer *dealer = (pl_dealer *)session;
    pl_job *job = dealer->shared.job;
    pl_reply_view view;
    int code = pl_wire_read_reply(&view, reply, &((pl_transport_state *)dealer->state)->records);
    if (code != PLAIT_OK)
        return checked(dealer, code);
    pl_chunk *chunk = pl_dealer_find(dealer, view.head.ticket);
    if (chunk == NULL)
        return PLAIT_OK;
    code = check_reply(job, chunk, &view);
    if (code != PLAIT_OK)
        return checked(dealer, code);

    session->busy_seconds += view.head.seconds;
    intake in;
    begin(&in, dealer, chunk, worker);
    in.results = view.results.data;
    const size_t done = take_reply(&in, &view);
    pl_executor_leave(&in.executor);
    if ((view.head.flags & PL_REPLY_CANCELS) != 0)
        plait_cancel_trigger(job->spec.cancel);
    if (job->observers != NULL && done > 0) {
        const plait_event event = {
            .kind = PLAIT_EVENT_CHUNK, .start = pl_now() - view.head.seconds, .worker = in.worker};
        pl_job_observe(job, event, chunk->block, chunk->from, chunk->from + done);
    }
    return checked(dealer, pl_dealer_settle(dealer, chunk, done, view.head.seconds,
                                            "its workers ran nothing"));
}

int pl_lost(plait_session *session, uint64_t ticket, int started, const char *why)
{
    pl_dealer *dealer = (pl_dealer *)session;
    pl_chunk *chunk = pl_dealer_find(dealer, ticket);
    if (chunk == NULL)
        return PLAIT_OK;
    why = why != NULL ? why : "the backend gave no reason";
    pl_log(started ? PLAIT_LOG_WARNING : PLAIT_LOG_DEBUG, "a chunk was lost: %s", why);
    intake in;
    begin(&in, dealer, chunk, chunk->worker);
    size_t done = 0;
    if (started && !may_lose_again(&in)) {
        const pl_wire_record lost = {.code = PLAIT_ELOST, .attempt = chunk->attempt};
        for (size_t call = chunk->from; call < chunk->to; call++, done++) {
            const plait_error like = error_like(&in, call, &lost);
            take_failed(&in, call,
                        pl_job_error(in.job, &like, items_in(&in, call, call + 1), (plait_bytes){0},
                                     "went to a worker that was lost, %u times: %s",
                                     chunk->losses + 1, why));
        }
    } else if (started) {
        chunk->losses++;
        observe_retry(&in, PLAIT_ELOST, chunk->from, chunk->to);
    }
    pl_executor_leave(&in.executor);
    /* On a cluster, the worker that it was meant for may never come back. */
    chunk->pinned = chunk->pinned && !is_remote(in.job);
    return checked(dealer, pl_dealer_settle(dealer, chunk, done, -1, why));
}
