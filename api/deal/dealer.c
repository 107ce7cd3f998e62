#include "deal/dealer.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/hash.h"
#include "deal/output.h"
#include "deal/resume.h"
#include "deal/stream.h"
#include "job/meter.h"
#include "job/tether.h"

#include <stdlib.h>

#define GROWTH 16U
/* Small enough to stay in a cache, large enough to outweigh a trip. */
#define TARGET_BYTES ((size_t)512 << 10)
/* A new worker's desk takes a fault for each page, so it is used so many times over. */
#define DESK_USES 16U
#define LEAST_TARGET ((size_t)128 << 10)
#define DEEPEST 64U

static unsigned workers_of(const pl_dealer *dealer)
{
    const plait_session *session = &dealer->shared.session;
    return (unsigned)pl_max(1, pl_min(session->workers, session->most));
}

/* A carrier that gives up because the job is cancelled has not broken it. */
static bool check_carrier(pl_job *job, int code)
{
    return !(code == PLAIT_ECANCELLED && pl_job_stopped(job)) && pl_job_check(job, code);
}

static pl_chunk *copy_of(const pl_dealer *dealer, const pl_chunk *like, size_t from, size_t to)
{
    pl_chunk *chunk = malloc(sizeof *chunk);
    if (chunk == NULL) {
        pl_job_check(dealer->shared.job, pl_fail_memory());
        return NULL;
    }
    *chunk = (pl_chunk){.block = like->block,
                        .from = from,
                        .to = to,
                        .attempt = like->attempt,
                        .losses = like->losses,
                        .worker = like->worker,
                        .pinned = like->pinned};
    return chunk;
}

static void free_chunks(pl_chunk *chunk)
{
    for (pl_chunk *next; chunk != NULL; chunk = next) {
        next = chunk->next;
        pl_buffer_free(&chunk->head);
        pl_buffer_free(&chunk->body);
        free(chunk);
    }
}

static void add_waiting(pl_dealer *dealer, const pl_chunk *like, size_t from, size_t to)
{
    pl_chunk *chunk = copy_of(dealer, like, from, to);
    if (chunk == NULL)
        return;
    const size_t ours = pl_chunk_index(dealer->shared.job, chunk);
    pl_chunk **link = &dealer->waiting;
    while (*link != NULL && pl_chunk_index(dealer->shared.job, *link) < ours)
        link = &(*link)->next;
    chunk->next = *link;
    *link = chunk;
    dealer->waiting_calls += to - from;
}

/* Forgets the calls that lie above a failure. */
static void trim_waiting(pl_dealer *dealer)
{
    for (pl_chunk **link = &dealer->waiting, *chunk; (chunk = *link) != NULL;) {
        const size_t allowed = pl_calls_allowed(dealer->shared.job, chunk->block);
        const size_t to = pl_min(chunk->to, pl_max(chunk->from, allowed));
        dealer->waiting_calls -= chunk->to - to;
        chunk->to = to;
        if (to > chunk->from) {
            link = &chunk->next;
        } else {
            *link = chunk->next;
            free(chunk);
        }
    }
}

static size_t calls_by_bytes(const pl_dealer *dealer, size_t wanted)
{
    const pl_job *job = dealer->shared.job;
    const bool sends_items = !dealer->shared.session.inherit || job->kind == PL_STREAM;
    const size_t step =
        pl_max(job->out_step, sends_items ? job->spec.batch * job->spec.in_size : 0);
    size_t bytes = TARGET_BYTES;
    if (!sends_items) {
        const size_t results = pl_out_before(job, &job->items, job->items.calls);
        bytes = pl_min(bytes, pl_max(LEAST_TARGET, results / DESK_USES / workers_of(dealer)));
    }
    return pl_max(1, pl_min(wanted, bytes / pl_max(step, 1)));
}

