/* Maps, reductions and streams. Include <plait.h>.
 *
 * A job, described by a plait_job, runs one function on many items. It runs on the first backend
 * in the `backend` setting that meets its needs. The guide is api.md in the manual. */
#ifndef PLAIT_MAP_H
#define PLAIT_MAP_H

#include <plait/cancel.h>
#include <plait/error.h>

PLAIT_BEGIN_DECLS

/* One call of a job's function. It reads `in` and `arg`, and writes all of `out` without reading
 * it first. A function that writes anything else needs PLAIT_NEED_SHARED_MEMORY. */
typedef struct plait_call {
    const void *in; /* `count` items of `in_size` bytes each */
    size_t in_size;
    void *out; /* `count` results of `out_size` bytes each; one result in a reduction */
    size_t out_size;
    const void *arg;
    size_t index;     /* of the first item, counted from the job's `first_index` */
    size_t count;     /* 1 unless the job has a `batch` */
    unsigned worker;  /* from 0, below the job's number of workers */
    unsigned attempt; /* 0, then 1 for the first retry */
    void *internal;   /* NULL in a call that you make up, to test a function */
} plait_call;

/* A job's function. It returns 0, or anything else to fail all of the call's items. Returning
 * the code of a call to Plait that has just failed passes on its message. */
typedef int plait_fn(const plait_call *call);

/* Records a message and the stack, and returns PLAIT_EFAILED for the callback to return. A
 * callback that has no plait_call (a source, a sink, an initializer) passes NULL. */
