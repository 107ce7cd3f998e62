/* Decides whether a caller's plait_job makes sense. */
#include "job/job.h"

#include "base/error.h"

#include <string.h>

#define KNOWN_NEEDS (PLAIT_NEED_SHARED_MEMORY | PLAIT_NEED_ISOLATION)
#define LARGEST_BATCH ((size_t)1024) /* of PLAIT_BATCH_AUTO */
#define MOST_WIDE_CALLS 1024U

typedef struct extent {
    uintptr_t start;
    uintptr_t end;
} extent;

/* False if the array would not fit in memory. */
static inline bool measure(extent *range, const void *start, size_t count, size_t size)
{
    size_t bytes = 0;
    range->start = range->end = (uintptr_t)start;
    return start == NULL || (!__builtin_mul_overflow(count, size, &bytes) && bytes <= PTRDIFF_MAX &&
                             !__builtin_add_overflow(range->start, bytes, &range->end));
}

static inline bool overlap(extent a, extent b)
{
    return pl_max(a.start, b.start) < pl_min(a.end, b.end);
}

/* Each of these returns what is wrong, or NULL. */

__attribute__((always_inline)) static inline const char *check_common(const plait_job *spec)
{
    if (spec->fn == NULL)
        return "`fn` is NULL";
    if ((spec->needs & ~KNOWN_NEEDS) != 0)
        return "`needs` has a flag that this version of the library does not know";
    if (!(spec->timeout >= 0))
        return "`timeout` is negative or not a number";
    if (spec->arg == NULL && spec->arg_size != 0)
        return "`arg` is NULL, but `arg_size` is not 0";
    if (spec->count >= SIZE_MAX - spec->first_index)
        return "`first_index` plus `count` overflows";
    if (spec->batch == PLAIT_BATCH_AUTO && (spec->timeout > 0 || spec->retries > 0))
        return "PLAIT_BATCH_AUTO cannot have `timeout` or `retries`; give `batch` a number";
    if (spec->batch == PLAIT_BATCH_WIDE && (spec->timeout > 0 || spec->retries > 0))
        return "PLAIT_BATCH_WIDE cannot have `timeout` or `retries`; give `batch` a number";
    return NULL;
}

__attribute__((always_inline)) static inline const char *check_arrays(const plait_job *spec)
{
    if (spec->source != NULL || spec->sink != NULL || spec->window != 0 || spec->unordered != 0)
        return "`source`, `sink`, `window` and `unordered` are for plait_stream";
    if (spec->in_bytes != NULL && (spec->in != NULL || spec->in_size != 0))
        return "`in_bytes` takes the place of `in` and `in_size`; leave those zero";
    if (spec->out_bytes != NULL && (spec->out != NULL || spec->out_size != 0))
        return "`out_bytes` takes the place of `out` and `out_size`; leave those zero";
    if (spec->batch > 1 && (spec->in_bytes != NULL || spec->out_bytes != NULL))
        return "a job with `in_bytes` or `out_bytes` cannot have a `batch`";
    if (spec->count == 0)
        return NULL;
    if ((spec->in == NULL) != (spec->in_size == 0))
        return spec->in == NULL ? "`in` is NULL, but `in_size` is not 0"
                                : "`in` is set, but `in_size` is 0";
    if ((spec->out == NULL) != (spec->out_size == 0))
        return spec->out == NULL ? "`out` is NULL, but `out_size` is not 0"
                                 : "`out` is set, but `out_size` is 0";
    return NULL;
}

