/* How long a thread's recent jobs took, by their function. It decides only who helps and when, so a
 * wrong guess costs microseconds and changes no result. */
#ifndef PL_HISTORY_H
#define PL_HISTORY_H

#include <plait/map.h>

#include <stdbool.h>

/* A job that takes less than this many seconds on one thread is better off alone. */
#define PL_WORTH_SHARING 1.2e-6F
/* In a job of less than this for each worker, three system calls would show. */
#define PL_BRIEF 15e-6F
#define PL_STEADY 16U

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
} pl_stopwatch;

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
