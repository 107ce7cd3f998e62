/* Runs a map or a reduction on a team. A job that is expected to be long is split into even shares
 * at once. Any other starts on its caller alone, and is shared only if it lasts. */
#include "team/team.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "job/fold.h"
#include "pool/fence.h"
#include "team/ranges.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A theft moves several cache lines there and back, and the items' data too. */
#define GRAIN_SECONDS 1.5e-6F
/* One more member pays only if it gets so much work. */
#define SHARE_SECONDS (PL_WORTH_SHARING / 2)
/* The caller hears so much later that a helper has finished. */
#define NEWS_SECONDS 100e-9
#define CLOCK_SECONDS 35e-9
/* A function that takes as long as expected is timed once in so many jobs. */
#define TIMED_EVERY 8U

static inline size_t run_calls(pl_executor *executor, size_t at)
{
    pl_job *job = executor->job;
    if (job->observers == NULL && job->spec.on_error == NULL)
        return pl_execute_here(executor, &job->items, at);
    const plait_event chunk = {
        .kind = PLAIT_EVENT_CHUNK, .start = pl_now(), .worker = executor->call.worker};
    const size_t end = pl_execute_here(executor, &job->items, at);
    if (end > at)
        pl_job_observe(job, chunk, &job->items, at, end);
    pl_job_await_reports(job);
    return end;
}

/* Runs the member's range from `at`, where it has a claim of `size`. Returns the calls made. */
static inline size_t run_range(const pl_team *team, pl_executor *executor, size_t at, size_t size)
{
    const size_t from = at;
    for (; size > 0; size = pl_range_claim(team, executor->call.worker, at, size))
        at = run_calls(executor, at);
    return at - from;
}

/* Returns the calls made. */
static size_t lead_on(const pl_team *team, pl_executor *executor)
{
    size_t calls = 0;
    for (size_t at = 0; !pl_gate_alone(team->gate) && pl_range_refill(team, 0, true, false, &at);)
        calls += run_range(team, executor, at, 1);
    return calls;
}

void pl_team_resume(pl_gate *gate, pl_executor *executor, size_t at)
{
    const pl_team team = pl_team_of(gate);
    run_range(&team, executor, at, pl_range_claim(&team, 0, at, 1));
    lead_on(&team, executor);
}

static void lead(const pl_team *team)
{
    pl_stopwatch *watch = &team->gate->stopwatch;
    pl_executor executor;
    pl_executor_enter(&executor, team->job, &team->ranges[0].cursor, 0);
    size_t at = 0;
    size_t size = team->job->items.calls;
    if (!team->gate->claimed)
        size = pl_range_claim_first(team, 0, &at);
    watch->start = team->timed ? pl_now() : 0;
    watch->calls = run_range(team, &executor, at, size);
    watch->busy = team->timed ? pl_now() - watch->start : 0;
    watch->stolen = lead_on(team, &executor);
    pl_executor_leave(&executor);
}

/* A job and its `arg` are fetched ahead only if they keep their places, since the caller may be
 * writing something else there. */
static void note_footprint(const pl_team *team, const pl_permit *permit, const pl_range *range)
{
    const pl_footprint *last = &pl_own_footprint;
    const void *arg = team->gate->arg;
    const bool repeated = last->read[1].start == team->job && last->read[2].start == arg;
    pl_own_footprint = (pl_footprint){.written = {permit, &range->cursor, &range->lock},
                                      .read = {{team->gate, offsetof(pl_gate, arrivals)},
                                               {team->job, repeated ? offsetof(pl_job, lock) : 0},
                                               {arg, repeated}}};
}

static void help(const pl_team *team, unsigned member)
{
    pl_job *job = team->job;
    pl_range *range = &team->ranges[member];
    pl_permit *permit = pl_gate_permit(team->gate, member);
    note_footprint(team, permit, range);
    /* A thread of the pool can come back by the board, and so need not wait here. */
    const bool thorough = !permit->returns;
    const bool newcomer = !permit->sent;
    size_t at = 0;
    const size_t size = pl_range_claim_first(team, member, &at);
    if (size == 0 && !pl_range_refill(team, member, newcomer, newcomer, &at))
        return;
    pl_executor executor;
    pl_executor_enter(&executor, job, &range->cursor, member);
    run_range(team, &executor, at, pl_max(size, 1));
    while (pl_range_refill(team, member, thorough, false, &at))
        run_range(team, &executor, at, 1);
    pl_executor_leave(&executor);
    if (team->timed)
        permit->ended = pl_now();
}

static void balance(void *gate, unsigned member)
{
    const pl_team team = pl_team_of(gate);
    if (member == 0)
        lead(&team);
    else
        help(&team, member);
}

