/* How long a thread's recent jobs took, by their function. It decides only who helps and when, so a
 * wrong guess costs microseconds and changes no result. */
#ifndef PL_HISTORY_H
#define PL_HISTORY_H

#include <plait/map.h>

/* A job that takes less than this many seconds on one thread is better off alone. */
#define PL_WORTH_SHARING 2e-6F
/* In a job of less than this for each worker, three system calls would show. */
#define PL_BRIEF 15e-6F
#define PL_STEADY 16U

typedef struct pl_timing {
    plait_fn *fn;
    float item_seconds;
    unsigned brief_jobs; /* in a row */
} pl_timing;

typedef struct pl_history {
    pl_timing timings[32];
} pl_history;

/* The entry for `fn`, which may be another function's so far. */
static inline pl_timing *pl_history_of(pl_history *history, plait_fn *fn)
{
    return &history->timings[(uint32_t)(uintptr_t)fn * UINT32_C(0x9e3779b9) >> 27];
}

#endif
