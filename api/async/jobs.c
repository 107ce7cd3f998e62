/* Futures of maps, reductions, streams and single calls. */
#include "async/queue.h"
#include "base/error.h"
#include "map/loading.h"
#include "map/plan.h"
#include "map/single.h"

#include <locale.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef int operation(const plait_job *job);

#define MOST_ALIGNMENT ((size_t)4096)
/* A result up to this size lies in its future. */
#define SMALL_RESULT ((size_t)64)
/* And so do the copies of a small call. */
#define SMALL_COPY ((size_t)127)

/* Most calls set no other field than these. Their `in`, `out` and `arg` lie before the struct. */
typedef struct small_call {
    plait_future future;
    plait_fn *fn;
    const void *arg;
    uint16_t in_before, out_before; /* how many bytes */
    uint8_t in_size, out_size, arg_size;
} small_call;

typedef struct job_work {
    plait_future future;
    plait_job job;
    operation *operate;
    locale_t locale; /* a copy of the starting thread's own, or 0 */
    alignas(max_align_t) char copies[];
} job_work;

/* A job that fails has no value. */
static void conclude(pl_outcome *outcome, int code)
{
    if (code == PLAIT_OK)
        return;
    pl_outcome_free(outcome);
    outcome->error = plait_error_keep(plait_last_error());
}

static int operate_in(locale_t locale, operation *operate, const plait_job *job)
{
    if (locale == (locale_t)0)
        return operate(job);
    const locale_t before = uselocale(locale);
    const int code = operate(job);
    uselocale(before);
    return code;
}

static void free_locale(plait_future *future)
{
    const job_work *work = (job_work *)future;
    if (work->locale != (locale_t)0)
        freelocale(work->locale);
}

static void run_job(plait_future *future, pl_single *latest, pl_outcome *outcome)
{
    (void)latest;
    const job_work *work = (job_work *)future;
    conclude(outcome, operate_in(work->locale, work->operate, &work->job));
}

/* What `size` bytes at `address` may rely on: a cache line at most, unless their type could ask
 * for more. */
static size_t alignment_of(uintptr_t address, size_t size)
{
    const size_t most = pl_min(pl_max(size & -size, PL_CACHE_LINE), MOST_ALIGNMENT);
    const size_t bits = address | most;
    return pl_max(bits & -bits, alignof(max_align_t));
}

static size_t result_alignment(size_t size)
{
    return size <= PL_CACHE_LINE ? pl_item_alignment(size) : alignment_of(0, size);
}

static void run_call(plait_future *future, pl_single *latest, pl_outcome *outcome)
{
    (void)latest;
    const job_work *work = (job_work *)future;
    plait_job job = work->job;
    outcome->borrowed = job.out != NULL;
    job.count = 1;
    if (job.out_size == 0) {
        job.out_bytes = &outcome->value;
    } else if (job.out != NULL ||
               posix_memalign(&job.out, result_alignment(job.out_size), job.out_size) == 0) {
        outcome->value = (plait_bytes){memset(job.out, 0, job.out_size), job.out_size};
    } else {
        conclude(outcome, pl_fail_memory());
        return;
    }
    conclude(outcome, operate_in(work->locale, plait_map, &job));
}

static void run_small_call(plait_future *future, pl_single *latest, pl_outcome *outcome)
{
    const small_call *small = (small_call *)future;
    char *out = small->out_size > 0 ? (char *)future - small->out_before : NULL;
    outcome->value = (plait_bytes){out, small->out_size};
    outcome->borrowed = out != NULL;
    const pl_single_call call = {.fn = small->fn,
                                 .in = small->in_before > 0 ? (char *)future - small->in_before
                                                            : NULL,
                                 .in_size = small->in_size,
                                 .out = out,
                                 .out_size = small->out_size,
                                 .out_bytes = out == NULL ? &outcome->value : NULL,
                                 .arg = small->arg,
                                 .arg_size = small->arg_size,
                                 .cancel = &future->cancel};
    conclude(outcome, pl_map_single(latest, &call, future->origin->float_mode));
}

