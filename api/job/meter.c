#include "job/meter.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/memory.h"
#include "job/tether.h"
#include "pool/background.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PERIOD 0.1
#define PERIOD_IN_A_FILE 1.0
#define TICKER_STACK (256U << 10)

typedef struct tally {
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    size_t done;
    size_t recalled;
    const pl_cursor *cursor;
    size_t from;
    size_t shown;
} tally;

struct pl_meter {
    pl_job *job;
    double start;
    double due;
    atomic_size_t total;
    atomic_uint workers; /* the most so far */
    unsigned most;
    bool terminal;
    pl_background *ticker; /* draws the bar, since the caller may be busy with an item */
    unsigned stamp;        /* a forked child has no ticker */
    _Atomic uint32_t ended;
    size_t *counts;
    tally tallies[];
};

static plait_progress sample(pl_meter *meter, size_t *counts)
{
    plait_progress progress = {.label = meter->job->spec.label,
                               .failed = atomic_load(&meter->job->failed),
                               .workers = atomic_load(&meter->workers),
                               .done_by_worker = counts,
                               .elapsed = pl_now() - meter->start};
    for (size_t i = 0; i < progress.workers; i++) {
        tally *worker = &meter->tallies[i];
        pl_spin_lock(&worker->lock);
        size_t done = worker->done;
        progress.recalled += worker->recalled;
        /* The call that it is making is not done, so none of these is a short one... */
        if (worker->cursor != NULL) {
            const size_t limit = atomic_load(&worker->cursor->limit);
            const size_t next = atomic_load(&worker->cursor->next);
            /* ... unless it has just passed its limit. */
            done += pl_excess(pl_min(next, pl_max(limit, 1)), worker->from + 1) *
                    meter->job->spec.batch;
        }
        /* A thief may have lowered the limit. Counts never fall. */
        done = worker->shown = pl_max(done, worker->shown);
        pl_spin_unlock(&worker->lock);
        progress.done += done;
        if (counts != NULL)
            counts[i] = done;
    }
    progress.total = atomic_load(&meter->total);
    progress.failed = pl_min(progress.failed, progress.done);
    return progress;
}

static void tick_bar(void *argument)
{
    pl_meter *meter = argument;
    for (bool last = false; !last;) {
        pl_futex_wait(&meter->ended, 0, meter->terminal ? PERIOD : PERIOD_IN_A_FILE);
        last = atomic_load(&meter->ended) != 0;
        const plait_progress progress = sample(meter, NULL);
        pl_bar_draw(&progress, meter->terminal, last);
    }
}

static bool wants_bar(const pl_job *job)
{
    const int64_t setting = job->frame.scope->core[PL_SET_PROGRESS].integer;
    if (job->frame.parent != NULL || setting == PL_PROGRESS_OFF)
        return false;
    return setting == PL_PROGRESS_ON || (job->spec.label != NULL && isatty(STDERR_FILENO));
}

bool pl_meter_open(pl_job *job, unsigned most)
{
    const bool bar = wants_bar(job);
    if (!bar && job->spec.on_progress == NULL)
        return true;
    const size_t size = sizeof(pl_meter) + most * (sizeof(tally) + sizeof(size_t));
    pl_meter *meter = pl_malloc_aligned(size);
    if (meter == NULL)
        return pl_job_check(job, pl_fail_memory());
    memset(meter, 0, size);
    meter->job = job;
    meter->start = pl_now();
    meter->due = meter->start + PERIOD;
    meter->total = job->kind == PL_STREAM ? PLAIT_UNKNOWN_TOTAL : job->items.count;
    meter->workers = 1;
    meter->most = most;
    meter->stamp = pl_fork_stamp();
    meter->counts = (size_t *)&meter->tallies[most];
    meter->terminal = bar && isatty(STDERR_FILENO);
    job->meter = meter;
    /* A bar is not worth failing the job for. */
    if (bar)
        pl_background_start(&meter->ticker, TICKER_STACK, tick_bar, meter);
    return true;
}

static void call_back(pl_meter *meter)
{
    const plait_progress progress = sample(meter, meter->counts);
    meter->job->spec.on_progress(&progress, meter->job->spec.context);
    pl_job_leave_if_inherited(meter->job);
}

void pl_meter_close(pl_job *job)
{
    pl_meter *meter = job->meter;
    if (meter->ticker != NULL && meter->stamp == pl_fork_stamp()) {
        atomic_store(&meter->ended, 1);
        pl_futex_wake(&meter->ended, 1);
        pl_background_wait(meter->ticker);
    }
    if (job->spec.on_progress != NULL)
        call_back(meter);
    job->meter = NULL;
    free(meter);
}

void pl_meter_follow(pl_meter *meter, unsigned worker, pl_cursor *cursor, size_t at)
{
    tally *ours = &meter->tallies[worker];
    pl_spin_lock(&ours->lock);
    atomic_store_explicit(&cursor->next, at, memory_order_relaxed);
    ours->cursor = cursor;
    ours->from = at;
    pl_spin_unlock(&ours->lock);
}

void pl_meter_add(pl_meter *meter, unsigned worker, size_t items, bool recalled)
{
    tally *ours = &meter->tallies[worker];
    pl_spin_lock(&ours->lock);
    ours->cursor = NULL;
    ours->done += items;
    ours->recalled += recalled ? items : 0;
    pl_spin_unlock(&ours->lock);
}

void pl_meter_set_workers(pl_meter *meter, unsigned workers)
{
    if (meter != NULL && workers > atomic_load(&meter->workers))
        atomic_store(&meter->workers, (unsigned)pl_min(workers, meter->most));
}

void pl_meter_set_total(pl_meter *meter, size_t total)
{
    if (meter != NULL)
        atomic_store(&meter->total, total);
}

double pl_meter_tick(pl_meter *meter)
{
    if (meter == NULL || meter->job->spec.on_progress == NULL)
        return PLAIT_FOREVER;
    const double left = meter->due - pl_now();
    if (left > 0)
        return left;
    call_back(meter);
    meter->due = pl_now() + PERIOD;
    return PERIOD;
}
