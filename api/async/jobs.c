/* Futures of maps, reductions, streams and single calls. */
#include "async/queue.h"
#include "async/work.h"
#include "base/error.h"
#include "common/clock.h"
#include "map/loading.h"
#include "map/plan.h"

#include <locale.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef int operation(const plait_job *job);

/* A result up to this size lies in its future. */
#define SMALL_RESULT ((size_t)64)
#define MOST_ALIGNMENT ((size_t)4096)

/* Most calls set no other field than these, and so their futures can be small. */
typedef struct job_work {
    plait_future future;
    plait_fn *fn;
    const void *in;
    size_t in_size;
    void *out;
    size_t out_size;
    const void *arg;
    size_t arg_size;
    struct rest *rest; /* NULL for such a call */
    alignas(max_align_t) char copies[];
} job_work;

typedef struct rest {
    plait_job job; /* but for those fields, and its token */
    operation *operate;
    locale_t locale; /* a copy of the starting thread's own, or 0 */
} rest;

static plait_job job_of(job_work *work)
{
    plait_job job = work->rest != NULL ? work->rest->job : (plait_job){0};
    job.fn = work->fn;
    job.in = work->in;
    job.in_size = work->in_size;
    job.out = work->out;
    job.out_size = work->out_size;
    job.arg = work->arg;
    job.arg_size = work->arg_size;
    job.cancel = &work->future.cancel;
    return job;
}

static pl_outcome outcome_of(int code)
{
    return (pl_outcome){.error = code == PLAIT_OK ? NULL : plait_error_keep(plait_last_error())};
}

static int operate_in_locale(const job_work *work, operation *operate, const plait_job *job)
{
    if (work->rest == NULL || work->rest->locale == (locale_t)0)
        return operate(job);
    const locale_t before = uselocale(work->rest->locale);
    const int code = operate(job);
    uselocale(before);
    return code;
}

static void free_locale(plait_future *future)
{
    freelocale(((job_work *)future)->rest->locale);
}

static pl_outcome run_job(plait_future *future)
{
    job_work *work = (job_work *)future;
    const plait_job job = job_of(work);
    return outcome_of(operate_in_locale(work, work->rest->operate, &job));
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
    return alignment_of(size < PL_CACHE_LINE ? (size_t)1 << (63 - __builtin_clzll(size)) : 0, size);
}

static pl_outcome run_call(plait_future *future)
{
    plait_job job = job_of((job_work *)future);
    pl_outcome result = {.borrowed = job.out != NULL};
    job.count = 1;
    if (job.out_size == 0) {
        job.out_bytes = &result.value;
    } else {
        if (job.out == NULL &&
            posix_memalign(&job.out, result_alignment(job.out_size), job.out_size) != 0)
            return outcome_of(pl_fail_memory());
        result.value = (plait_bytes){memset(job.out, 0, job.out_size), job.out_size};
    }
    const int code = operate_in_locale((job_work *)future, plait_map, &job);
    if (code == PLAIT_OK)
        return result;
    pl_outcome_free(&result);
    return outcome_of(code);
}

/* Something that lies behind a job_work. */
typedef struct part {
    size_t size;
    size_t alignment;
} part;