static size_t calls_to_send(const pl_dealer *dealer, const pl_chunk *chunk)
{
    size_t calls = pl_min(calls_by_bytes(dealer, dealer->chunk_calls), chunk->to - chunk->from);
    if (dealer->stream != NULL)
        calls =
            pl_min(calls, pl_stream_room(dealer->stream, pl_chunk_index(dealer->shared.job, chunk),
                                         workers_of(dealer)));
    /* Chunks shrink towards the end, so that workers finish together. */
    if (dealer->stream == NULL && !chunk->pinned) {
        const size_t share = pl_divide_up(dealer->waiting_calls, 2 * (size_t)workers_of(dealer));
        calls = pl_min(calls, pl_max(share, dealer->chunk_calls / GROWTH));
    }
    const plait_bytes *items = chunk->block->in_bytes;
    for (size_t i = 0, bytes = 0; items != NULL && i < calls; i++) {
        bytes += pl_min(items[chunk->from + i].size, TARGET_BYTES) + sizeof(uint64_t);
        if (bytes > TARGET_BYTES)
            return pl_max(i, 1);
    }
    return calls;
}

/* How many of a chunk's first calls go together in a job with a journal: those that are recorded,
 * whose results are added to `results`, or up to `calls` that are not. */
static size_t consult_journal(pl_dealer *dealer, const pl_chunk *rest, size_t calls,
                              pl_buffer *results)
{
    pl_job *job = dealer->shared.job;
    const size_t found = pl_resume_recorded(job, rest->block, rest->from, rest->to, results);
    dealer->recorded = found > 0 ? dealer->recorded + found : 0;
    if (found > 0)
        return found;
    pl_buffer_free(results);
    calls = pl_resume_missing(job, rest->block, rest->from, rest->from + calls);
    return pl_job_stopped(job) ? 0 : calls;
}

/* Cuts the next chunk for `worker` off what waits, or off the source. */
static pl_chunk *cut_chunk(pl_dealer *dealer, unsigned worker)
{
    if (dealer->waiting == NULL && dealer->stream != NULL) {
        const size_t calls =
            pl_min(calls_by_bytes(dealer, pl_max(dealer->chunk_calls, dealer->recorded)),
                   pl_max(1, dealer->turn_items / dealer->shared.job->spec.batch));
        pl_block *block = pl_stream_pull(dealer->stream, calls, workers_of(dealer));
        pl_job_leave_if_inherited(dealer->shared.job);
        if (block != NULL)
            add_waiting(dealer, &(pl_chunk){.block = block}, 0, block->calls);
    }
    pl_chunk **link = &dealer->waiting;
    for (; *link != NULL; link = &(*link)->next) {
        (*link)->pinned = (*link)->pinned && (*link)->worker < workers_of(dealer);
        if (!(*link)->pinned || (*link)->worker == worker)
            break;
    }
    pl_chunk *rest = *link;
    if (rest == NULL)
        return NULL;
    size_t calls = calls_to_send(dealer, rest);
    pl_buffer results = {0};
    if (calls > 0 && dealer->shared.job->journal != NULL)
        calls = consult_journal(dealer, rest, calls, &results);
    if (calls == 0)
        return NULL;
    pl_chunk *chunk = rest;
    if (calls == rest->to - rest->from)
        *link = rest->next;
    else if ((chunk = copy_of(dealer, rest, rest->from, rest->from + calls)) != NULL)
        rest->from += calls;
    if (chunk == NULL) {
        pl_buffer_free(&results);
        return NULL;
    }
    chunk->recorded = dealer->recorded > 0;
    chunk->body = results;
    dealer->waiting_calls -= calls;
    return chunk;
}

/* A chunk that is queued behind another saves a trip, but cannot go to a worker that falls idle. */
static bool may_queue(const pl_dealer *dealer)
{
    if (dealer->carrier->one_queue)
        return true;
    if (dealer->output != NULL)
        return false;
    const double trip = dealer->shared.session.chunk_seconds;
    if (dealer->call_seconds < 0 || dealer->call_seconds > GROWTH * trip)
        return false;
    return (dealer->stream != NULL && !pl_source_dry(&dealer->source)) ||
           dealer->waiting_calls > 2 * (size_t)workers_of(dealer);
}

