/* The short path for a run of maps that each make one call, as submitted calls are. */
#ifndef PL_SINGLE_H
#define PL_SINGLE_H

#include "job/executor.h"

/* The fields of a plait_job that such a map may set. Its `count` is 1. */
typedef struct pl_single_call {
    plait_fn *fn;
    const void *in;
    size_t in_size;
    void *out;
    size_t out_size;
    plait_bytes *out_bytes;
    const void *arg;
    size_t arg_size;
    plait_cancel *cancel;
} pl_single_call;

/* One thread's latest job, which needs no planning for the next call with the same settings. Only
 * `settings` must start as 0. */
typedef struct pl_single {
    uint64_t settings;
    struct pl_gate *gate; /* that has its budget */
    pl_job job;
    pl_executor executor;
    pl_cursor cursor;
} pl_single;

/* As plait_map. The arrays must not overlap. The thread has a scope but has pushed none, holds no
 * lock, keeps its lineage from call to call, cannot be cancelled, and has this floating-point mode.
 */
int pl_map_single(pl_single *latest, const pl_single_call *call, uint32_t float_mode);

#endif
