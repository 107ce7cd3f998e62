/* Carries chunks to threads of this process: the calling thread itself, or a team. */
#include "deal/dealer.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/fd.h"
#include "common/memory.h"
#include "deal/resume.h"
#include "deal/stream.h"
#include "job/pace.h"
#include "job/tether.h"
#include "team/gate.h"
#include "team/team.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* A chunk ends early once it has emitted this much, as one on a worker's desk does. */
#define MOST_EMITTED ((size_t)1 << 20)

/* In seconds: what a wake-up is worth, the least that a thread spins, the longest chunk that is
 * brief, and how long a napper sleeps. */
#define WAKE_COST 10e-6
#define SPIN_SECONDS 30e-6
#define BRIEF_SECONDS 50e-6
#define NAP_SECONDS 1e-3
/* If a window keeps chunks small, the dealer has little to do, and gives up its CPU sooner. */
#define BRIEF_IN_A_WINDOW 20e-6
#define MOST_SPINNERS 4U

/* While members wait for the dealer, its turns are so short that their items stay in its cache.
 * While it waits for them, turns grow, so that it sleeps and wakes less often. */
#define LEAST_TURN ((size_t)2048)

typedef struct chunk_run {
    pl_executor executor;
    const pl_block *block;
    size_t emitted;
} chunk_run;

static bool keep_and_count(pl_executor *executor, size_t call)
{
    chunk_run *run = (chunk_run *)executor;
    run->emitted += executor->emitted.size;
    if (run->emitted >= MOST_EMITTED)
        atomic_store_explicit(&executor->cursor->limit, 0, memory_order_relaxed);
    run->block->out_bytes[call] = pl_buffer_take(&executor->emitted);
    return true;
}

static void run_chunk(pl_job *job, pl_chunk *chunk, unsigned worker, double budget)
{
    pl_cursor cursor = {0};
    chunk_run run;
    run.block = chunk->block;
    run.emitted = 0;
    pl_finish_enter(&run.executor, job, &cursor, worker);
    if (job->kind == PL_STREAM && job->emits)
        run.executor.keep = keep_and_count;
    pl_pace pace = {.start = pl_now(), .budget = budget, .alone = job->workers == 1};
    size_t at = chunk->from;
    if (chunk->recorded) {
        pl_resume_take(&run.executor, chunk->block, at, chunk->to, &chunk->body);
        at = chunk->to;
    }
    while (run.emitted < MOST_EMITTED &&
           pl_pace_next(&pace, &cursor, at, pl_min(chunk->to, pl_calls_allowed(job, chunk->block))))
        at = pl_execute_here(&run.executor, chunk->block, at);
    pl_pace_end(&pace);
    const pl_made made = chunk->recorded ? PL_MADE_EARLIER : PL_MADE_HERE;
    pl_finish_leave(
        &run.executor,
        &(pl_finished){.block = chunk->block, .from = chunk->from, .to = at, .made = made},
        pace.start);
    chunk->done = at - chunk->from;
    chunk->seconds = pl_now() - pace.start;
}

static int settle(pl_dealer *dealer, pl_chunk *chunk)
{
    pl_stream_finished(dealer->stream, chunk->block, chunk->from, chunk->from + chunk->done);
    return pl_dealer_settle(dealer, chunk, chunk->done, chunk->seconds, "no item could start");
}

static int inline_send(pl_dealer *dealer, pl_chunk *chunk)
{
    run_chunk(dealer->shared.job, chunk, 0, dealer->shared.session.chunk_seconds);
    return settle(dealer, chunk);
}

static int inline_wait(pl_dealer *dealer)
{
    const int ready = pl_dealer_poll(&dealer->shared.session, NULL, 0, PLAIT_FOREVER);
    return ready < 0 ? plait_last_error()->code : PLAIT_OK;
}

const pl_carrier pl_carrier_inline = {true, NULL, inline_send, inline_wait, NULL};

#define TEAM_CHUNK_SECONDS 1e-3