__attribute__((always_inline)) static inline const char *check_extents(const plait_job *spec,
                                                                       pl_kind kind)
{
    extent in;
    extent out;
    extent status;
    extent arg;
    const size_t results = kind == PL_REDUCE ? 1 : spec->count;
    if (!(spec->in_bytes != NULL ? measure(&in, spec->in_bytes, spec->count, sizeof(plait_bytes))
                                 : measure(&in, spec->in, spec->count, spec->in_size)))
        return "`count` times `in_size` overflows";
    if (!(spec->out_bytes != NULL ? measure(&out, spec->out_bytes, results, sizeof(plait_bytes))
                                  : measure(&out, spec->out, results, spec->out_size)))
        return "`count` times `out_size` overflows";
    if (!measure(&status, spec->status, spec->count, sizeof(int)))
        return "the size of `status` overflows";
    if (!measure(&arg, spec->arg, 1, pl_max(spec->arg_size, 1)))
        return "`arg_size` overflows";
    if (overlap(status, in) || overlap(status, out) || overlap(status, arg))
        return "`status` overlaps `in`, `out` or `arg`";
    /* A reduction writes its `out` last of all. */
    if (kind == PL_REDUCE)
        return NULL;
    if (overlap(in, out) && (spec->in == NULL || spec->in != spec->out || in.end != out.end))
        return "`in` and `out` overlap, and are not the same array with the same item size";
    if (overlap(arg, out))
        return "`arg` lies in `out`";
    for (size_t i = 0; spec->in_bytes != NULL && i < spec->count; i++) {
        const plait_bytes item = spec->in_bytes[i];
        if (item.data == NULL && item.size != 0)
            return "an item of `in_bytes` has a size but no data";
        if (!measure(&in, item.data, 1, item.size) || overlap(in, out) || overlap(in, status))
            return "an item of `in_bytes` overflows, or lies in `out` or `status`";
    }
    return NULL;
}

static const char *check_stream(const plait_job *spec)
{
    if (spec->source == NULL || spec->sink == NULL)
        return "a stream needs a `source` and a `sink`";
    if (spec->count != 0 || spec->in != NULL || spec->out != NULL || spec->in_bytes != NULL ||
        spec->out_bytes != NULL || spec->status != NULL)
        return "a stream has no `count`, `in`, `out`, `in_bytes`, `out_bytes` or `status`";
    if (spec->batch == PLAIT_BATCH_WIDE)
        return "PLAIT_BATCH_WIDE needs a `count`, which a stream does not have";
    if (spec->batch > 1 && (spec->in_size == 0 || spec->out_size == 0))
        return "a stream with a `batch` needs `in_size` and `out_size`";
    const size_t batch = spec->batch == PLAIT_BATCH_AUTO ? LARGEST_BATCH : pl_max(spec->batch, 1);
    if (spec->batch != PLAIT_BATCH_AUTO && spec->window != 0 && spec->window < batch)
        return "`window` is smaller than `batch`";
    extent call;
    if (!measure(&call, spec, batch, pl_max(pl_max(spec->in_size, spec->out_size), 1)) ||
        call.end - call.start > PTRDIFF_MAX / 4 || spec->arg_size > PTRDIFF_MAX)
        return "`batch` times the item size, or `arg_size`, overflows";
    return NULL;
}

__attribute__((always_inline)) static inline const char *check(const plait_job *spec, pl_kind kind)
{
    const char *fault = check_common(spec);
    if (fault != NULL)
        return fault;
    if (kind != PL_REDUCE && spec->combine != NULL)
        return "`combine` is for plait_reduce";
    if (kind == PL_STREAM)
        return check_stream(spec);
    if (kind == PL_REDUCE && (spec->combine == NULL || spec->out == NULL))
        return "a reduction needs `combine` and `out`";
    fault = check_arrays(spec);
    return fault != NULL ? fault : check_extents(spec, kind);
}

/* It depends on the job alone, so that calls, and with them failures and rounding, are the same on
 * every backend. A few thousand calls are enough to balance. This decides the bits of users'
 * results and the keys of their journals, so it must not change. */
static size_t automatic_batch(const plait_job *spec, pl_kind kind)
{
    if (kind == PL_STREAM)
        return spec->window == 0 ? 64 : pl_max(1, pl_min(spec->window / 16, 64));
    const size_t wanted =
        pl_max(pl_min(spec->count / 4096, LARGEST_BATCH), pl_min(spec->count / 32, 16));
    return (size_t)1 << (63 - __builtin_clzll(wanted | 1));
}

/* Each call costs about the size of its value, and the last one leaves the other workers idle for
 * about the size of its input. The sum is least if the calls grow as the root of that ratio. This
 * decides the bits of users' results, so it must not change. */
