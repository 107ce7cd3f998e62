#include "deal/dealer.h"

#include "base/error.h"
#include "common/hash.h"
#include "deal/stream.h"
#include "job/meter.h"

#include <stdlib.h>

#define GROWTH 16U
/* Small enough to stay in a cache, large enough to outweigh a trip. */
#define PIECE_BYTES ((size_t)512 << 10)
#define DEEPEST 64U
#define WORKER_BITS 12

_Static_assert(PL_MAX_WORKERS <= 1U << WORKER_BITS, "a ticket holds its worker's number");

typedef struct pl_lane {
    pl_piece *pieces;
    unsigned count;
} pl_lane;

static size_t position(const pl_dealer *dealer, const pl_piece *piece)
{
    return piece->block->index + pl_items_before(dealer->shared.job, piece->block, piece->from);
}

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

static pl_piece *copy_of(const pl_dealer *dealer, const pl_piece *like, size_t from, size_t to)
{
    pl_piece *piece = malloc(sizeof *piece);
    if (piece == NULL) {
        pl_job_check(dealer->shared.job, pl_fail_memory());
        return NULL;
    }
    *piece = (pl_piece){.block = like->block,
                        .from = from,
                        .to = to,
                        .attempt = like->attempt,
                        .losses = like->losses,
                        .worker = like->worker,
                        .pinned = like->pinned};
    return piece;
}

static void free_pieces(pl_piece *piece)
{
    for (pl_piece *next; piece != NULL; piece = next) {
        next = piece->next;
        pl_buffer_free(&piece->head);
        pl_buffer_free(&piece->body);
        free(piece);
    }
}

static void add_waiting(pl_dealer *dealer, const pl_piece *like, size_t from, size_t to)
{
    pl_piece *piece = copy_of(dealer, like, from, to);
    if (piece == NULL)
        return;
    const size_t ours = position(dealer, piece);
    pl_piece **link = &dealer->waiting;
    while (*link != NULL && position(dealer, *link) < ours)
        link = &(*link)->next;
    piece->next = *link;
    *link = piece;
    dealer->waiting_calls += to - from;
}

/* Forgets the calls that lie above a failure. */
static void trim_waiting(pl_dealer *dealer)
{
    for (pl_piece **link = &dealer->waiting, *piece; (piece = *link) != NULL;) {
        const size_t allowed = pl_calls_allowed(dealer->shared.job, piece->block);
        const size_t to = pl_min(piece->to, pl_max(piece->from, allowed));
        dealer->waiting_calls -= piece->to - to;
        piece->to = to;
        if (to > piece->from) {
            link = &piece->next;
        } else {
            *link = piece->next;
            free(piece);
        }
    }
}

static size_t calls_by_bytes(const pl_dealer *dealer)
{
    const pl_job *job = dealer->shared.job;
    const bool sends_items = !dealer->shared.session.inherit || job->kind == PL_STREAM;
    const size_t step =
        pl_max(job->out_step, sends_items ? job->spec.batch * job->spec.in_size : 0);
    return pl_max(1, pl_min(dealer->piece_calls, PIECE_BYTES / pl_max(step, 1)));
}

static size_t calls_to_send(const pl_dealer *dealer, const pl_piece *piece)
{
    size_t calls = pl_min(calls_by_bytes(dealer), piece->to - piece->from);
    /* Pieces shrink towards the end, so that workers finish together. */
    if (dealer->stream == NULL && !piece->pinned) {
        const size_t share = pl_divide_up(dealer->waiting_calls, 2 * (size_t)workers_of(dealer));
        calls = pl_min(calls, pl_max(share, dealer->piece_calls / GROWTH));
    }
    const plait_bytes *items = piece->block->in_bytes;
    for (size_t i = 0, bytes = 0; items != NULL && i < calls; i++) {
        bytes += pl_min(items[piece->from + i].size, PIECE_BYTES) + sizeof(uint64_t);
        if (bytes > PIECE_BYTES)
            return pl_max(i, 1);
    }
    return calls;
}

/* Cuts the next piece for `worker` off what waits, or off the source. */
static pl_piece *cut_piece(pl_dealer *dealer, unsigned worker)
{
    if (dealer->waiting == NULL && dealer->stream != NULL) {
        pl_block *block =
            pl_stream_pull(dealer->stream, calls_by_bytes(dealer), workers_of(dealer));
        if (block != NULL)
            add_waiting(dealer, &(pl_piece){.block = block}, 0, block->calls);
    }
    pl_piece **link = &dealer->waiting;
    for (; *link != NULL; link = &(*link)->next) {
        (*link)->pinned = (*link)->pinned && (*link)->worker < workers_of(dealer);
        if (!(*link)->pinned || (*link)->worker == worker)
            break;
    }
    pl_piece *rest = *link;
    if (rest == NULL)
        return NULL;
    const size_t calls = calls_to_send(dealer, rest);
    pl_piece *piece = rest;
    if (calls == rest->to - rest->from)
        *link = rest->next;
    else if ((piece = copy_of(dealer, rest, rest->from, rest->from + calls)) != NULL)
        rest->from += calls;
    else
        return NULL;
    dealer->waiting_calls -= calls;
    return piece;
}

/* A piece that is queued behind another saves a trip, but cannot go to a worker that falls idle. */
static bool may_queue(const pl_dealer *dealer)
{
    if (dealer->carrier->one_queue)
        return true;
    const double trip = dealer->shared.session.chunk_seconds;
    if (dealer->call_seconds < 0 || dealer->call_seconds > GROWTH * trip)
        return false;
    return (dealer->stream != NULL && !pl_stream_dry(dealer->stream)) ||
           dealer->waiting_calls > 2 * (size_t)workers_of(dealer);
}

