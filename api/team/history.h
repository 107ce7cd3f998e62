/* How long a thread's recent jobs took, by their function. It decides only who helps and when, so a
 * wrong guess costs microseconds and changes no result. */
#ifndef PL_HISTORY_H
#define PL_HISTORY_H

#include "job/job.h"

/* A job that takes less than this many seconds on one thread is better off alone. */
#define PL_WORTH_SHARING 1.2e-6F

typedef struct pl_timing {
    plait_fn *fn;
    float item_seconds;
    unsigned brief_jobs; /* in a row */
    unsigned untimed;    /* so many more may pass without a look at the clock */
    /* By what part the caller's share exceeds an even one: as it is used, and as it should be. */
    float lean;
    float ideal_lean;
} pl_timing;

typedef struct pl_history {
    pl_timing timings[32];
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
void pl_timing_learn(pl_timing *timing, const pl_job *job, const pl_split *split,
                     const pl_stopwatch *watch);

/* The entry for `fn`, which may be another function's so far. */
static inline pl_timing *pl_history_of(pl_history *history, plait_fn *fn)
{
    return &history->timings[(uint32_t)(uintptr_t)fn * UINT32_C(0x9e3779b9) >> 27];
}

static inline bool pl_timing_is_short(const pl_timing *timing, plait_fn *fn, size_t count)
{
    /* Signed, which converts in one instruction. A count that would differ takes for ever. */
    return timing->fn == fn &&
           timing->item_seconds * (float)(ptrdiff_t)(count & PTRDIFF_MAX) < PL_WORTH_SHARING;
}

/* A job that was taken for short has lasted until a helper came. */
static inline void pl_timing_refute(pl_timing *timing, size_t count)
{
    timing->item_seconds = 4 * PL_WORTH_SHARING / (float)count;
    timing->brief_jobs = timing->untimed = 0;
}

#endif