static size_t unstarted_calls(void *gate)
{
    const pl_team team = pl_team_of(gate);
    return pl_ranges_unstarted(&team);
}

/* Whoever runs a slice is that slice's worker. One worker's whole job is a slice too. */
static void run_slice(pl_job *job, unsigned slice, size_t at, size_t end)
{
    pl_cursor cursor = {.limit = end};
    pl_executor executor;
    pl_executor_enter(&executor, job, &cursor, slice);
    while (at < pl_min(end, pl_calls_allowed(job, &job->items)))
        at = run_calls(&executor, at);
    pl_executor_leave(&executor);
}

static void run_whole(void *job, unsigned member)
{
    run_slice(job, member, 0, ((pl_job *)job)->items.calls);
}

/* A member starts with its own slice, and then takes those that nobody has come for. */
static void run_slices(void *context, unsigned member)
{
    pl_gate *gate = context;
    pl_job *job = gate->job;
    const uint64_t generation = pl_gate_generation(gate);
    for (unsigned slice = member; slice < job->workers;
         slice = atomic_fetch_add(&gate->slices_taken, 1))
        if (atomic_exchange(&gate->ranges[slice].generation, generation) != generation)
            run_slice(job, slice, pl_slice_start(job, slice), pl_slice_start(job, slice + 1));
}

static bool have_ranges(pl_gate *gate, pl_job *job)
{
    if (gate->range_count >= job->workers)
        return true;
    pl_range *ranges = pl_malloc_aligned(job->workers * sizeof *ranges);
    if (ranges == NULL)
        return pl_job_check(job, pl_fail_memory());
    free(gate->ranges);
    gate->ranges = memset(ranges, 0, job->workers * sizeof *ranges);
    gate->range_count = job->workers;
    return true;
}

/* The costs of sharing are stated for a machine that reads its clock in CLOCK_SECONDS. On a slower
 * one, or under an emulator, they are higher in proportion. */
static float machine_speed(void)
{
    static _Atomic float known;
    float speed = atomic_load_explicit(&known, memory_order_relaxed);
    if (speed > 0)
        return speed;
    double least = 1;
    for (int i = 0; i < 16; i++) {
        const double before = pl_now();
        least = pl_sooner(least, pl_now() - before);
    }
    speed = (float)(CLOCK_SECONDS / (least > CLOCK_SECONDS ? least : CLOCK_SECONDS));
    atomic_store_explicit(&known, speed, memory_order_relaxed);
    return speed;
}

static void learn(pl_timing *timing, const pl_job *job, const pl_stopwatch *watch)
{
    const float speed = machine_speed();
    const float count = (float)job->items.count;
    const float whole = (float)(pl_now() - watch->start) * speed;
    float seconds =
        (float)watch->busy * speed / (float)pl_max(watch->calls, 1) * (float)job->items.calls;
    /* The first share may be much the lightest. */
    if (whole > PL_BRIEF && whole > seconds)
        seconds = whole;
    /* Or the heaviest. */
    if (seconds > whole * (float)job->workers)
        seconds = whole * (float)job->workers;
    if (seconds > PL_BRIEF * (float)job->workers)
        timing->brief_jobs = 0;
    /* It takes a few short jobs to start alone again, since a long job that does so loses more than
     * a short one that is shared. */
    const float before = timing->fn == job->spec.fn ? timing->item_seconds * count : 0;
    const float least = (before < 8 * PL_WORTH_SHARING ? before : 8 * PL_WORTH_SHARING) / 2;
    timing->untimed = fabsf(seconds - before) < before / 4 ? TIMED_EVERY - 1 : 0;
    timing->fn = job->spec.fn;
    timing->item_seconds = (seconds > least ? seconds : least) / count;
}

static float clamp(float value, float most)
{
    return value > most ? most : value < -most ? -most : value;
}

/* Moves the end of the caller's share towards where all would finish together, so that a repeated
 * job needs no steals. Each move costs the cache its data, so small errors are left alone. */
static void learn_lean(pl_timing *timing, const pl_gate *gate)
{
    const pl_stopwatch *watch = &gate->stopwatch;
    const double ended = pl_gate_permit(gate, gate->shares - 1)->ended;
    if (ended < watch->start || watch->busy <= 0)
        return;
    const float first = (float)gate->first;
    const float even = (float)gate->job->items.calls / (float)gate->shares;
    float ideal = (float)(watch->calls + watch->stolen);
    if (watch->stolen == 0)
        ideal *= 1 + (float)((ended + NEWS_SECONDS - watch->start) / watch->busy - 1) *
                         (1 - 1 / (float)gate->shares);
    const float step = clamp(ideal / even - 1 - timing->ideal_lean, 0.125F) / 4;
    timing->ideal_lean = clamp(timing->ideal_lean + step, 0.875F);
    const float error = fabsf(even * (1 + timing->ideal_lean) - first);
    if (error > 0.75F && error > even / 24) {
        timing->lean = timing->ideal_lean;
        timing->untimed = 0;
    }
}