/* Something that lies in a future. */
typedef struct part {
    size_t size;
    size_t alignment;
} part;

static part part_like(const void *bytes, size_t size)
{
    return bytes != NULL && size > 0 ? (part){size, alignment_of((uintptr_t)bytes, size)}
                                     : (part){0, 1};
}

static part result_part(size_t size)
{
    return (part){size, size > 0 ? result_alignment(size) : 1};
}

/* The next part then starts as well aligned as malloc's memory is. */
static size_t room_for(part piece)
{
    return pl_round_up(piece.size, alignof(max_align_t)) +
           pl_excess(piece.alignment, alignof(max_align_t));
}

static void *place(char **at, part piece)
{
    char *start = *at + (-(uintptr_t)*at & (piece.alignment - 1));
    *at += room_for(piece);
    return start;
}

static struct pl_work_queue *queue_of_jobs(plait_scope *scope)
{
    return pl_queue_for(scope, PL_JOBS, (unsigned)scope->core[PL_SET_BACKGROUND_JOBS].integer);
}

static struct pl_work_queue *queue_of_calls(plait_scope *scope)
{
    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return NULL;
    const unsigned first = plan->backends.plugins[0]->plugin.capabilities;
    unsigned width = (first & PLAIT_CAP_CALLER_ONLY) != 0 ? 1 : plan->workers;
    /* A cluster's size is not known here, and a call that waits for it costs only a thread. */
    if ((first & PLAIT_CAP_REMOTE) != 0)
        width = pl_scope_workers(scope, (unsigned)scope->core[PL_SET_BACKGROUND_JOBS].integer);
    return pl_queue_for(scope, PL_CALLS, width);
}

static const pl_work_type small_calls = {PL_SMALL_CALL, run_small_call, NULL, queue_of_calls};
static const pl_work_type calls = {PL_CALL, run_call, free_locale, queue_of_calls};
static const pl_work_type jobs = {PL_JOB, run_job, free_locale, queue_of_jobs};

/* Its parts then ask for no more than a cache line's alignment. */
static inline bool is_small(const plait_job *job)
{
    _Static_assert(sizeof *job == offsetof(plait_job, window) + sizeof job->window,
                   "a new field must be looked at here");
    const uintptr_t rare = job->batch | job->first_index | (job->seed != 0) | job->needs |
                           job->retries | (unsigned)(job->keep_going | job->unordered) |
                           job->window | (uintptr_t)job->label | (uintptr_t)job->on_progress |
                           (uintptr_t)job->on_error | (uintptr_t)job->combine |
                           (uintptr_t)job->source | (uintptr_t)job->sink;
    return rare == 0 && job->timeout == 0 && (job->in_size | job->arg_size) <= SMALL_COPY &&
           job->out_size <= SMALL_RESULT;
}

/* Moves `*end` past the part, and returns where that starts. */
static size_t append(size_t *end, part piece)
{
    const size_t start = pl_round_up(*end, piece.alignment);
    *end = start + piece.size;
    return start;
}

/* memcpy, without a call for a word or two. */
static inline void *copy(char *to, const char *from, size_t size)
{
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
    return to;
}

/* These two give a future of two references, or NULL without memory. */

__attribute__((always_inline)) static inline plait_future *new_small_call(const pl_origin *origin,
                                                                          const plait_job *job)
{
    static const char zeros[SMALL_RESULT];
    const part in = part_like(job->in, job->in_size);
    const part arg = part_like(job->arg, job->arg_size);
    const part out = result_part(job->out_size);
    size_t front = in.size;
    const size_t arg_at = append(&front, arg);
    const size_t out_at = append(&front, out);
    front = pl_round_up(front, alignof(small_call));
    small_call *call = pl_future_new(origin, 2, front, sizeof *call);
    if (call == NULL)
        return NULL;
    char *start = (char *)call - front;
    copy(start, job->in, in.size);
    copy(start + out_at, zeros, out.size);
    call->fn = job->fn;
    call->arg = arg.size > 0 ? copy(start + arg_at, job->arg, arg.size) : job->arg;
    call->in_before = in.size > 0 ? (uint16_t)front : 0;
    call->out_before = (uint16_t)(front - out_at);
    call->in_size = (uint8_t)job->in_size;
    call->out_size = (uint8_t)job->out_size;
    call->arg_size = (uint8_t)job->arg_size;
    return &call->future;
}