static void send_pieces(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    const size_t depth = pl_max(1, pl_min(dealer->shared.session.depth, DEEPEST));
    for (unsigned level = 0; level < depth; level++) {
        for (unsigned worker = 0; worker < workers_of(dealer); worker++) {
            pl_lane *lane = &dealer->lanes[worker];
            if (lane->count > level)
                continue;
            if (pl_job_stopped(job) || (level > 0 && !may_queue(dealer)))
                return;
            if (job->note != 0)
                trim_waiting(dealer);
            pl_piece *piece = cut_piece(dealer, worker);
            if (piece == NULL && dealer->waiting == NULL)
                return;
            if (piece == NULL)
                continue;
            piece->worker = worker;
            piece->ticket = ++dealer->serial << WORKER_BITS | worker;
            piece->next = lane->pieces;
            lane->pieces = piece;
            lane->count++;
            dealer->sent++;
            check_carrier(job, dealer->carrier->send(dealer, piece));
        }
    }
}

pl_piece *pl_dealer_find(const pl_dealer *dealer, uint64_t ticket)
{
    const uint64_t worker = ticket & ((1U << WORKER_BITS) - 1);
    pl_piece *piece = worker < dealer->shared.session.most ? dealer->lanes[worker].pieces : NULL;
    while (piece != NULL && piece->ticket != ticket)
        piece = piece->next;
    return piece;
}

static void learn(pl_dealer *dealer, size_t done, double seconds)
{
    dealer->call_seconds = seconds / (double)done;
    const size_t most = pl_max(dealer->piece_calls, pl_min(done, SIZE_MAX / 64) * GROWTH);
    const double wanted = dealer->shared.session.chunk_seconds / (dealer->call_seconds + 1e-12);
    dealer->piece_calls = wanted >= (double)most ? most : wanted >= 1 ? (size_t)wanted : 1;
}

void pl_dealer_repeat(pl_dealer *dealer, const pl_piece *piece, size_t call, unsigned attempt,
                      unsigned losses)
{
    pl_piece like = *piece;
    like.attempt = attempt;
    like.losses = losses;
    add_waiting(dealer, &like, call, call + 1);
}

int pl_dealer_settle(pl_dealer *dealer, pl_piece *piece, size_t done, double seconds,
                     const char *why)
{
    pl_job *job = dealer->shared.job;
    pl_lane *lane = &dealer->lanes[piece->worker];
    pl_piece **link = &lane->pieces;
    while (*link != piece)
        link = &(*link)->next;
    *link = piece->next;
    lane->count--;
    dealer->sent--;
    dealer->active = true;

    if (done > 0 && seconds >= 0)
        learn(dealer, done, seconds);
    if (done > 0)
        dealer->fruitless = 0;
    else if (piece->from < pl_calls_allowed(job, piece->block))
        dealer->fruitless++;
    if (piece->from + done < piece->to)
        add_waiting(dealer, piece, piece->from + done, piece->to);
    piece->next = NULL;
    free_pieces(piece);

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
    pl_piece like = {.block = &job->items, .pinned = job->sliced};
    if (!job->sliced)
        add_waiting(dealer, &like, 0, job->items.calls);
    for (like.worker = job->workers; job->sliced && like.worker-- > 0;)
        add_waiting(dealer, &like, pl_slice_start(job, like.worker),
                    pl_slice_start(job, like.worker + 1));
}

static void run(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    if (dealer->stream == NULL)
        add_all_items(dealer);
    while (!pl_job_stopped(job)) {
        dealer->active = false;
        pl_meter_set_workers(job->meter, workers_of(dealer));
        if (job->note != 0)
            trim_waiting(dealer);
        /* Workers first, so that they are busy while the callbacks run. */
        send_pieces(dealer);
        pl_job_report(job);
        if (dealer->stream != NULL && pl_stream_drain(dealer->stream))
            dealer->active = true;
        dealer->wake_in = pl_meter_tick(job->meter);

        const bool idle = dealer->sent == 0 && dealer->waiting == NULL;
        if (pl_job_stopped(job) ||
            (idle && (dealer->stream == NULL || pl_stream_dry(dealer->stream))))
            break;
        if (dealer->sent > 0 || !dealer->active)
            check_carrier(job, dealer->carrier->wait(dealer));
    }
}

void pl_deal(pl_job *job, const pl_carrier *carrier, unsigned most, void (*started)(pl_job *job))
{
    pl_dealer dealer = {
        .shared =
            {.session = {.most = most, .workers = job->workers, .depth = 1, .chunk_seconds = 2e-3},
             .job = job},
        .carrier = carrier,
        .lanes = calloc(most, sizeof(pl_lane)),
        .piece_calls = 1,
        .call_seconds = -1,
        .serial = pl_random() >> (WORKER_BITS + 2), /* a late reply to another job is no match */
        .wake_in = PLAIT_FOREVER};
    if (job->kind == PL_STREAM)
        dealer.stream = pl_stream_new(job);
    if (dealer.lanes == NULL || (job->kind == PL_STREAM && dealer.stream == NULL)) {
        pl_job_check(job, pl_fail_memory());
    } else if (check_carrier(job, carrier->open(&dealer))) {
        dealer.open = true;
        /* A team is reading this already, and never changes it. */
        if (job->workers != workers_of(&dealer))
            job->workers = workers_of(&dealer);
        started(job);
        run(&dealer);
        carrier->close(&dealer);
    }
    for (unsigned i = 0; dealer.lanes != NULL && i < most; i++)
        free_pieces(dealer.lanes[i].pieces);
    free_pieces(dealer.waiting);
    free(dealer.lanes);
    pl_buffer_free(&dealer.fds);
    pl_stream_free(dealer.stream);
}
