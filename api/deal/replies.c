/* Takes in a transport's replies and losses, and decides what runs again. */
#include "deal/transport.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/thread.h"
#include "deal/output.h"
#include "deal/stream.h"
#include "job/finish.h"
#include "job/meter.h"
#include "job/tether.h"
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
    pl_finish_enter(&in->executor, in->job, NULL, in->worker);
}

static size_t items_in(const intake *in, size_t from, size_t to)
{
    const pl_block *block = in->chunk->block;
    return pl_items_before(in->job, block, to) - pl_items_before(in->job, block, from);
}

/* The first `done` calls of the chunk are dealt with. */
static void end(intake *in, size_t done, double seconds)
{
    const pl_chunk *chunk = in->chunk;
    const pl_finished calls = {
        .block = chunk->block, .from = chunk->from, .to = chunk->from + done};
    pl_finish_leave(&in->executor, &calls, in->job->observers != NULL ? pl_now() - seconds : 0);
}

static void finish(intake *in, size_t from, size_t to, const plait_error *error,
                   plait_bytes results)
{
    pl_block *block = in->chunk->block;
    const pl_finished calls = {block, from, to, PL_MADE_ELSEWHERE, error, results};
    if (in->dealer->output == NULL || !pl_output_defer(in->dealer->output, &calls, in->worker)) {
        pl_finish(&in->executor, &calls);
        pl_stream_finished(in->dealer->stream, block, from, to);
    }
    in->dealer->shared.session.done += items_in(in, from, to);
    in->dealer->shared.session.failed = in->job->failed;
}

static void take_passed(intake *in, size_t from, size_t to)
{
    const pl_block *block = in->chunk->block;
    const size_t offset = pl_out_before(in->job, block, from);
    const size_t size = pl_out_before(in->job, block, to) - offset;
    const size_t skipped = offset - pl_out_before(in->job, block, in->chunk->from);
    finish(in, from, to, NULL, (plait_bytes){in->results + skipped, size});
}

static void take_failed(intake *in, size_t call, const plait_error *error)
{
    finish(in, call, call + 1, error, (plait_bytes){0});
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

static void take_death(intake *in, size_t call, const pl_reply_record *record)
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
static size_t take_reply(intake *in, const pl_reply_view *reply)
{
    const size_t first = in->chunk->from;
    size_t at = first;
    for (size_t i = reply->record_count; i-- > 0;) {
        const pl_reply_record *record = &reply->records[i];
        const size_t call = first + (size_t)record->head.call;
        take_passed(in, at, call);
        if (pl_job_inherited(in->job))
            return 0; /* `combine` has forked, and its child may lack the reply's memory */
        at = call + 1;
        for (unsigned retry = in->chunk->attempt;
             in->job->observers != NULL &&
             retry < pl_min(record->head.attempt, in->job->spec.retries);
             retry++)
            observe_retry(in, PLAIT_EFAILED, call, call + 1);
        if (record->head.kind == PL_RECORD_PASSED && record->data.size == 0) {
            at = call;
        } else if (record->head.kind == PL_RECORD_PASSED) {
            finish(in, call, call + 1, NULL, record->data);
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

/* To a worker of the first release, a job that captures is malformed. */
static int fail_refused(const pl_job *job, const pl_reply_record *record)
{
    static const char unknown[] = "a job message is truncated or malformed";
    if (pl_job_captures(job) && record->data.size == sizeof unknown - 1 &&
        memcmp(record->data.data, unknown, sizeof unknown - 1) == 0)
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "a worker's release of Plait is too old to capture what items print; "
                       "restart the workers with this one, or set output=direct");
    return pl_fail(record->head.code, "%.*s", message_length(record),
                   (const char *)record->data.data);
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
            return fail_refused(job, record);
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

    if (dealer->output != NULL)
        pl_output_complete(dealer->output, chunk);
    session->busy_seconds += view.head.seconds;
    intake in;
    begin(&in, dealer, chunk, worker);
    in.results = view.results.data;
    /* First, so that the journal takes no result that an item may have cut short. */
    if ((view.head.flags & PL_REPLY_CANCELS) != 0)
        plait_cancel_trigger(job->spec.cancel);
    const size_t done = take_reply(&in, &view);
    end(&in, done, view.head.seconds);
    pl_job_leave_if_inherited(job);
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
    const bool given_up = started && !may_lose_again(&in);
    if (dealer->output != NULL)
        (given_up ? pl_output_complete : pl_output_forget)(dealer->output, chunk);
    if (given_up) {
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
    end(&in, 0, 0);
    /* On a cluster, the worker that it was meant for may never come back. */
    chunk->pinned = chunk->pinned && !is_remote(in.job);
    return checked(dealer, pl_dealer_settle(dealer, chunk, done, -1, why));
}