PLAIT_API int plait_fail(const plait_call *call, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Appends to the item's result, in a job with `out_bytes` or a stream without `out_size`. If this
 * fails, so does the item. */
PLAIT_API int plait_emit(const plait_call *call, const void *bytes, size_t size);

/* A seed for item `call->index + i`, from that number and the job's `seed` alone. */
PLAIT_API uint64_t plait_seed(const plait_call *call, size_t i);

/* Returns 1 if the call's job was cancelled, else 0. A long item should poll it. */
PLAIT_API int plait_cancelled(const plait_call *call);

/* The `total` of a stream whose source has not ended. */
#define PLAIT_UNKNOWN_TOTAL SIZE_MAX

/* What a job's `on_progress` is given. */
typedef struct plait_progress {
    const char *label; /* may be NULL */
    size_t done;       /* items that have finished, the failed ones too */
    size_t failed;
    size_t total;
    size_t workers;
    const size_t *done_by_worker; /* `workers` counts, which add up to `done` */
    double elapsed;
    size_t recalled; /* those of `done` that came from the journal */
} plait_progress;

/* What a source fills in. */
typedef struct plait_feed {
    size_t index;     /* given: the item that is asked for */
    const void *data; /* with PLAIT_OK: the item, copied as soon as the source returns */
    size_t size;
    int fd; /* with PLAIT_AGAIN: ask again when this is readable; left at -1, in a millisecond */
} plait_feed;

/* What a sink is given; valid until it returns. */
typedef struct plait_result {
    size_t index;
    plait_bytes in;
    plait_bytes out;          /* {NULL, 0} if the item failed or emitted nothing */
    const plait_error *error; /* NULL unless the item failed */
    int recalled;             /* 1 if it did not run: the result came from the journal */
    int delivered;            /* 1 if the journal says that a sink has taken it before */
} plait_result;

/* A source returns PLAIT_OK with an item, or one of these. Anything else fails the stream, once
 * the items before it have reached the sink. */
enum { PLAIT_END = 1000, PLAIT_AGAIN = 1001 };

/* A job's callbacks. They run on the calling thread, which then runs no items (except on
 * serial). A sink gets each result or error. */
typedef int plait_source_fn(plait_feed *feed, void *context);
typedef int plait_sink_fn(const plait_result *result, void *context); /* not 0: stop the stream */
typedef void plait_progress_fn(const plait_progress *progress, void *context);
typedef void plait_error_fn(const plait_error *error, void *context);

/* The flags for a job's `needs`. */
#define PLAIT_NEED_SHARED_MEMORY 0x1U /* items write to the caller's memory outside `out` */
#define PLAIT_NEED_ISOLATION 0x2U     /* items may crash */

/* Lets the library size the calls, from `count` alone: the fast path for tiny items. In a stream,
 * a call is cut short when the source pauses. */
#define PLAIT_BATCH_AUTO SIZE_MAX
/* For reductions into large values: few, wide calls, sized from `count`, `in_size` and `out_size`
 * alone. Not for streams. */
#define PLAIT_BATCH_WIDE (SIZE_MAX - 1)

/* Describes a job. A zero field means the default. A field that the operation does not use must
 * be zero. Where `in` or `out` is NULL, its size is 0. */
typedef struct plait_job {
    plait_fn *fn;
    size_t count;

    const void *in; /* may be NULL, or the same array as `out` */
    size_t in_size;
    void *out; /* may be NULL */
    size_t out_size;
    const plait_bytes *in_bytes; /* in place of `in`: items of any size; no `batch` */
    plait_bytes *out_bytes;      /* in place of `out`: what items emit; see plait_bytes_free */
    const void *arg;             /* the same for every item */
    size_t arg_size;             /* lets `arg` be copied to other processes */

    size_t batch;       /* items a call: 0 for one, exactly N, PLAIT_BATCH_AUTO or _WIDE */
    size_t first_index; /* the index of in[0], for shards of one run */
    uint64_t seed;
    double timeout;   /* for each call, or 0 for none; implies PLAIT_NEED_ISOLATION */
    unsigned needs;   /* PLAIT_NEED_ flags */
    unsigned retries; /* further attempts for a call that fails, crashes or times out */
    int keep_going;   /* run the items above a failed one too */
    int unordered;    /* streams: the sink gets items as they finish */

    /* Gets a code for each item: PLAIT_OK, PLAIT_EFAILED, PLAIT_ECRASHED, PLAIT_ETIMEOUT,
     * PLAIT_ELOST, PLAIT_ENOMEM, or PLAIT_ESKIPPED if the job ended without a result for it. */
    int *status;
    const char *label; /* names the job in errors, the log and the progress bar */
    plait_cancel *cancel;
    plait_progress_fn *on_progress; /* about ten times a second, and once at the end */
    plait_error_fn *on_error;       /* once for each failed item, after its last attempt */
    void *context;                  /* for on_progress, on_error, source and sink */

    plait_fn *combine; /* reductions: makes one `out` of the two values at `in` */

    plait_source_fn *source; /* streams */
    plait_sink_fn *sink;
    size_t window; /* streams: the most items between source and sink */
} plait_job;

/* The forms for bindings from other languages, which cannot call inline functions. `size` is the
 * size of the caller's plait_job. */
PLAIT_API int plait_map_sized(const plait_job *job, size_t size);
PLAIT_API int plait_reduce_sized(const plait_job *job, size_t size);
PLAIT_API int plait_stream_sized(const plait_job *job, size_t size);

/* Runs `fn` on every item. A failure stops the items above it, and the error names the lowest
 * failed item, on every backend. No callback runs after the return. */
static inline int plait_map(const plait_job *job)
{
    return plait_map_sized(job, sizeof *job);
}

/* Each call of `fn` makes one value of `out_size` bytes, and `combine` joins neighbours, in a tree
 * that `count` and `batch` alone decide. The root goes to `out`, which is left alone if the job
 * fails or has no items. `combine` runs in the caller's process, on any thread. */
static inline int plait_reduce(const plait_job *job)
{
    return plait_reduce_sized(job, sizeof *job);
}

/* Maps the items of `source` into `sink`. With `in_size`, every item has that size. Without
 * `out_size`, results are emitted. A `batch` needs both sizes. */
static inline int plait_stream(const plait_job *job)
{
    return plait_stream_sized(job, sizeof *job);
}

/* A bound on `call->worker` for the jobs that this thread could start now, to size scratch arrays.
 * It is 0 if there is none, as on a cluster, or if the settings are bad. */
PLAIT_API unsigned plait_workers(void);

/* One half of plait_both. It returns 0, or anything else to fail. It may call plait_fail(NULL,
 * ...) first. */
typedef int plait_half_fn(void *context);

/* Runs fn(left) and fn(right), perhaps at once, in this process, and returns when both have. It is
 * for recursion, and costs a few nanoseconds unless a thread is idle. Both run even if one fails.
 * The result is then PLAIT_EFAILED, and the error is left's, else right's. A half has the
 * surroundings of an item. */
PLAIT_API int plait_both(plait_half_fn *fn, void *left, void *right);

/* Frees and empties the results in `out_bytes`. Call it after a failed map too. Start with a
 * zeroed array: a job that is refused with PLAIT_EINVAL does not touch it. */
PLAIT_API void plait_bytes_free(plait_bytes *results, size_t count);

/* Errors of a job. plait_last_error() has a message, and the index of the lowest failed item.
 *   PLAIT_EFAILED, PLAIT_ECRASHED, PLAIT_ETIMEOUT, PLAIT_ELOST: An item failed, crashed, ran too
 *     long, or kept losing its worker.
 *   PLAIT_ECANCELLED: The job's token was triggered.
 *   PLAIT_EINVAL, PLAIT_ECONFIG: The job or a setting makes no sense.
 *   PLAIT_EUNSUPPORTED: No listed backend meets the job's needs.
 *   PLAIT_EBACKEND: A backend is missing, or has failed.
 *   PLAIT_ENOMEM, PLAIT_ESYSTEM: The system refused something.
 *   PLAIT_ELIMIT: The job is past a limit of its backend, such as a message's size. */

PLAIT_END_DECLS

#endif
