#include "job/executor.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/float.h"
#include "job/finish.h"
#include "job/fold.h"
#include "job/meter.h"

#include <stdlib.h>
#include <string.h>

void pl_executor_enter(pl_executor *executor, pl_job *job, pl_cursor *cursor, unsigned worker)
{
    executor->call = (plait_call){.in_size = job->spec.in_size,
                                  .out_size = job->spec.out_size,
                                  .arg = job->spec.arg,
                                  .worker = worker,
                                  .internal = executor};
    executor->job = job;
    executor->cursor = cursor;
    executor->stop_mark = &job->stop_mark;
    executor->first_attempt = 0;
    atomic_init(&executor->forced_code, PLAIT_OK);
    atomic_init(&executor->reason, NULL);
    executor->emitted = executor->original = (pl_buffer){0};
    executor->pen = NULL;
    executor->keep = NULL;
    executor->poll = NULL;
    executor->fold = job->partials != NULL ? pl_fold_take(executor) : NULL;
    executor->plain = job->spec.retries == 0 && !job->emits;

    executor->inner.threads = 0;
    if (pl_inner_wanted(job->frame.scope))
        pl_inner_limit_thread(&executor->inner, job->frame.scope);

    executor->outer = pl_self.context;
    pl_self.context = (pl_context){.frame = &job->frame,
                                   .scope = job->frame.scope,
                                   .lineage = job->frame.lineage,
                                   .dirty = &executor->dirty};
    executor->outer_float_mode = job->starter == &pl_self ? job->float_mode : pl_float_mode();
    if (executor->outer_float_mode != job->float_mode)
        pl_float_mode_set(job->float_mode);
}

void pl_executor_leave(pl_executor *executor)
{
    if (executor->fold != NULL)
        pl_fold_give_back(executor->fold);
    if (executor->inner.threads != 0)
        pl_inner_end(&executor->inner);
    if (executor->outer_float_mode != executor->job->float_mode)
        pl_float_mode_set(executor->outer_float_mode);
    pl_tidy_context();
    pl_self.context = executor->outer;
    pl_mark_dirty(); /* for the errors that were set in here */
    if (executor->reason != NULL)
        plait_error_free(executor->reason);
    if (executor->emitted.data != NULL || executor->original.data != NULL) {
        pl_buffer_free(&executor->emitted);
        pl_buffer_free(&executor->original);
    }
}

