/* How long a thread's recent jobs took. It decides only who helps and when, so a wrong guess costs
 * microseconds and changes no result.
 *
 * Many programs run all their loops through one function. So jobs are also told apart by about
 * their count, and by which of the four before them were short, as a processor predicts branches.
 */
#ifndef PL_HISTORY_H
#define PL_HISTORY_H

#include "job/job.h"

/* A job that takes less than this many seconds on one thread is better off alone. */
#define PL_WORTH_SHARING 1.2e-6F

typedef struct pl_timing {
    plait_fn *fn;       /* NULL until such a job has been timed */
    unsigned situation; /* its count's magnitude, and the pattern before it */
    float item_seconds;
    unsigned brief_jobs; /* in a row */
    unsigned untimed;    /* so many more may pass without a look at the clock */
    /* By what part the caller's share exceeds an even one: as it is used, and as it should be. */
    float lean;
    float ideal_lean;
} pl_timing;

#define PL_HISTORY_BITS 7U

typedef struct pl_history {
    pl_timing timings[1U << PL_HISTORY_BITS];
    unsigned evictions;
    unsigned pattern; /* a bit for each recent job, set unless it was short */
} pl_history;

/* What the caller of a job that is timed has done of it. */
typedef struct pl_stopwatch {
    double start;
    double busy;
    size_t calls;  /* of its own share */
    size_t stolen; /* from others' */
    double
        ended; /* when the member with the last share finished; before `start` if it never came */
} pl_stopwatch;

/* How a job that is not short starts. */
typedef struct pl_split {
    unsigned shares; /* see pl_team for these three */
    size_t first;
    size_t grain;
    bool brief;  /* it is expected to take microseconds */
    bool steady; /* and so did many before it */
    bool timed;  /* pl_timing_learn must follow */
} pl_split;

/* If it `may_be_few`, a brief job has only the shares that pay. */
pl_split pl_timing_split(pl_timing *timing, const pl_job *job, bool may_be_few);
/* Returns whether the job was worth sharing. */
bool pl_timing_learn(pl_timing *timing, const pl_job *job, const pl_split *split,
                     const pl_stopwatch *watch);

pl_timing *pl_history_search(pl_history *history, unsigned home, plait_fn *fn, unsigned situation);

/* The entry for such jobs, which may be a blank one. */
static inline pl_timing *pl_history_of(pl_history *history, const plait_job *spec)
{
    const unsigned situation = (unsigned)__builtin_clzll(spec->count | 1) + 64 * history->pattern;
    const unsigned home = (unsigned)(((uint64_t)(uintptr_t)spec->fn * 1024 + situation) *
                                         UINT64_C(0x9e3779b97f4a7c15) >>
                                     (64 - PL_HISTORY_BITS));
    pl_timing *timing = &history->timings[home];
    return timing->fn == spec->fn && timing->situation == situation
               ? timing
               : pl_history_search(history, home, spec->fn, situation);
}

static inline bool pl_timing_is_short(const pl_timing *timing, size_t count)
{
    /* Signed, which converts in one instruction. A count that would differ takes for ever. */
    return timing->fn != NULL &&
           timing->item_seconds * (float)(ptrdiff_t)(count & PTRDIFF_MAX) < PL_WORTH_SHARING;
}

static inline void pl_history_add(pl_history *history, bool lasted)
{
    history->pattern = (2 * history->pattern + lasted) % 16;
}

/* A job that was taken for short has lasted until a helper came. */
void pl_history_refute(pl_history *history, const plait_job *spec);

#endif