enum { NOTHING_BACK, SOME_BACK, POLLING };

/* Chunks on their way to a team and back. While they are too brief to be worth a wake-up, or the
 * dealer's CPU, the members that are awake take them all, and one napper comes in if those get
 * stuck. */
typedef struct queue {
    pl_job *job;
    pl_driver driver;
    int bell;            /* wakes the dealer from POLLING, or says that the team has given up */
    unsigned spare_cpus; /* beside the dealer's */

    _Alignas(PL_CACHE_LINE) pl_spin lock;
    bool closed;
    bool brief; /* the latest chunk was */
    bool has_napper;
    bool dealer_sleeps;
    _Atomic uint32_t news;  /* rises with each chunk, for spinners */
    _Atomic uint32_t wakes; /* for sleepers */
    unsigned taken;
    unsigned awake;
    unsigned spinners;
    unsigned sleepers;
    int dealers_cpu;
    int takers_cpu;
    double backlog; /* the estimated seconds of `out` */
    pl_chunk *out;
    pl_chunk **out_end;

    _Alignas(PL_CACHE_LINE) pl_chunk *_Atomic back;
    _Atomic uint32_t state;

    _Alignas(PL_CACHE_LINE) double latest; /* the dealer's estimate for its latest chunk */
    int members_cpu;                       /* the dealer's copy of `takers_cpu` */
    bool filled_turn;                      /* the latest chunk did, or nearly */
} queue;