__attribute__((noinline)) static plait_future *
new_job_work(const pl_origin *origin, const plait_job *job, operation *operate)
{
    const bool is_call = operate == NULL;
    const part in = part_like(is_call ? job->in : NULL, job->in_size);
    const part arg = part_like(is_call ? job->arg : NULL, job->arg_size);
    const part out = result_part(is_call && job->out_size <= SMALL_RESULT ? job->out_size : 0);
    const part label = {job->label != NULL ? strlen(job->label) + 1 : 0, 1};
    const locale_t own = uselocale((locale_t)0);
    const locale_t locale = own != LC_GLOBAL_LOCALE ? duplocale(own) : (locale_t)0;
    job_work *work = NULL;
    if (in.size > SIZE_MAX / 4 || arg.size > SIZE_MAX / 4 ||
        (own != LC_GLOBAL_LOCALE && locale == (locale_t)0))
        pl_origin_free(origin);
    else
        work = pl_future_new(origin, 2, 0,
                             sizeof *work + room_for(in) + room_for(arg) + room_for(out) +
                                 room_for(label));
    if (work == NULL) {
        if (locale != (locale_t)0)
            freelocale(locale);
        return NULL;
    }
    work->job = *job;
    work->job.cancel = &work->future.cancel;
    work->operate = operate;
    work->locale = locale;
    char *at = work->copies;
    if (out.size > 0)
        work->job.out = place(&at, out);
    if (is_call)
        work->job.in = in.size > 0 ? memcpy(place(&at, in), job->in, in.size) : NULL;
    if (arg.size > 0)
        work->job.arg = memcpy(place(&at, arg), job->arg, arg.size);
    if (label.size > 0)
        work->job.label = memcpy(place(&at, label), job->label, label.size);
    return &work->future;
}

/* Without `operate`, the job is a single call. */
static int start(plait_future **future, const plait_job *given, size_t size, operation *operate)
{
    pl_origin_enter();
    if (future != NULL)
        *future = NULL;
    if (future == NULL || given == NULL)
        return pl_fail(PLAIT_EINVAL, "starting a job needs the job, and a place for its future");
    plait_job resized;
    if (size != sizeof resized && pl_job_copy(&resized, given, size) != PLAIT_OK)
        return PLAIT_EINVAL;
    const plait_job *job = size == sizeof resized ? given : &resized;
    const bool is_call = operate == NULL;
    if (job->fn == NULL)
        return pl_fail(PLAIT_EINVAL, "the job has no fn");
    if (is_call && (job->count | (uintptr_t)job->out | (uintptr_t)job->in_bytes |
                    (uintptr_t)job->out_bytes | (uintptr_t)job->status) != 0)
        return pl_fail(PLAIT_EINVAL, "plait_submit makes one call and keeps its result in the "
                                     "future; leave count, out, in_bytes, out_bytes and status 0");
    if (pl_is_loading((uintptr_t)job->fn))
        pl_plan_preload(pl_scope_current());
    const bool small = is_call && is_small(job) && uselocale((locale_t)0) == LC_GLOBAL_LOCALE;
    const pl_origin *origin = pl_origin_take(small     ? &small_calls
                                             : is_call ? &calls
                                                       : &jobs,
                                             job->label);
    if (origin == NULL)
        return plait_last_error()->code;
    plait_future *work = small ? new_small_call(origin, job) : new_job_work(origin, job, operate);
    if (work == NULL)
        return pl_fail_memory();
    work->cancel.parent = job->cancel;
    pl_queue_submit(work);
    *future = work;
    pl_origin_leave();
    return PLAIT_OK;
}

int plait_map_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_map);
}

int plait_reduce_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_reduce);
}

int plait_stream_start_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, plait_stream);
}

int plait_submit_sized(plait_future **future, const plait_job *job, size_t size)
{
    return start(future, job, size, NULL);
}
