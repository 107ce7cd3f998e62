/* What a callback can do with its plait_call. */
#include "job/executor.h"

#include "base/cancel.h"
#include "base/error.h"
#include "trace/trace.h"

#include <stdlib.h>

static pl_executor *executor_of(const plait_call *call)
{
    return call != NULL ? call->internal : NULL;
}

int plait_fail(const plait_call *call, const char *format, ...)
{
    pl_executor *executor = executor_of(call);
    plait_error like = {.code = PLAIT_EFAILED, .index = PLAIT_NO_INDEX};
    if (executor != NULL) {
        like.index = executor->call.index;
        like.attempt = executor->call.attempt;
    }
    unsigned char frames[PL_TRACE_MAX];
    const plait_bytes trace = {frames, pl_trace_capture(frames)};
    va_list arguments;
    va_start(arguments, format);
    const plait_error *error = format != NULL ? pl_error_newv(&like, trace, format, arguments)
                                              : pl_error_new(&like, trace, "it gave no reason");
    va_end(arguments);
    /* The item may have handed its call to another thread. */
    if (executor != NULL) {
        plait_error_free(atomic_exchange(&executor->reason, plait_error_keep(error)));
        atomic_store(&executor->dirty, 1);
    }
    pl_fail_taking(error);
    return PLAIT_EFAILED;
}

const plait_error *pl_call_error(pl_executor *executor, int value, uint64_t mark, size_t count,
                                 const char *verb)
{
    const plait_call *call = &executor->call;
    const bool no_memory = atomic_exchange(&executor->forced_code, PLAIT_OK) == PLAIT_ENOMEM;
    const plait_error like = {.code = no_memory ? PLAIT_ENOMEM : PLAIT_EFAILED,
                              .value = value,
                              .attempt = call->attempt,
                              .index = call->index};
    const plait_error *reason = atomic_exchange(&executor->reason, NULL);
    const plait_error *cause = pl_self.errors != mark ? pl_self.error : NULL;
    if (reason != NULL && reason->index == call->index && reason->attempt == call->attempt)
        cause = reason;
    const plait_error *error =
        cause != NULL ? pl_job_error(executor->job, &like, count, pl_error_raw_trace(cause),
                                     "%s: %s", verb, cause->message)
                      : pl_job_error(executor->job, &like, count, (plait_bytes){0},
                                     "%s: it returned %d", verb, value);
    plait_error_free(reason);
    return error;
}

int plait_emit(const plait_call *call, const void *bytes, size_t size)
{
    pl_executor *executor = executor_of(call);
    if (executor == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_emit: this is no call of a running job");
    int code = PLAIT_OK;
    if (!executor->job->emits) {
        code = pl_fail(PLAIT_EINVAL, "plait_emit is for a map with `out_bytes`, or a stream "
                                     "without `out_size`");
    } else if (bytes == NULL && size > 0) {
        code = pl_fail(PLAIT_EINVAL, "plait_emit: `bytes` is NULL, but `size` is not 0");
    } else {
        pl_buffer_add(&executor->emitted, bytes, size);
        if (executor->emitted.failed)
            code = pl_fail(PLAIT_ENOMEM, "no memory for %zu more bytes of its result", size);
    }
    /* The item may have handed its call to another thread. */
    if (code != PLAIT_OK) {
        atomic_store(&executor->forced_code, code);
        atomic_store(&executor->dirty, 1);
    }
    return code;
}

/* A bijection in which each input bit flips about half of the output bits. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

uint64_t plait_seed(const plait_call *call, size_t i)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    const pl_executor *executor = executor_of(call);
    const uint64_t key = mix((executor != NULL ? executor->job->spec.seed : 0) + odd);
    const uint64_t index = (call != NULL ? call->index : 0) + i;
    /* The key goes in twice, so that no seed's sequence is a shift of another's. */
    return mix(mix(key + (index + 1) * odd) ^ key);
}

int plait_cancelled(const plait_call *call)
{
    pl_executor *executor = executor_of(call);
    if (executor == NULL)
        return 0;
    /* Only the item's own thread may use the transport. */
    if (executor->poll != NULL && pl_self.context.frame == &executor->job->frame)
        executor->poll(executor);
    return atomic_load(executor->stop_mark) == PLAIT_NOTE_CANCEL ||
           pl_cancel_triggered(executor->job->spec.cancel);
}

void plait_bytes_free(plait_bytes *results, size_t count)
{
    for (size_t i = 0; results != NULL && i < count; i++) {
        free((void *)results[i].data);
        results[i] = (plait_bytes){0};
    }
}