/* How many members a job of so many seconds is split among. */
static unsigned shares_for(const pl_job *job, float seconds, bool brief)
{
    if (!brief || job->backend->plugin.team != pl_gate_team)
        return job->workers;
    const size_t worthwhile = pl_max((size_t)(seconds / SHARE_SECONDS), 2);
    return (unsigned)pl_min(job->workers, pl_min(worthwhile, pl_pool_cpus()));
}

static void gather(pl_job *job)
{
    if (job->broken != NULL)
        return;
    pl_executor executor;
    pl_executor_enter(&executor, job, NULL, 0);
    if (executor.fold != NULL)
        pl_fold_gather(executor.fold);
    pl_executor_leave(&executor);
}

static void run_alone_at_first(pl_gate *gate, pl_timing *timing, bool fences)
{
    gate->timed = false;
    gate->grain = 0;
    gate->claimed = fences;
    if (gate->claimed)
        pl_range_claim_all(gate, pl_gate_generation(gate) + PL_GATE_NUMBERS);
    if (pl_gate_open(gate, 1, PL_MASK_ASKED))
        pl_timing_refute(timing, gate->job->items.count);
}

static void run_split(pl_gate *gate, pl_timing *timing)
{
    pl_job *job = gate->job;
    pl_prefetch_to_write(&gate->ranges->lock);
    const bool known = timing->fn == job->spec.fn;
    if (!known)
        *timing = (pl_timing){0};
    const float seconds = timing->item_seconds * (float)job->items.count;
    const bool brief = known && seconds < PL_BRIEF * (float)job->workers;
    timing->brief_jobs = brief ? timing->brief_jobs + 1 : 0;
    const bool steady = timing->brief_jobs > PL_STEADY;
    const float calls_a_second = (known ? (float)job->items.calls : 0) / (seconds + 1e-9F);
    gate->grain = known ? 1 + (size_t)(GRAIN_SECONDS * calls_a_second) : 0;
    const unsigned shares = shares_for(job, seconds, brief);
    const float first = (float)job->items.calls / (float)shares * (1 + timing->lean) + 0.5F;
    gate->first = pl_max(pl_min((size_t)first, job->items.calls - (shares - 1)), 1);
    gate->claimed = false;
    gate->timed = timing->untimed == 0;
    timing->untimed -= !gate->timed;
    gate->arg = job->spec.arg;
    if (brief && job->partials != NULL)
        job->brief = true;
    pl_gate_open(gate, shares, steady ? PL_MASK_KEPT : PL_MASK_TOLD);
    if (job->brief)
        gather(job);
    if (gate->timed)
        learn(timing, job, &gate->stopwatch);
    if (gate->timed && gate->shares > 1)
        learn_lean(timing, gate);
}

void pl_team_run_again(pl_gate *gate)
{
    const pl_job *job = gate->job;
    pl_timing *timing = pl_history_of(&gate->history, job->spec.fn);
    const bool fences = pl_fence_available();
    if (pl_timing_is_short(timing, job->spec.fn, job->items.count))
        run_alone_at_first(gate, timing, fences);
    else
        run_split(gate, timing);
}

void pl_team_run_at(pl_gate *gate, pl_job *job)
{
    /* Even a job of one call has a budget, for the work inside it. */
    if (job->workers == 1) {
        if (pl_gate_prepare(gate, job, &(pl_gate_task){run_whole, NULL, job}))
            pl_gate_open(gate, 1, PL_MASK_ASKED);
    } else if (!have_ranges(gate, job)) {
        return;
    } else if (job->sliced) {
        atomic_store_explicit(&gate->slices_taken, 0, memory_order_relaxed);
        pl_gate_run(gate, job, run_slices, gate);
    } else if (pl_gate_prepare(gate, job, &(pl_gate_task){balance, unstarted_calls, gate})) {
        pl_team_run_again(gate);
    }
}

void pl_team_run(pl_job *job)
{
    if (job->workers == 1 && (job->frame.workers <= 1 || job->frame.budget != NULL)) {
        run_whole(job, 0);
        return;
    }
    pl_gate *gate = pl_gate_take(job);
    if (gate == NULL)
        return;
    pl_team_run_at(gate, job);
    pl_gate_give_back(gate);
}