static void send_chunks(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    const size_t depth = pl_max(1, pl_min(dealer->shared.session.depth, DEEPEST));
    const size_t first = dealer->source.index;
    for (unsigned level = 0; level < depth; level++) {
        for (unsigned worker = 0; worker < workers_of(dealer); worker++) {
            pl_outstanding *outstanding = &dealer->outstanding[worker];
            if (outstanding->count > level)
                continue;
            if (pl_job_stopped(job) || (level > 0 && !may_queue(dealer)))
                return;
            if (job->stop_mark != 0)
                trim_waiting(dealer);
            pl_chunk *chunk = cut_chunk(dealer, worker);
            if (chunk == NULL && !job->sliced)
                return;
            if (chunk == NULL)
                continue;
            chunk->worker = worker;
            chunk->ticket = ++dealer->serial << PL_WORKER_BITS | worker;
            chunk->next = outstanding->chunks;
            outstanding->chunks = chunk;
            outstanding->count++;
            dealer->sent++;
            /* Results that are here already make no trip to another process. */
            const bool stays = chunk->recorded && !dealer->carrier->one_queue;
            check_carrier(job, (stays ? &pl_carrier_inline : dealer->carrier)->send(dealer, chunk));
            if (level > 0 && dealer->source.index - first >= dealer->turn_items) {
                dealer->active = true;
                return;
            }
        }
    }
}

static void learn(pl_dealer *dealer, size_t done, double seconds)
{
    dealer->call_seconds = seconds / (double)done;
    if (dealer->output != NULL)
        return;
    const size_t most = pl_max(dealer->chunk_calls, pl_min(done, SIZE_MAX / 64) * GROWTH);
    const double wanted = dealer->shared.session.chunk_seconds / (dealer->call_seconds + 1e-12);
    dealer->chunk_calls = wanted >= (double)most ? most : wanted >= 1 ? (size_t)wanted : 1;
}

void pl_dealer_repeat(pl_dealer *dealer, const pl_chunk *chunk, size_t call, unsigned attempt,
                      unsigned losses)
{
    pl_chunk like = *chunk;
    like.attempt = attempt;
    like.losses = losses;
    add_waiting(dealer, &like, call, call + 1);
}

int pl_dealer_settle(pl_dealer *dealer, pl_chunk *chunk, size_t done, double seconds,
                     const char *why)
{
    pl_job *job = dealer->shared.job;
    pl_outstanding *outstanding = &dealer->outstanding[chunk->worker];
    pl_chunk **link = &outstanding->chunks;
    while (*link != chunk)
        link = &(*link)->next;
    *link = chunk->next;
    outstanding->count--;
    dealer->sent--;
    dealer->active = true;

    if (done > 0 && seconds >= 0 && !chunk->recorded)
        learn(dealer, done, seconds);
    if (done > 0)
        dealer->fruitless = 0;
    else if (chunk->from < pl_calls_allowed(job, chunk->block))
        dealer->fruitless++;
    if (chunk->from + done < chunk->to)
        add_waiting(dealer, chunk, chunk->from + done, chunk->to);
    chunk->next = NULL;
    free_chunks(chunk);

    const uint64_t rounds = 8 + (uint64_t)job->frame.scope->core[PL_SET_MAX_DELIVERIES].integer;
    if (dealer->fruitless <= rounds * workers_of(dealer) * pl_max(dealer->shared.session.depth, 1))
        return PLAIT_OK;
    return pl_fail(PLAIT_EBACKEND,
                   "backend \"%s\" gave back %u chunks in a row without a result: %s",
                   job->backend != NULL ? job->backend->plugin.name : "", dealer->fruitless, why);
}

static void add_all_items(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    pl_chunk like = {.block = &job->items, .pinned = job->sliced};
    if (!job->sliced)
        add_waiting(dealer, &like, 0, job->items.calls);
    for (like.worker = job->workers; job->sliced && like.worker-- > 0;)
        add_waiting(dealer, &like, pl_slice_start(job, like.worker),
                    pl_slice_start(job, like.worker + 1));
}