/* Says that the call before `next` is being made, unless the cursor forbids it. */
static inline bool publish(pl_cursor *cursor, size_t next)
{
    /* Release: whoever reads this after the process has died finds the earlier results whole. */
    atomic_store_explicit(&cursor->next, next, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return next <= atomic_load_explicit(&cursor->limit, memory_order_relaxed);
}

static inline bool went_wrong(const pl_executor *executor, int value)
{
    return __builtin_expect(
        (value | atomic_load_explicit(&executor->forced_code, memory_order_relaxed)) != 0, 0);
}

static inline void prepare_call(pl_executor *executor, const pl_block *block, size_t number)
{
    const pl_job *job = executor->job;
    const size_t before = number * job->spec.batch;
    plait_call *call = &executor->call;
    call->index = block->index + before;
    call->count = pl_min(job->spec.batch, block->count - before);
    if (block->in_bytes != NULL) {
        call->in_size = block->in_bytes[number].size;
        call->in = call->in_size > 0 ? block->in_bytes[number].data : "";
    } else {
        call->in_size = job->spec.in_size;
        call->in = block->in != NULL ? block->in + before * call->in_size : NULL;
    }
    call->out = block->out != NULL ? block->out + number * job->out_step : NULL;
}

static const plait_error *lack_memory(pl_executor *executor)
{
    const uint64_t mark = pl_error_mark();
    atomic_store(&executor->forced_code, pl_fail_memory());
    return pl_call_error(executor, 0, mark, executor->call.count, "failed");
}

static const plait_error *attempt(pl_executor *executor, const pl_block *block, size_t call)
{
    const pl_job *job = executor->job;
    if (executor->emitted.failed)
        pl_buffer_free(&executor->emitted);
    executor->emitted.size = 0;
    const uint64_t mark = pl_self.errors;
    const int value = job->spec.fn(&executor->call);
    pl_tidy_context();
    if (went_wrong(executor, value))
        return pl_call_error(executor, value, mark, executor->call.count, "failed");
    if (executor->keep != NULL && (job->emits || executor->call.attempt > 0))
        return executor->keep(executor, call) ? NULL : lack_memory(executor);
    if (job->emits)
        block->out_bytes[call] = pl_buffer_take(&executor->emitted);
    return NULL;
}

static const plait_error *attempt_all(pl_executor *executor, const pl_block *block, size_t number)
{
    const pl_job *job = executor->job;
    plait_call *call = &executor->call;
    pl_buffer *original = &executor->original;
    original->size = 0;
    if (job->in_place) {
        pl_buffer_add(original, call->in, call->count * call->in_size);
        if (original->failed) {
            pl_buffer_free(original);
            return lack_memory(executor);
        }
    }
    for (call->attempt = executor->first_attempt;; call->attempt++) {
        atomic_store_explicit(&executor->cursor->attempt, call->attempt, memory_order_relaxed);
        const plait_error *error = attempt(executor, block, number);
        if (error == NULL || call->attempt >= job->spec.retries || plait_cancelled(call)) {
            /* A death from here on may be put down to the next call. */
            atomic_store_explicit(&executor->cursor->attempt, executor->first_attempt,
                                  memory_order_relaxed);
            return error;
        }
        const plait_event retry = {
            .kind = PLAIT_EVENT_RETRY, .code = error->code, .worker = call->worker};
        pl_job_observe(job, retry, block, number, number + 1);
        plait_error_free(error);
        if (original->size > 0)
            memcpy(call->out, original->data, original->size);
    }
}

typedef struct loop_exit {
    size_t next; /* as it was last published */
    int value;
    bool made; /* the call before `next`, which returned `value` and left something to look at */
} loop_exit;

/* For tiny items: makes calls while nothing at all has happened, with all that it needs in
 * registers or in the executor. It never reads the cursor's `next`, which an item's forked child
 * may move. */
__attribute__((always_inline)) static inline loop_exit tight_loop(pl_executor *executor, size_t at,
                                                                  bool has_token)
{
    pl_cursor *cursor = executor->cursor;
    const _Atomic uint64_t *const stop_mark = executor->stop_mark;
    const pl_stride *const stride = &executor->stride;
    plait_call *const call = &executor->call;
    uintptr_t in = (uintptr_t)call->in;
    uintptr_t out = (uintptr_t)call->out;
    while (__builtin_expect(publish(cursor, ++at), 1)) {
        if (__builtin_expect(at == stride->last, 0)) {
            if (stride->last_count == 0)
                break;
            call->count = stride->last_count;
        }
        const int value = stride->fn(call);
        const unsigned own =
            (unsigned)value | atomic_load_explicit(&executor->dirty, memory_order_relaxed);
        if (__builtin_expect((own | atomic_load_explicit(stop_mark, memory_order_relaxed)) != 0, 0))
            return (loop_exit){at, value, true};
        if (has_token &&
            __builtin_expect(atomic_load_explicit(stride->triggered[0], memory_order_relaxed) ||
                                 atomic_load_explicit(stride->triggered[1], memory_order_relaxed),
                             0))
            return (loop_exit){at, 0, true};
        call->in = (const void *)(in += stride->in);
        call->out = (void *)(out += stride->out);
        call->index += call->count;
        __asm__("" : "+r"(cursor)); /* or GCC spends a register on each of its members */
    }
    return (loop_exit){.next = at};
}

__attribute__((noinline, aligned(PL_CACHE_LINE))) static loop_exit
loop_without_token(pl_executor *executor, size_t at)
{
    return tight_loop(executor, at, false);
}

__attribute__((noinline, aligned(PL_CACHE_LINE))) static loop_exit
loop_with_token(pl_executor *executor, size_t at)
{
    const plait_cancel *token = executor->job->spec.cancel;
    executor->stride.triggered[0] = &token->triggered;
    executor->stride.triggered[1] = &(token->parent != NULL ? token->parent : token)->triggered;
    return tight_loop(executor, at, true);
}

__attribute__((noinline)) static const plait_error *execute_each(pl_executor *executor,
                                                                 const pl_block *block, size_t *at)
{
    pl_job *job = executor->job;
    for (size_t call = *at;
         publish(executor->cursor, call + 1) &&
         !pl_stop_mark_bars(executor->stop_mark, block->index + call * job->spec.batch) &&
         !(pl_cancel_triggered(job->spec.cancel) && pl_job_stopped(job));
         *at = ++call) {
        /* Before the call is prepared, since this may make calls of `combine`. */
        void *value = executor->fold != NULL ? pl_fold_slot(executor->fold, call) : NULL;
        prepare_call(executor, block, call);
        if (value != NULL)
            executor->call.out = value;
        /* The journal needs the original of an input in place too. */
        const plait_error *error = job->spec.retries > 0 || executor->pen != NULL
                                       ? attempt_all(executor, block, call)
                                       : attempt(executor, block, call);
        if (executor->pen != NULL && error == NULL)
            pl_finish_journal(executor, block, call);
        if (value != NULL)
            pl_fold_push(executor->fold, call, error == NULL);
        if (error != NULL)
            return error;
    }
    return NULL;
}

static inline bool undisturbed(const pl_executor *executor)
{
    return atomic_load_explicit(executor->stop_mark, memory_order_relaxed) == 0 &&
           !pl_cancel_triggered(executor->job->spec.cancel);
}

static inline void set_stride(pl_executor *executor, const pl_block *block, size_t end)
{
    const pl_job *job = executor->job;
    pl_stride *stride = &executor->stride;
    stride->fn = job->spec.fn;
    stride->in = job->spec.batch * job->spec.in_size;
    stride->out = job->out_step;
    const bool whole = end >= block->calls;
    stride->last = whole ? block->calls : end + 1;
    stride->last_count = whole ? block->count - (block->calls - 1) * job->spec.batch : 0;
    atomic_store_explicit(&executor->dirty, 0, memory_order_relaxed);
}

/* Runs the tight loop from the prepared call `*at`, and not past `end`. Returns whether the last
 * call left something to look at; `*error` is then set if it failed. */
static inline bool call_tightly(pl_executor *executor, const pl_block *block, size_t *at,
                                size_t end, const plait_error **error)
{
    const pl_job *job = executor->job;
    set_stride(executor, block, end);
    const uint64_t mark = pl_self.errors;
    const loop_exit left = job->spec.cancel != NULL ? loop_with_token(executor, *at)
                                                    : loop_without_token(executor, *at);
    *at = left.next - 1;
    if (!left.made)
        return false;
    pl_tidy_context();
    if (went_wrong(executor, left.value))
        *error = pl_call_error(executor, left.value, mark, executor->call.count, "failed");
    else
        ++*at;
    return true;
}

/* The calls write their values side by side, a row of the fold at a time. */
__attribute__((noinline)) static const plait_error *execute_rows(pl_executor *executor,
                                                                 const pl_block *block, size_t *at)
{
    pl_fold *fold = executor->fold;
    const plait_error *error = NULL;
    for (bool eventful = false; !eventful && *at < block->calls;) {
        void *values = pl_fold_slot(fold, *at);
        if (!undisturbed(executor))
            break;
        const size_t end = pl_fold_end(fold);
        prepare_call(executor, block, *at);
        executor->call.out = values;
        eventful = call_tightly(executor, block, at, end, &error);
        pl_fold_advance(fold, *at);
        if (!eventful && *at < end)
            return NULL;
    }
    if (error == NULL)
        return execute_each(executor, block, at);
    pl_fold_push(fold, *at, false);
    return error;
}

static inline const plait_error *execute(pl_executor *executor, const pl_block *block, size_t *at)
{
    if (!executor->plain || *at >= block->calls || block->in_bytes != NULL ||
        !undisturbed(executor))
        return execute_each(executor, block, at);
    if (executor->fold != NULL)
        return execute_rows(executor, block, at);
    prepare_call(executor, block, *at);
    const plait_error *error = NULL;
    if (!call_tightly(executor, block, at, SIZE_MAX, &error) || error != NULL)
        return error;
    return execute_each(executor, block, at);
}

const plait_error *pl_execute(pl_executor *executor, const pl_block *block, size_t *at)
{
    return execute(executor, block, at);
}

size_t pl_execute_here(pl_executor *executor, const pl_block *block, size_t at)
{
    pl_job *job = executor->job;
    for (;;) {
        const size_t from = at;
        if (job->meter != NULL)
            pl_meter_follow(job->meter, executor->call.worker, executor->cursor, at);
        const plait_error *error = execute(executor, block, &at);
        if (block->status != NULL || job->meter != NULL)
            pl_finish(executor, &(pl_finished){.block = block, .from = from, .to = at});
        if (error == NULL)
            return at;
        pl_finish(executor,
                  &(pl_finished){.block = block, .from = at, .to = at + 1, .error = error});
        at++;
        if (job->spec.on_error != NULL)
            return at;
    }
}

__attribute__((noinline)) static size_t go_on_after(pl_executor *executor, loop_exit left,
                                                    uint64_t mark)
{
    pl_job *job = executor->job;
    if (!left.made)
        return left.next - 1;
    pl_tidy_context();
    if (went_wrong(executor, left.value)) {
        const plait_error *error =
            pl_call_error(executor, left.value, mark, executor->call.count, "failed");
        pl_finish(executor, &(pl_finished){.block = &job->items,
                                           .from = left.next - 1,
                                           .to = left.next,
                                           .error = error});
    }
    return pl_execute_here(executor, &job->items, left.next);
}

void pl_execute_prepare(pl_executor *executor)
{
    const pl_job *job = executor->job;
    executor->call.in_size = job->spec.in_size;
    executor->call.out_size = job->spec.out_size;
    executor->call.arg = job->spec.arg;
    set_stride(executor, &job->items, SIZE_MAX);
}

bool pl_execute_all(pl_executor *executor, size_t *at)
{
    const pl_job *job = executor->job;
    const pl_block *items = &job->items;
    plait_call *call = &executor->call;
    call->in = items->in;
    call->out = items->out;
    call->index = items->index;
    call->count = job->spec.batch;
    const uint64_t mark = pl_self.errors;
    const loop_exit left = tight_loop(executor, 0, false);
    if (__builtin_expect(!left.made && left.next > items->calls, 1))
        return true;
    *at = go_on_after(executor, left, mark);
    return false;
}
