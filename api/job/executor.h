/* Makes a job's calls on one thread: the same code on every backend, in every process. */
#ifndef PL_EXECUTOR_H
#define PL_EXECUTOR_H

#include "job/inner.h"
#include "job/job.h"
#include "lock/jobs.h"

/* Shows others how far a thread is, and lets them stop it. It stores `next` and only then looks at
 * `limit`, so whoever lowers the limit and fences that thread knows which calls it will not make.
 *
 * Those two come last in their line, where a plait_call has nothing that is busy: a load that has
 * the same offset in its page as a store just before it halves the speed of tiny calls. */
typedef struct pl_cursor {
    _Alignas(PL_CACHE_LINE) _Atomic unsigned attempt;
    char apart[offsetof(plait_call, count) - sizeof(unsigned)];
    atomic_size_t limit;
    atomic_size_t next; /* one past the call that is being made */
} pl_cursor;

/* How one call leads to the next. */
typedef struct pl_stride {
    plait_fn *fn;
    size_t in;
    size_t out;
    size_t last;                     /* one past the call that has `last_count` items */
    size_t last_count;               /* 0 if the loop ends before that call */
    const atomic_bool *triggered[2]; /* the flags of the job's token and of its parent */
} pl_stride;

typedef struct pl_executor {
    _Alignas(PL_CACHE_LINE) plait_call call;
    pl_stride stride;
    pl_job *job;
    pl_cursor *cursor;
    const _Atomic uint64_t *stop_mark;
    unsigned first_attempt;
    bool plain;                        /* the job needs nothing done between calls that succeed */
    atomic_uint dirty;                 /* the latest call may have left something to look at */
    _Atomic int forced_code;           /* the code that the call fails with, whatever it returns */
    const plait_error *_Atomic reason; /* by plait_fail, perhaps in an earlier call */
    pl_buffer emitted;
    pl_buffer original; /* the input of a call in place, for its retries and the journal */
    struct pl_fold *fold;
    struct pl_pen *pen; /* writes its calls to the journal */
    /* Optional, for workers: takes a call that has emitted or was retried, and returns false
     * without memory; looks for a new stop mark. */
    bool (*keep)(struct pl_executor *executor, size_t call);
    void (*poll)(struct pl_executor *executor);
    pl_inner_limit inner;
    pl_context outer;
    uint32_t outer_float_mode;
} pl_executor;

/* Between these, the thread is in the job's items: it has their scope, and none of its own locks.
 * If entering fails, the job is broken. */
void pl_executor_enter(pl_executor *executor, pl_job *job, pl_cursor *cursor, unsigned worker);
void pl_executor_leave(pl_executor *executor);

/* What a call leaves locked or pushed must not reach the next one on this thread. */
static inline void pl_tidy_context(void)
{
    if (__builtin_expect(((uintptr_t)pl_self.context.held | pl_self.context.pushed) == 0, 1))
        return;
    if (pl_self.context.held != NULL)
        pl_locks_abandon();
    pl_scope_unwind();
}

/* Makes calls from `*at` until the cursor, a stop mark or the token stops it, and leaves `*at` at
 * the first that did not succeed. If that one failed, returns its error. */
const plait_error *pl_execute(pl_executor *executor, const pl_block *block, size_t *at);

/* The same in the caller's process, where it records outcomes in the job. It goes on past a failure
 * unless on_error must hear of it. Returns the first call that was not made. */
size_t pl_execute_here(pl_executor *executor, const pl_block *block, size_t at);

/* pl_execute_here from the first call, for a map that asks for nothing but its calls. Returns true
 * if it made them all and none left anything to look at; otherwise it sets `*at`. It must be
 * prepared first, unless it returned true last time and the job has not changed. */
void pl_execute_prepare(pl_executor *executor);
bool pl_execute_all(pl_executor *executor, size_t *at);

/* The error of the executor's call, which returned `value`; `mark` is pl_error_mark before it. */
const plait_error *pl_call_error(pl_executor *executor, int value, uint64_t mark, size_t count,
                                 const char *verb);

#endif