/* True if a resting source may now be asked again. If not, the next sleep ends with its rest. */
static bool wake_source(pl_dealer *dealer)
{
    double left = 0;
    if (!pl_source_resting(&dealer->source, &left))
        return false;
    /* Look for replies at least once, and wait for those that are due in time. */
    if (dealer->sent > 0 && (!dealer->looked || (left > 0 && dealer->call_seconds < left))) {
        dealer->looked = true;
        dealer->wake_in = pl_sooner(dealer->wake_in, dealer->call_seconds < left ? left : 0);
        return false;
    }
    dealer->looked = false;
    pl_source_resume(&dealer->source);
    return true;
}

static void run(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    if (dealer->stream == NULL)
        add_all_items(dealer);
    while (!pl_job_stopped(job)) {
        dealer->active = false;
        pl_meter_set_workers(job->meter, workers_of(dealer));
        if (job->stop_mark != 0)
            trim_waiting(dealer);
        /* Send chunks first, so that the workers are busy while the callbacks run. */
        send_chunks(dealer);
        pl_job_leave_if_inherited(job);
        if (dealer->output != NULL)
            pl_output_release(dealer->output);
        pl_job_report(job);
        if (dealer->stream != NULL && pl_stream_drain(dealer->stream))
            dealer->active = true;
        pl_job_leave_if_inherited(job);
        dealer->wake_in = pl_meter_tick(job->meter);
        if (wake_source(dealer))
            continue;

        const bool idle = dealer->sent == 0 && dealer->waiting == NULL;
        if (pl_job_stopped(job) ||
            (idle && (dealer->stream == NULL || pl_source_dry(&dealer->source))))
            break;
        if (dealer->sent > 0 || !dealer->active)
            check_carrier(job, dealer->carrier->wait(dealer));
    }
}

static void end_output(pl_dealer *dealer, unsigned most)
{
    for (unsigned i = 0; dealer->outstanding != NULL && i < most; i++)
        for (pl_chunk *chunk = dealer->outstanding[i].chunks; chunk != NULL; chunk = chunk->next)
            pl_output_abandon(dealer->output, chunk);
    pl_output_free(dealer->output);
}

void pl_deal(pl_job *job, const pl_carrier *carrier, unsigned most, void (*started)(pl_job *job))
{
    pl_dealer dealer = {
        .shared =
            {.session = {.most = most, .workers = job->workers, .depth = 1, .chunk_seconds = 2e-3},
             .job = job},
        .carrier = carrier,
        .outstanding = calloc(most, sizeof(pl_outstanding)),
        .chunk_calls = 1,
        .turn_items = SIZE_MAX,
        .call_seconds = -1,
        .serial = pl_random() >> (PL_WORKER_BITS + 2), /* a late reply to another job is no match */
        .wake_in = PLAIT_FOREVER};
    if (job->kind == PL_STREAM) {
        dealer.source = (pl_source){
            .job = job, .paced = carrier != &pl_carrier_inline, .index = job->spec.first_index};
        dealer.stream = pl_stream_new(&dealer.source);
    }
    dealer.shared.session.captures = pl_job_captures(job);
    if (dealer.shared.session.captures)
        dealer.output = pl_output_new(&dealer);
    if (dealer.outstanding == NULL || (job->kind == PL_STREAM && dealer.stream == NULL) ||
        (dealer.shared.session.captures && dealer.output == NULL)) {
        pl_job_check(job, pl_fail_memory());
    } else if (carrier->open == NULL || check_carrier(job, carrier->open(&dealer))) {
        dealer.open = true;
        /* A team is reading this already, and never changes it. */
        if (job->workers != workers_of(&dealer))
            job->workers = workers_of(&dealer);
        started(job);
        run(&dealer);
        pl_job_leave_if_inherited(job);
        if (carrier->close != NULL)
            carrier->close(&dealer);
    }
    if (dealer.output != NULL)
        end_output(&dealer, most);
    for (unsigned i = 0; dealer.outstanding != NULL && i < most; i++)
        free_chunks(dealer.outstanding[i].chunks);
    free_chunks(dealer.waiting);
    free(dealer.outstanding);
    pl_dealer_stop_polling(&dealer);
    pl_stream_free(dealer.stream);
    pl_source_end(&dealer.source);
}
