/* Runs a map or a reduction on a team. A job that is expected to be long is split into even shares
 * at once. Any other starts on its caller alone, and is shared only if it lasts. */
#include "team/team.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "team/ranges.h"

#include <stdlib.h>
#include <string.h>

/* A theft moves several cache lines there and back, and the items' data too. */
#define GRAIN_SECONDS 1e-6F
/* A steady function is timed once in so many jobs. */
#define TIMED_EVERY 8U

typedef struct schedule {
    pl_team team;
    _Alignas(PL_CACHE_LINE) atomic_uint slices_taken;
    bool claimed; /* member 0 has claimed every call */
    bool timed;
    /* What member 0 has done, if the job is timed. */
    double start;
    double busy;
    size_t calls;
} schedule;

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

static void lead(schedule *all)
{
    const pl_team *team = &all->team;
    pl_executor executor;
    pl_executor_enter(&executor, team->job, &team->ranges[0].cursor, 0);
    size_t at = 0;
    size_t size = team->job->items.calls;
    if (!all->claimed)
        size = pl_range_claim_first(team, 0, &at);
    const double start = all->start = all->timed ? pl_now() : 0;
    all->calls = run_range(team, &executor, at, size);
    all->busy = all->timed ? pl_now() - start : 0;
    while ((team->split || !pl_gate_alone(team->gate)) &&
           pl_range_refill(team, 0, true, false, &at))
        run_range(team, &executor, at, 1);
    pl_executor_leave(&executor);
}

static void balance(void *context, unsigned member)
{
    schedule *all = context;
    if (member == 0) {
        lead(all);
        return;
    }
    const pl_team *team = &all->team;
    const pl_ticket *ticket = pl_gate_ticket(team->gate, member);
    size_t at = 0;
    size_t size = pl_range_claim_first(team, member, &at);
    if (size == 0 && !pl_range_refill(team, member, !ticket->sent, !ticket->sent, &at))
        return;
    /* A thread of the pool can come back by the board, and so need not wait here. */
    const bool thorough = !ticket->returns;
    pl_executor executor;
    pl_executor_enter(&executor, team->job, &team->ranges[member].cursor, member);
    run_range(team, &executor, at, pl_max(size, 1));
    while (pl_range_refill(team, member, thorough, false, &at))
        run_range(team, &executor, at, 1);
    pl_executor_leave(&executor);
}

static size_t unstarted_calls(void *context)
{
    return pl_ranges_unstarted(&((schedule *)context)->team);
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
    schedule *all = context;
    pl_job *job = all->team.job;
    const uint64_t generation = all->team.generation;
    for (unsigned slice = member; slice < job->workers;
         slice = atomic_fetch_add(&all->slices_taken, 1))
        if (atomic_exchange(&all->team.ranges[slice].generation, generation) != generation)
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

/* An estimate rises at once and falls by halves, since a long job that starts alone loses more than
 * a short one that is shared. */
static void learn(pl_timing *timing, const schedule *all)
{
    const pl_job *job = all->team.job;
    const float count = (float)job->items.count;
    const float whole = (float)(pl_now() - all->start);
    float seconds = (float)all->busy / (float)pl_max(all->calls, 1) * (float)job->items.calls;
    /* The first share may be much the lightest. */
    if (whole > PL_BRIEF && whole > seconds)
        seconds = whole;
    if (seconds > PL_BRIEF * (float)job->workers)
        timing->brief_jobs = 0;
    const float before = timing->fn == job->spec.fn ? timing->item_seconds / 2 : 0;
    timing->fn = job->spec.fn;
    timing->item_seconds = seconds / count > before ? seconds / count : before;
}

static void run_alone_at_first(schedule *all, pl_timing *timing)
{
    pl_team *team = &all->team;
    pl_job *job = team->job;
    /* Whoever comes can cut the claim, so it may as well be the whole job. */
    all->claimed = atomic_load_explicit(&pl_can_fence, memory_order_relaxed);
    if (all->claimed) {
        pl_range_set(team->ranges, 0, job->items.calls, job->items.calls);
        atomic_store_explicit(&team->ranges->generation, team->generation, memory_order_relaxed);
    }
    const pl_gate_task task = {balance, unstarted_calls, all, false, PL_MASK_ASKED};
    if (pl_gate_run_task(team->gate, job, &task))
        *timing = (pl_timing){job->spec.fn, 4 * PL_WORTH_SHARING / (float)job->items.count, 0};
}

static void run_split(schedule *all, pl_timing *timing)
{
    pl_team *team = &all->team;
    pl_job *job = team->job;
    const bool known = timing->fn == job->spec.fn;
    const float seconds = timing->item_seconds * (float)job->items.count;
    const bool brief = known && seconds < PL_BRIEF * (float)job->workers;
    timing->brief_jobs = brief ? timing->brief_jobs + 1 : 0;
    const bool steady = timing->brief_jobs > PL_STEADY;
    team->split = true;
    if (known)
        team->grain = 1 + (size_t)(GRAIN_SECONDS / seconds * (float)job->items.calls);
    all->timed = !steady || timing->brief_jobs % TIMED_EVERY == 0;
    const pl_gate_task task = {balance, unstarted_calls, all, true,
                               steady ? PL_MASK_KEPT : PL_MASK_TOLD};
    pl_gate_run_task(team->gate, job, &task);
    if (all->timed)
        learn(timing, all);
}

static void run_shared(pl_gate *gate, pl_job *job)
{
    schedule all;
    all.team = (pl_team){.job = job,
                         .gate = gate,
                         .ranges = gate->ranges,
                         .generation = pl_gate_generation(gate) + PL_GATE_NUMBERS,
                         .members = job->workers};
    all.timed = all.claimed = false;
    pl_timing *timing = pl_history_of(&gate->history, job->spec.fn);
    if (job->sliced) {
        atomic_init(&all.slices_taken, 0);
        pl_gate_run(gate, job, run_slices, &all);
    } else if (timing->fn == job->spec.fn &&
               timing->item_seconds * (float)job->items.count < PL_WORTH_SHARING) {
        run_alone_at_first(&all, timing);
    } else {
        run_split(&all, timing);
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
    /* Even a job of one call has a budget, for the work inside it. */
    if (job->workers == 1)
        pl_gate_run_task(gate, job, &(pl_gate_task){run_whole, NULL, job, false, PL_MASK_ASKED});
    else if (have_ranges(gate, job))
        run_shared(gate, job);
    pl_gate_give_back(gate);
}
