/* Runs a map or a reduction on a team. A job that is expected to be long is split into even shares
 * at once. Any other starts on its caller alone, and is shared only if it lasts. */
#include "team/team.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "job/fold.h"
#include "pool/fence.h"
#include "team/ranges.h"

#include <stdlib.h>
#include <string.h>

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
    gate->job = NULL; /* a kept map's cursor lies in the old ones */
    free(gate->ranges);
    gate->ranges = memset(ranges, 0, job->workers * sizeof *ranges);
    gate->range_count = job->workers;
    return true;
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

static void run_alone_at_first(pl_gate *gate, bool fences)
{
    gate->timed = false;
    gate->grain = 0;
    gate->claimed = fences;
    if (gate->claimed)
        pl_range_claim_all(gate, pl_gate_generation(gate) + PL_GATE_NUMBERS);
    if (pl_gate_open(gate, 1, PL_MASK_ASKED))
        pl_history_refute(&gate->history, &gate->job->spec);
    else
        pl_history_add(&gate->history, false);
}

static void run_split(pl_gate *gate, pl_timing *timing)
{
    pl_job *job = gate->job;
    pl_prefetch_to_write(&gate->ranges->lock);
    /* Another runtime's threads all come, whether they are wanted or not. */
    const pl_split split = pl_timing_split(timing, job, job->backend->plugin.team == pl_gate_team);
    gate->timed = split.timed;
    gate->grain = split.grain;
    gate->first = split.first;
    gate->arg = job->spec.arg;
    gate->claimed = false;
    if (split.brief && job->partials != NULL)
        job->brief = true;
    pl_gate_open(gate, split.shares, split.steady ? PL_MASK_KEPT : PL_MASK_TOLD);
    if (job->brief)
        gather(job);
    if (split.timed)
        gate->stopwatch.ended =
            gate->shares > 1 ? pl_gate_permit(gate, gate->shares - 1)->ended : 0;
    pl_history_add(&gate->history,
                   !split.timed || pl_timing_learn(timing, job, &split, &gate->stopwatch));
}

void pl_team_run_again(pl_gate *gate)
{
    const pl_job *job = gate->job;
    pl_timing *timing = pl_history_of(&gate->history, &job->spec);
    const bool fences = pl_fence_available();
    if (pl_timing_is_short(timing, job->items.count))
        run_alone_at_first(gate, fences);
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