/* For words that are written only under the lock. */
static void bump(_Atomic uint32_t *word)
{
    atomic_store_explicit(word, atomic_load_explicit(word, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static void unlock_and_rouse(queue *ours)
{
    const bool crowded = ours->brief && ours->awake >= ours->spare_cpus + ours->dealer_sleeps;
    const bool will_do =
        (ours->backlog < WAKE_COST || crowded) && ours->awake > 0 && ours->has_napper;
    const bool wake = ours->out != NULL && ours->sleepers > 0 && ours->spinners == 0 && !will_do;
    if (wake)
        bump(&ours->wakes);
    pl_spin_unlock(&ours->lock);
    if (wake)
        pl_futex_wake(&ours->wakes, 1);
}

/* Spinning would only keep the other thread from a CPU that they share. */
static bool await_change(const _Atomic uint32_t *word, uint32_t expected, int others_cpu,
                         double seconds)
{
    if (others_cpu != sched_getcpu())
        return pl_spin_while(word, expected, seconds);
    sched_yield();
    return *word != expected;
}

/* These two are called with the lock, and give it up meanwhile. The first is false if in vain. */
static bool spin_for_chunk(queue *ours, double seconds)
{
    const uint32_t news = atomic_load_explicit(&ours->news, memory_order_relaxed);
    const int dealers_cpu = ours->dealers_cpu;
    ours->spinners++;
    pl_spin_unlock(&ours->lock);
    const bool came = await_change(&ours->news, news, dealers_cpu, seconds);
    pl_spin_lock(&ours->lock);
    ours->spinners--;
    return came;
}

static void sleep_for_chunk(queue *ours)
{
    const uint32_t wakes = atomic_load_explicit(&ours->wakes, memory_order_relaxed);
    bool naps = --ours->awake > 0 && ours->brief && !ours->has_napper;
    ours->has_napper |= naps;
    ours->sleepers++;
    while (atomic_load_explicit(&ours->wakes, memory_order_relaxed) == wakes) {
        const unsigned taken = ours->taken;
        pl_spin_unlock(&ours->lock);
        pl_futex_wait(&ours->wakes, wakes, naps ? NAP_SECONDS : PLAIT_FOREVER);
        pl_spin_lock(&ours->lock);
        if (naps && ours->taken == taken) {
            ours->brief = false;
            break;
        }
    }
    ours->has_napper &= !naps;
    ours->sleepers--;
    ours->awake++;
}

/* The dealer needs this member's CPU, and the other members keep up. */
static bool is_in_the_way(const queue *ours)
{
    return ours->brief && !ours->dealer_sleeps && ours->awake > pl_max(ours->spare_cpus, 1) &&
           ours->dealers_cpu == sched_getcpu();
}

/* NULL once the queue is closed. */
static pl_chunk *take(queue *ours, double spin)
{
    if (!ours->closed && is_in_the_way(ours))
        sleep_for_chunk(ours);
    while (!ours->closed && ours->out == NULL) {
        if (spin > 0 && ours->spinners < pl_min(ours->spare_cpus, MOST_SPINNERS))
            spin = spin_for_chunk(ours, spin) ? spin : 0;
        else
            sleep_for_chunk(ours);
    }
    pl_chunk *chunk = ours->closed ? NULL : ours->out;
    if (chunk == NULL)
        return NULL;
    ours->taken++;
    ours->takers_cpu = sched_getcpu();
    ours->out = chunk->queued;
    ours->backlog = ours->out != NULL ? ours->backlog - chunk->seconds : 0;
    if (ours->out == NULL)
        ours->out_end = &ours->out;
    return chunk;
}

static void give_back(queue *ours, pl_chunk *chunk)
{
    chunk->queued = NULL;
    while (!atomic_compare_exchange_weak(&ours->back, &chunk->queued, chunk))
        continue;
    if (atomic_exchange(&ours->state, SOME_BACK) == POLLING)
        pl_bell_ring(ours->bell);
}

static void serve(void *context, unsigned member)
{
    queue *ours = context;
    /* If the backend has failed, members that are in already leave only when the dealer wakes. */
    if (pl_job_stopped(ours->job))
        pl_bell_ring(ours->bell);
    pl_spin_lock(&ours->lock);
    ours->awake++;
    double spin = 0;
    const int64_t came_at = pl_ticks(); /* so a short stream never pays for a move */
    int64_t moved_at = 0;
    for (pl_chunk *chunk; (chunk = take(ours, spin)) != NULL;) {
        const bool crowds = ours->awake == 1 && ours->takers_cpu == ours->dealers_cpu;
        const bool brief = ours->brief;
        unlock_and_rouse(ours);
        /* A kernel may wake a thread on the waker's CPU, and leave it there while others idle. */
        if (crowds && ours->spare_cpus > 0 && moved_at != pl_ticks() &&
            (came_at != pl_ticks() || chunk->seconds >= WAKE_COST)) {
            moved_at = pl_ticks();
            pl_leave_cpu();
        }
        run_chunk(ours->job, chunk, member, TEAM_CHUNK_SECONDS);
        if (pl_job_inherited(ours->job))
            return;
        spin = brief && chunk->seconds < BRIEF_SECONDS ? SPIN_SECONDS + 4 * chunk->seconds : 0;
        give_back(ours, chunk);
        pl_spin_lock(&ours->lock);
    }
    pl_spin_unlock(&ours->lock);
}

static void lead_team(void *context)
{
    queue *ours = context;
    pl_gate *gate = pl_gate_take(ours->job);
    if (gate != NULL) {
        pl_gate_run(gate, ours->job, serve, ours);
        pl_gate_give_back(gate);
    }
    pl_bell_ring(ours->bell);
}

static void free_queue(queue *ours)
{
    close(ours->bell);
    free(ours);
}

static int team_open(pl_dealer *dealer)
{
    queue *ours = pl_malloc_aligned(sizeof *ours);
    if (ours == NULL)
        return pl_fail_memory();
    *ours = (queue){.job = dealer->shared.job,
                    .driver = {.job = dealer->shared.job, .body = lead_team, .context = ours},
                    .bell = pl_bell_open(),
                    .spare_cpus = plait_cpus() - 1,
                    .takers_cpu = -1,
                    .out_end = &ours->out};
    if (ours->bell < 0) {
        const int code = pl_fail_errno(errno, "cannot make a descriptor for the job");
        free(ours);
        return code;
    }
    dealer->shared.session.depth = 3;
    dealer->shared.session.chunk_seconds = TEAM_CHUNK_SECONDS;
    dealer->turn_items = LEAST_TURN;
    dealer->state = ours;
    if (pl_driver_start(&ours->driver))
        return PLAIT_OK;
    free_queue(ours);
    return plait_last_error()->code;
}

static bool sends_brief_chunks(const queue *ours)
{
    return ours->latest < (ours->filled_turn ? BRIEF_SECONDS : BRIEF_IN_A_WINDOW);
}

static int team_send(pl_dealer *dealer, pl_chunk *chunk)
{
    queue *ours = dealer->state;
    ours->latest = dealer->call_seconds < 0
                       ? TEAM_CHUNK_SECONDS
                       : dealer->call_seconds * (double)(chunk->to - chunk->from);
    ours->filled_turn = dealer->stream != NULL && chunk->block->count > dealer->turn_items / 2;
    chunk->seconds = ours->latest;
    chunk->queued = NULL;
    pl_spin_lock(&ours->lock);
    if (ours->out == NULL && (ours->spinners > 0 || ours->awake == 0))
        dealer->turn_items = pl_max(LEAST_TURN, dealer->turn_items - dealer->turn_items / 4);
    *ours->out_end = chunk;
    ours->out_end = &chunk->queued;
    ours->backlog += ours->latest;
    ours->brief = sends_brief_chunks(ours);
    ours->dealer_sleeps = false;
    ours->dealers_cpu = sched_getcpu();
    ours->members_cpu = ours->takers_cpu;
    bump(&ours->news);
    unlock_and_rouse(ours);
    return PLAIT_OK;
}

/* Returns once a chunk is back, or the dealer has something else to do. */
static bool await_chunks(pl_dealer *dealer, queue *ours)
{
    if (!dealer->source.asleep) {
        if (dealer->active || ours->state == SOME_BACK)
            return true;
        if (dealer->sent > 0 && ours->filled_turn)
            dealer->turn_items += dealer->turn_items / 8;
        const bool brief = sends_brief_chunks(ours);
        ours->filled_turn = false;
        if (dealer->sent > 0 && brief && ours->spare_cpus > 0 &&
            await_change(&ours->state, NOTHING_BACK, ours->members_cpu,
                         SPIN_SECONDS + ours->latest))
            return true;
    }
    const bool none = atomic_exchange(&ours->state, POLLING) != SOME_BACK;
    if (none) {
        pl_spin_lock(&ours->lock);
        ours->dealer_sleeps = true;
        unlock_and_rouse(ours);
    }
    struct pollfd bell = {.fd = ours->bell, .events = POLLIN};
    const int ready = pl_dealer_poll(&dealer->shared.session, &bell, 1, none ? PLAIT_FOREVER : 0);
    if (ready > 0)
        pl_bell_clear(ours->bell);
    return ready >= 0;
}

static int team_wait(pl_dealer *dealer)
{
    queue *ours = dealer->state;
    if (!await_chunks(dealer, ours))
        return plait_last_error()->code;
    if (ours->state == NOTHING_BACK)
        return PLAIT_OK;
    atomic_store(&ours->state, NOTHING_BACK);
    int code = PLAIT_OK;
    for (pl_chunk *next, *chunk = atomic_exchange(&ours->back, NULL);
         chunk != NULL && code == PLAIT_OK; chunk = next) {
        next = chunk->queued;
        code = settle(dealer, chunk);
    }
    return code;
}

static void team_close(pl_dealer *dealer)
{
    queue *ours = dealer->state;
    pl_spin_lock(&ours->lock);
    ours->closed = true;
    bump(&ours->news);
    bump(&ours->wakes);
    pl_spin_unlock(&ours->lock);
    pl_futex_wake(&ours->wakes, INT_MAX);
    pl_background_wait(ours->driver.thread);
    free_queue(ours);
}

const pl_carrier pl_carrier_team = {true, team_open, team_send, team_wait, team_close};
