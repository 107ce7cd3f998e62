/* Futures, which are results that are yet to come. Include <plait.h>.
 *
 * Background work that waits for a future lets queued work run in its place, so it may wait for
 * work that has not started. The guide is futures.md in the manual. */
#ifndef PLAIT_FUTURE_H
#define PLAIT_FUTURE_H

#include <plait/map.h>

PLAIT_BEGIN_DECLS

/* A future ends once, with a value or an error. A call that cannot make one sets it to NULL, and
 * runs no callback. In a forked child, the parent's unfinished futures have PLAIT_ESTATE. */
typedef struct plait_future plait_future;

/* The forms for bindings from other languages, which cannot call inline functions. `size` is the
 * size of the caller's plait_job. */
PLAIT_API int plait_map_start_sized(plait_future **future, const plait_job *job, size_t size);
PLAIT_API int plait_reduce_start_sized(plait_future **future, const plait_job *job, size_t size);
PLAIT_API int plait_stream_start_sized(plait_future **future, const plait_job *job, size_t size);
PLAIT_API int plait_submit_sized(plait_future **future, const plait_job *job, size_t size);

/* Starts plait_map on a library thread, under this thread's scope, and sets `*future`, whose
 * value is empty. The struct and its label are copied; all else that it points to must last
 * until the future has ended. The setting `background_jobs` says how many run at a time. */
static inline int plait_map_start(plait_future **future, const plait_job *job)
{
    return plait_map_start_sized(future, job, sizeof *job);
}

/* Starts plait_reduce, as plait_map_start does a map. */
static inline int plait_reduce_start(plait_future **future, const plait_job *job)
{
    return plait_reduce_start_sized(future, job, sizeof *job);
}

/* Starts plait_stream, as plait_map_start does a map. */
static inline int plait_stream_start(plait_future **future, const plait_job *job)
{
    return plait_stream_start_sized(future, job, sizeof *job);
}

/* One call of `fn` on the scope's backend; `workers` such calls run at a time. `in` is copied, and
 * so is an `arg` with an `arg_size`. The value is the call's `out_size` bytes, or without that,
 * what it emits. Leave `count`, `out`, `in_bytes`, `out_bytes` and `status` zero. */
static inline int plait_submit(plait_future **future, const plait_job *job)
{
    return plait_submit_sized(future, job, sizeof *job);
}

/* Waits for the end, and fails with the future's error if it has one. `value` may be NULL; its
 * bytes are aligned as malloc's are, and last as long as the future. */
PLAIT_API int plait_future_get(plait_future *future, plait_bytes *value);

/* Returns PLAIT_OK once the future has ended, even in an error, or PLAIT_ETIMEOUT after
 * `timeout`. A wait that could never end, such as a call's for its own future, is
 * PLAIT_EDEADLOCK. */
PLAIT_API int plait_future_wait(plait_future *future, double timeout);

/* Wait as plait_future_wait does, for all or for any of several futures. NULL entries are passed
 * over. `*index` is the lowest that has ended. */
PLAIT_API int plait_future_wait_all(plait_future *const *futures, size_t count, double timeout);
PLAIT_API int plait_future_wait_any(plait_future *const *futures, size_t count, double timeout,
                                    size_t *index);

/* Asks for an early end, with PLAIT_ECANCELLED. A job's future ends when the job has stopped; a
 * promise's at once. A continuation is dropped unless it has begun. Accepts NULL. */
PLAIT_API void plait_future_cancel(plait_future *future);

/* Frees the caller's handle, and neither waits nor cancels. Unfinished work goes on, and so do
 * its continuations. */
PLAIT_API void plait_future_free(plait_future *future);

/* A descriptor that is readable from the future's end on. Only poll it, and stop before
 * plait_future_free, which may close it. */
PLAIT_API int plait_future_fd(plait_future *future, int *fd);

/* Ends a future from any thread: the bridge from another library's completion callback. */
typedef struct plait_promise plait_promise;

/* Makes a promise and the future that it ends; the caller frees both. Freeing a promise that was
 * not completed ends its future with PLAIT_ELOST. */
PLAIT_API int plait_promise_new(plait_promise **promise, plait_future **future);
PLAIT_API void plait_promise_free(plait_promise *promise);

/* Complete a promise, with a copy of a value or with an error, which is kept: pass
 * plait_last_error() after plait_fail. A second completion is PLAIT_ESTATE, and one that comes
 * after a cancel is PLAIT_ECANCELLED. */
PLAIT_API int plait_promise_resolve(plait_promise *promise, const void *value, size_t size);
PLAIT_API int plait_promise_reject(plait_promise *promise, const plait_error *error);

/* A continuation. It borrows `ended` and `next` until it returns. It may complete `next`, whose
 * value is otherwise empty. It returns 0, or anything else to fail `next`. */
typedef int plait_then_fn(plait_future *ended, plait_promise *next, void *context);

/* Runs `fn` once `future` has ended, in a value or an error: on a library thread, under this
 * thread's scope. `*next` ends when `fn` has returned; `next` may be NULL. */
PLAIT_API int plait_future_then(plait_future *future, plait_then_fn *fn, void *context,
                                plait_future **next);

/* For event loops. `wake` runs once, on the thread that ends the future, or on this one if it has
 * ended. It must be brief and not wait. */
PLAIT_API int plait_future_watch(plait_future *future, void (*wake)(void *context), void *context);

/* For event loops. With 1, a wait for an unfinished future or runner is PLAIT_EDEADLOCK on this
 * thread and in the items of its maps. With 0, it is allowed again. Returns what it was. */
PLAIT_API int plait_forbid_waits(int forbidden);

/* Errors of a future are those that its job would have returned, or one of these.
 *   PLAIT_ECANCELLED: The future was cancelled.
 *   PLAIT_ELOST: Its promise was freed without a result, or a callback ended its thread.
 *   PLAIT_ESTATE: It was unfinished when this process was forked.
 *   PLAIT_ESYSTEM: No thread could be started for it.
 *
 * A wait fails with these.
 *   PLAIT_ETIMEOUT: The futures have not ended yet.
 *   PLAIT_EDEADLOCK: It would close a circle of waits, or block an event loop's thread; or it is in
 *     a constructor, and keeps another thread from the dynamic linker.
 *   PLAIT_ELIMIT: 4096 pieces of background work are waiting already.
 *   PLAIT_ENOTFOUND: plait_future_wait_any was given no future. */

PLAIT_END_DECLS

#endif