static size_t wide_batch(const plait_job *spec)
{
    size_t input = 0;
    if (__builtin_mul_overflow(spec->count, pl_max(spec->in_size, 4), &input))
        input = SIZE_MAX;
    const size_t ratio = input / pl_max(spec->out_size, PL_CACHE_LINE);
    size_t calls = 2;
    while (calls < MOST_WIDE_CALLS && 8 * calls * calls <= ratio)
        calls *= 2;
    return pl_divide_up(spec->count, calls);
}

void pl_job_widen(pl_job *job)
{
    if (job->kind != PL_MAP || !job->loose_batch)
        return;
    job->spec.batch = pl_max(1, pl_min(job->spec.count, LARGEST_BATCH));
    job->out_step = job->spec.batch * job->spec.out_size;
    job->items.calls = pl_divide_up(job->spec.count, LARGEST_BATCH);
}

__attribute__((always_inline)) static inline void derive_calls(pl_job *job, pl_kind kind)
{
    plait_job *spec = &job->spec;
    job->in_place = kind == PL_MAP && spec->in != NULL && spec->in == spec->out;
    job->loose_batch = spec->batch == PLAIT_BATCH_AUTO;
    if (job->loose_batch)
        spec->batch = automatic_batch(spec, kind);
    else if (spec->batch == PLAIT_BATCH_WIDE)
        spec->batch = wide_batch(spec);
    spec->batch = pl_max(1, kind == PL_STREAM ? spec->batch : pl_min(spec->batch, spec->count));
    job->out_step = (kind == PL_REDUCE ? 1 : spec->batch) * spec->out_size;
    job->items.index = spec->first_index;
    job->items.count = spec->count;
    job->items.calls = pl_divide_up(spec->count, spec->batch);
    job->items.in = spec->in;
    job->items.out = kind == PL_MAP ? spec->out : NULL;
}

void pl_job_derive(pl_job *job, pl_kind kind)
{
    const plait_job *spec = &job->spec;
    /* One by one: clearing the whole struct would be a large part of a small map's time. */
    job->kind = kind;
    job->emits = kind == PL_STREAM ? spec->out_size == 0 : spec->out_bytes != NULL;
    job->sliced = job->brief = job->announced = job->own_stack_size = false;
    derive_calls(job, kind);
    job->items.in_bytes = spec->in_bytes;
    job->items.out_bytes = spec->out_bytes;
    job->items.status = spec->status;
    job->items.errors = NULL;
    job->items.finished = NULL;
    job->items.history = NULL;
    job->workers = 1;
    job->starter = NULL;
    job->backend = NULL;
    job->observers = NULL;
    job->number = 0;
    job->meter = NULL;
    job->partials = NULL;
    job->journal = NULL;
    job->tether = NULL;
    atomic_init(&job->stop_mark, 0);
    atomic_init(&job->lock.taken, 0);
    atomic_init(&job->news, 0);
    atomic_init(&job->failed, 0);
    job->lowest = job->broken = NULL;
    job->reports = NULL;
    atomic_init(&job->report_count, 0);
}

int pl_job_init(pl_job *job, pl_kind kind, const plait_job *spec, size_t size)
{
    if (spec == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_%s: the job is NULL", pl_kind_name(kind));
    if (size == sizeof *spec)
        job->spec = *spec;
    else if (pl_job_copy(&job->spec, spec, size) != PLAIT_OK)
        return PLAIT_EINVAL;
    if (job->spec.timeout == PLAIT_FOREVER)
        job->spec.timeout = 0;
    const char *fault = check(&job->spec, kind);
    if (fault != NULL)
        return pl_fail(PLAIT_EINVAL, "plait_%s: %s", pl_kind_name(kind), fault);
    pl_job_derive(job, kind);
    return PLAIT_OK;
}

bool pl_job_change(pl_job *job, const plait_job *spec)
{
    /* With the other fields known to be zero, the compiler leaves few of the checks. */
    const plait_job plain = {.fn = spec->fn,
                             .count = spec->count,
                             .in = spec->in,
                             .in_size = spec->in_size,
                             .out = spec->out,
                             .out_size = spec->out_size,
                             .arg = spec->arg,
                             .arg_size = spec->arg_size,
                             .first_index = spec->first_index};
    if (check(&plain, PL_MAP) != NULL)
        return false;
    memcpy(&job->spec, spec, offsetof(plait_job, retries));
    derive_calls(job, PL_MAP);
    return true;
}
