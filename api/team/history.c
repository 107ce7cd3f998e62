#include "team/history.h"

#include "common/clock.h"
#include "pool/pool.h"

#include <math.h>

/* In a job of less than this for each worker, three system calls would show. */
#define BRIEF 15e-6F
#define STEADY 16U
/* A theft moves several cache lines there and back, and the items' data too. */
#define GRAIN_SECONDS 1.5e-6F
/* One more member pays only if it gets so much work. */
#define SHARE_SECONDS (PL_WORTH_SHARING / 2)
/* The caller hears so much later that a helper has finished. */
#define NEWS_SECONDS 100e-9
#define CLOCK_SECONDS 35e-9
/* A function that takes as long as expected is timed once in so many jobs. */
#define TIMED_EVERY 8U
#define PROBES 8U

pl_timing *pl_history_search(pl_history *history, unsigned home, plait_fn *fn, unsigned situation)
{
    const unsigned last = (1U << PL_HISTORY_BITS) - 1;
    pl_timing *blank = NULL;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        pl_timing *timing = &history->timings[(home + probe) & last];
        if (timing->fn == fn && timing->situation == situation)
            return timing;
        if (timing->fn == NULL && blank == NULL)
            blank = timing;
    }
    if (blank == NULL)
        blank = &history->timings[(home + history->evictions++ % PROBES) & last];
    *blank = (pl_timing){.situation = situation};
    return blank;
}

void pl_history_refute(pl_history *history, const plait_job *spec)
{
    pl_timing *timing = pl_history_of(history, spec);
    timing->item_seconds = 4 * PL_WORTH_SHARING / (float)spec->count;
    timing->brief_jobs = timing->untimed = 0;
    pl_history_add(history, true);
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

/* Returns how long the job would have taken one thread. */
static float learn_length(pl_timing *timing, const pl_job *job, const pl_stopwatch *watch)
{
    const float speed = machine_speed();
    const float count = (float)job->items.count;
    const float whole = (float)(pl_now() - watch->start) * speed;
    float seconds =
        (float)watch->busy * speed / (float)pl_max(watch->calls, 1) * (float)job->items.calls;
    /* The first share may be much the lightest. */
    if (whole > BRIEF && whole > seconds)
        seconds = whole;
    /* Or the heaviest. */
    if (seconds > whole * (float)job->workers)
        seconds = whole * (float)job->workers;
    if (seconds > BRIEF * (float)job->workers)
        timing->brief_jobs = 0;
    /* It takes a few short jobs to start alone again, since a long job that does so loses more than
     * a short one that is shared. */
    const float before = timing->item_seconds * count;
    const float least = (before < 8 * PL_WORTH_SHARING ? before : 8 * PL_WORTH_SHARING) / 2;
    timing->untimed = fabsf(seconds - before) < before / 4 ? TIMED_EVERY - 1 : 0;
    timing->fn = job->spec.fn;
    timing->item_seconds = (seconds > least ? seconds : least) / count;
    return seconds;
}

static float clamp(float value, float most)
{
    return value > most ? most : value < -most ? -most : value;
}

/* Moves the end of the caller's share towards where all would finish together, so that a repeated
 * job needs no steals. Each move costs the cache its data, so small errors are left alone. */
static void learn_lean(pl_timing *timing, const pl_job *job, const pl_split *split,
                       const pl_stopwatch *watch)
{
    if (watch->ended < watch->start || watch->busy <= 0)
        return;
    const float first = (float)split->first;
    const float even = (float)job->items.calls / (float)split->shares;
    float ideal = (float)(watch->calls + watch->stolen);
    if (watch->stolen == 0)
        ideal *= 1 + (float)((watch->ended + NEWS_SECONDS - watch->start) / watch->busy - 1) *
                         (1 - 1 / (float)split->shares);
    const float step = clamp(ideal / even - 1 - timing->ideal_lean, 0.125F) / 4;
    timing->ideal_lean = clamp(timing->ideal_lean + step, 0.875F);
    const float error = fabsf(even * (1 + timing->ideal_lean) - first);
    if (error > 0.75F && error > even / 24) {
        timing->lean = timing->ideal_lean;
        timing->untimed = 0;
    }
}

bool pl_timing_learn(pl_timing *timing, const pl_job *job, const pl_split *split,
                     const pl_stopwatch *watch)
{
    const float seconds = learn_length(timing, job, watch);
    learn_lean(timing, job, split, watch);
    return seconds >= PL_WORTH_SHARING;
}

pl_split pl_timing_split(pl_timing *timing, const pl_job *job, bool may_be_few)
{
    const bool known = timing->fn != NULL;
    const size_t calls = job->items.calls;
    const float seconds = timing->item_seconds * (float)job->items.count;
    pl_split split = {.shares = job->workers,
                      .brief = known && seconds < BRIEF * (float)job->workers};
    timing->brief_jobs = split.brief ? timing->brief_jobs + 1 : 0;
    split.steady = timing->brief_jobs > STEADY;
    split.timed = timing->untimed == 0 || (split.brief && !split.steady);
    timing->untimed -= !split.timed;
    if (known)
        split.grain = 1 + (size_t)(GRAIN_SECONDS * (float)calls / (seconds + 1e-9F));
    if (split.brief && may_be_few) {
        const size_t worthwhile = pl_max((size_t)(seconds / SHARE_SECONDS), 2);
        split.shares =
            (unsigned)pl_min(job->workers, pl_min(worthwhile, pl_max(pl_pool_cpus(), 1)));
    }
    const float first = (float)calls / (float)split.shares * (1 + timing->lean) + 0.5F;
    split.first = pl_max(pl_min((size_t)first, calls - (split.shares - 1)), 1);
    return split;
}
