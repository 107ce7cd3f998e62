/* A bounded event loop on a background thread. Link with `pkg-config --libs plait-loop`.
 *
 * The conventions are those of <plait.h>. On any loop's thread, a call that may block (one with
 * a timeout other than 0, or plait_loop_run) is PLAIT_EDEADLOCK. In a forked child, a loop of
 * the parent's is PLAIT_ESTATE. The guide is loop.md in the manual. */
#ifndef PLAIT_LOOP_H
#define PLAIT_LOOP_H

#include <plait.h>

PLAIT_BEGIN_DECLS

typedef struct plait_loop plait_loop;

/* A task in flight. It is valid, on the loop's thread alone, until it is finished or failed. */
typedef struct plait_loop_task plait_loop_task;

/* A task's first step, or a later one. It runs under the scope that the task was added in, and
 * must not block. Returning 0 leaves the task in flight; anything else fails it. */
typedef int plait_loop_step_fn(plait_loop_task *task, void *context);

/* Gets a task's value, or its error and NULL, on the loop's thread. Anything but 0 is logged. */
typedef int plait_loop_result_fn(void *value, const plait_error *error, void *context);

/* Makes a loop on which at most `concurrency` tasks are in flight, and frees it. Freeing shuts
 * the loop down first; on a loop's thread it does not wait for that. A process may exit without
 * doing either. */
PLAIT_API int plait_loop_new(plait_loop **loop, size_t concurrency);
PLAIT_API void plait_loop_free(plait_loop *loop);

/* Starts the loop's thread, unless it is running. */
PLAIT_API int plait_loop_start(plait_loop *loop);

/* Waits up to `timeout` for a free slot; before the start, any number of tasks queue. `on_result`
 * may be NULL. If this fails, neither function runs. After a shutdown it is PLAIT_ESTATE. */
PLAIT_API int plait_loop_add(plait_loop *loop, plait_loop_step_fn *start,
                             plait_loop_result_fn *on_result, void *context, double timeout);

/* Adds a task to a started loop, and waits for its value or its error. `value` may be NULL. */
PLAIT_API int plait_loop_run(plait_loop *loop, plait_loop_step_fn *start, void *context,
                             void **value);

/* Waits until no task of a started loop is left, and their result callbacks have returned.
 * Several threads may wait at once. */
PLAIT_API int plait_loop_wait(plait_loop *loop, double timeout);

/* Refuses further tasks, runs those that were added, and ends the thread. libuv handles that are
 * still open are closed. After PLAIT_ETIMEOUT this goes on, and can be waited for again. */
PLAIT_API int plait_loop_shutdown(plait_loop *loop, double timeout);

/* The uv_loop_t, for the task's timers and sockets. Its `data` is the caller's to use. */
PLAIT_API struct uv_loop_s *plait_loop_uv(plait_loop_task *task);

/* Calls `resume`, as the task's next step, once `future` has ended; unless the task ends first.
 * A task awaits one future at a time. */
PLAIT_API int plait_loop_await(plait_loop_task *task, plait_future *future,
                               plait_loop_step_fn *resume);

/* End a task, from a step or from a callback of libuv's. The result callback runs later. The
 * error is kept: pass plait_last_error() after plait_fail. A task or callback that fails is
 * logged, and frees its slot. */
PLAIT_API int plait_loop_finish(plait_loop_task *task, void *value);
PLAIT_API int plait_loop_fail(plait_loop_task *task, const plait_error *error);

/* Errors of the loop are these.
 *   PLAIT_ETIMEOUT: No slot came free, or tasks are left. A shutdown goes on regardless.
 *   PLAIT_EDEADLOCK: On a loop's thread, the call was plait_loop_run or had a timeout other than
 *     0.
 *   PLAIT_ESTATE: An add or a start came after a shutdown; or a run, or a wait for queued tasks,
 *     came before the start; or the loop is the parent process's; or the task has ended, is
 *     awaiting already, or is used off the loop's thread.
 *   PLAIT_ESYSTEM: The start found no descriptors or no thread. It can be tried again. */

PLAIT_END_DECLS

#endif
