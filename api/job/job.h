/* A map, reduction or stream in progress. Schedulers count calls, of `spec.batch` items each. */
#ifndef PL_JOB_H
#define PL_JOB_H

#include "base/spin.h"
#include "common/size.h"
#include "loader/observe.h"

typedef enum pl_kind { PL_MAP, PL_REDUCE, PL_STREAM } pl_kind;

/* Neighbouring items and their arrays, any of which may be NULL. Its calls count from 0. */
typedef struct pl_block {
    size_t index; /* of its first item */
    size_t count;
    size_t calls;
    const char *in;
    char *out;
    const plait_bytes *in_bytes;
    plait_bytes *out_bytes;
    int *status;
    const plait_error **errors; /* streams: one for each call */
    bool *finished;             /* the same */
    unsigned char *history;     /* streams with a journal: flags for each item */
} pl_block;

/* A stop mark says where a job stops: no item starts whose index is at least the mark's complement.
 * So 0 stops nothing, and marks only rise. Transports carry one as an opaque `note`. */
static inline bool pl_stop_mark_bars(const _Atomic uint64_t *stop_mark, size_t index)
{
    return index >= ~atomic_load_explicit(stop_mark, memory_order_relaxed);
}

void pl_stop_mark_raise(_Atomic uint64_t *stop_mark, uint64_t to);

/* Has its own cache lines, since every worker reads it. */
typedef struct pl_job {
    _Alignas(PL_CACHE_LINE) plait_job spec; /* with `batch` at least 1 */
    pl_kind kind;
    bool emits;
    bool in_place;
    bool loose_batch; /* PLAIT_BATCH_AUTO: in a stream, any call may be short */
    bool sliced;      /* schedule=static */
    bool brief;       /* a reduction that is expected to take microseconds: see job/fold.h */
    bool announced;
    bool own_stack_size; /* the setting is not at its default */
    size_t out_step;     /* bytes of `out` for each call */
    pl_block items;      /* empty in a stream */
    pl_frame frame;
    uint32_t float_mode;
    unsigned workers;
    const pl_thread *starter; /* if set, this thread still has that mode: reading it is slow */
    const pl_plugin *backend; /* NULL if it runs inline, in another job's item */
    const pl_plugin_list *observers;
    uint64_t number; /* for observers */
    struct pl_meter *meter;
    struct pl_partials *partials;
    struct pl_job_journal *journal;
    _Atomic uint64_t stop_mark;

    /* What failures write. */
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    _Atomic uint32_t news; /* rises when there is something for the calling thread */
    atomic_size_t failed;
    const plait_error *lowest;
    const plait_error *broken; /* ends the job, and is no item's fault */
    struct pl_report *reports; /* for on_error, newest first */
    _Atomic uint32_t report_count;
    struct pl_tether *tether; /* here only because there is room */
} pl_job;

/* check.c: fills in `job` from the caller's struct, or refuses it. */
int pl_job_init(pl_job *job, pl_kind kind, const plait_job *spec, size_t size);
/* The part of that which trusts `job->spec`. */
void pl_job_derive(pl_job *job, pl_kind kind);
/* Makes one plain map into another: see map/plain.c. False, and no change, if `spec` is wrong. */
bool pl_job_change(pl_job *job, const plait_job *spec);
/* A map that runs inline has nothing to balance, so its automatic batches can be the largest. */
void pl_job_widen(pl_job *job);

static inline const char *pl_kind_name(pl_kind kind)
{
    return kind == PL_MAP ? "map" : kind == PL_REDUCE ? "reduce" : "stream";
}

/* How many of the block's items come before that call. */
static inline size_t pl_items_before(const pl_job *job, const pl_block *block, size_t call)
{
    return call < block->calls ? call * job->spec.batch : block->count;
}

/* The bytes of `out` that belong to the calls before that one. */
static inline size_t pl_out_before(const pl_job *job, const pl_block *block, size_t call)
{
    return (job->kind == PL_REDUCE ? call : pl_items_before(job, block, call)) * job->spec.out_size;
}

/* How many of the block's calls may still start. */
static inline size_t pl_calls_allowed(const pl_job *job, const pl_block *block)
{
    const uint64_t stop_mark = atomic_load_explicit(&job->stop_mark, memory_order_relaxed);
    if (stop_mark == 0)
        return block->calls;
    return pl_min(block->calls,
                  pl_divide_up(pl_excess((size_t)~stop_mark, block->index), job->spec.batch));
}

/* Where a static schedule's slice starts, in calls: sizes differ by at most one, larger first. */
static inline size_t pl_slice_start(const pl_job *job, unsigned slice)
{
    const size_t calls = job->items.calls;
    return slice * (calls / job->workers) + pl_min(slice, calls % job->workers);
}

/* outcome.c. Any thread may record. These take over the reference to `error`. The first is for
 * pl_finish alone. */
void pl_job_failed(pl_job *job, const pl_block *block, size_t call, const plait_error *error);
/* A failure at `error->index` that is not a call's. */
void pl_job_blame(pl_job *job, const plait_error *error);
void pl_job_break(pl_job *job, const plait_error *error);
/* Breaks the job with this thread's error, unless `code` is PLAIT_OK. Returns whether it is. */
bool pl_job_check(pl_job *job, int code);
/* Looks at the job's token. True if the job is cancelled or broken. */
bool pl_job_stopped(pl_job *job);

/* "item 3 of "label" ...", or "items 8 to 15 ...", from `like->index`. */
const plait_error *pl_job_error(const pl_job *job, const plait_error *like, size_t count,
                                plait_bytes trace, const char *format, ...) PLAIT_PRINTF(5, 6);

/* On the calling thread: gives on_error what has failed since the last time. */
void pl_job_report(pl_job *job);
/* On another thread: waits while too much is left to report. */
void pl_job_await_reports(pl_job *job);
/* Sets this thread's error from how the job went, and returns its code. */
int pl_job_conclude(pl_job *job);

/* Tells observers, if there are any, of an event on the calls from `from` to `to`. */
void pl_job_observe(const pl_job *job, plait_event event, const pl_block *block, size_t from,
                    size_t to);

#endif