static part part_like(const void *bytes, size_t size)
{
    return bytes != NULL && size > 0 ? (part){size, alignment_of((uintptr_t)bytes, size)}
                                     : (part){0, 1};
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

/* Whether a call sets any field that a job_work has no place for. */
static bool has_rare_fields(const plait_job *job)
{
    _Static_assert(sizeof *job == offsetof(plait_job, window) + sizeof job->window,
                   "a new field must be looked at here");
    return (job->batch | job->first_index | job->seed | job->needs | job->retries | job->window) !=
               0 ||
           job->timeout != 0 || job->keep_going != 0 || job->unordered != 0 || job->label != NULL ||
           job->on_progress != NULL || job->on_error != NULL || job->combine != NULL ||
           job->source != NULL || job->sink != NULL;
}

static job_work *new_work(const plait_job *job, operation *operate)
{
    const bool is_call = operate == NULL;
    const locale_t locale = uselocale((locale_t)0);
    const bool has_rest = !is_call || locale != LC_GLOBAL_LOCALE || has_rare_fields(job);
    const bool small = is_call && job->out_size > 0 && job->out_size <= SMALL_RESULT;

    const part in = part_like(is_call ? job->in : NULL, job->in_size);
    const part arg = part_like(is_call ? job->arg : NULL, job->arg_size);
    const part out = small ? (part){job->out_size, result_alignment(job->out_size)} : (part){0, 1};
    const part others = {has_rest ? sizeof(rest) : 0, 1};
    const part label = {job->label != NULL ? strlen(job->label) + 1 : 0, 1};
    if (in.size > SIZE_MAX / 4 || arg.size > SIZE_MAX / 4)
        return NULL;
    job_work *work = pl_future_new(sizeof *work, room_for(in) + room_for(arg) + room_for(out) +
                                                     room_for(others) + room_for(label));
    if (work == NULL)
        return NULL;
    char *at = work->copies;
    work->fn = job->fn;
    work->in_size = job->in_size;
    work->out_size = job->out_size;
    work->arg_size = job->arg_size;
    work->out = small ? place(&at, out) : job->out;
    work->in = in.size > 0 ? memcpy(place(&at, in), job->in, in.size) : is_call ? NULL : job->in;
    work->arg = arg.size > 0 ? memcpy(place(&at, arg), job->arg, arg.size) : job->arg;
    if (has_rest) {
        work->rest = place(&at, others);
        *work->rest = (rest){.job = *job, .operate = operate};
        if (label.size > 0)
            work->rest->job.label = memcpy(place(&at, label), job->label, label.size);
    }
    work->future.cancel.parent = job->cancel;
    if (locale == LC_GLOBAL_LOCALE)
        return work;
    work->rest->locale = duplocale(locale);
    if (work->rest->locale == (locale_t)0) {
        plait_future_free(&work->future);
        return NULL;
    }
    work->future.destroy = free_locale;
    return work;
}

/* How many submitted calls run at a time. */
static int width_of_calls(plait_scope *scope, unsigned *width)
{
    const pl_plan *plan = pl_plan_of(scope);
    if (plan == NULL)
        return plait_last_error()->code;
    const unsigned first = plan->backends.plugins[0]->plugin.capabilities;
    /* A cluster's size is not known here, and a call that waits for it costs only a thread. */
    if ((first & PLAIT_CAP_REMOTE) != 0)
        *width = pl_scope_workers(scope, (unsigned)scope->core[PL_SET_BACKGROUND_JOBS].integer);
    else
        *width = (first & PLAIT_CAP_CALLER_ONLY) != 0 ? 1 : plan->workers;
    return PLAIT_OK;
}

/* Asking for the signal mask would be a large part of a submission's time. But changing it is a
 * system call too, so it is as it was if this thread has been away for much less than one takes. */
static PL_THREAD_LOCAL struct {
    uint64_t mask;
    double left_at;  /* when the previous submission ended */
    double quickest; /* of the system calls */
    unsigned calls;  /* how many were timed, up to TIMINGS */
} signals;

enum { TIMINGS = 32 };

static uint64_t signal_mask(void)
{
    const double now = pl_now();
    if (signals.calls == TIMINGS && now - signals.left_at < signals.quickest / 2)
        return signals.mask;
    signals.mask = pl_signal_mask();
    if (signals.calls < TIMINGS) {
        const double took = pl_now() - now;
        signals.quickest = signals.calls++ == 0 ? took : pl_sooner(signals.quickest, took);
    }
    return signals.mask;
}

static inline int join_queue(plait_future *work, bool is_call)
{
    unsigned width = (unsigned)work->scope->core[PL_SET_BACKGROUND_JOBS].integer;
    const int code = is_call ? width_of_calls(work->scope, &width) : PLAIT_OK;
    return code != PLAIT_OK ? code : pl_queue_join(work, is_call ? PL_CALLS : PL_JOBS, width);
}

/* The job applies its sections itself when it runs, but they choose its queue too. */
static int join_steered_queue(plait_future *work, bool is_call, const char *label)
{
    plait_scope *const own = work->scope;
    int code = pl_scope_push_job(label);
    work->scope = pl_scope_current();
    if (code == PLAIT_OK)
        code = join_queue(work, is_call);
    work->scope = own;
    plait_pop();
    return code;
}

static int queue_work(plait_future *work, bool is_call, const char *label)
{
    int code = pl_work_prepare(work, is_call ? run_call : run_job);
    if (code != PLAIT_OK)
        return code;
    code = work->scope->has_sections ? join_steered_queue(work, is_call, label)
                                     : join_queue(work, is_call);
    if (code == PLAIT_OK)
        pl_queue_submit(work);
    return code;
}

/* Without `operate`, the job is a single call. */
static int start(plait_future **future, const plait_job *given, size_t size, operation *operate)
{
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
    if (is_call && (job->count != 0 || job->out != NULL || job->in_bytes != NULL ||
                    job->out_bytes != NULL || job->status != NULL))
        return pl_fail(PLAIT_EINVAL, "plait_submit makes one call and keeps its result in the "
                                     "future; leave count, out, in_bytes, out_bytes and status 0");
    if (pl_is_loading((uintptr_t)job->fn))
        pl_plan_preload(pl_scope_current());
    const uint64_t mask = signal_mask();
    job_work *work = new_work(job, operate);
    if (work == NULL)
        return pl_fail_memory();
    work->future.signal_mask = mask;
    const int code = queue_work(&work->future, is_call, job->label);
    if (code == PLAIT_OK)
        *future = &work->future;
    else
        plait_future_free(&work->future);
    signals.left_at = pl_now();
    return code;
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
