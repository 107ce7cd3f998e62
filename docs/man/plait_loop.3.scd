plait_loop(3)

# NAME

plait_loop - a bounded event loop on a background thread

# SYNOPSIS

```
#include <plait/loop.h>

typedef int plait_loop_step_fn(plait_loop_task *task, void *context);
typedef int plait_loop_result_fn(void *value, const plait_error *error,
                                 void *context);

int plait_loop_new(plait_loop **loop, size_t concurrency);
int plait_loop_start(plait_loop *loop);
int plait_loop_add(plait_loop *loop, plait_loop_step_fn *start,
                   plait_loop_result_fn *on_result, void *context,
                   double timeout);
int plait_loop_run(plait_loop *loop, plait_loop_step_fn *start, void *context,
                   void **value);
int plait_loop_wait(plait_loop *loop, double timeout);
int plait_loop_shutdown(plait_loop *loop, double timeout);
void plait_loop_free(plait_loop *loop);

uv_loop_t *plait_loop_uv(plait_loop_task *task);
int plait_loop_await(plait_loop_task *task, plait_future *future,
                     plait_loop_step_fn *resume);
int plait_loop_finish(plait_loop_task *task, void *value);
int plait_loop_fail(plait_loop_task *task, const plait_error *error);
```

Link with *pkg-config --libs plait-loop*.

# THE LOOP

At most _concurrency_ tasks are in flight. *plait_loop_add* waits up to _timeout_
seconds for a slot, except before *plait_loop_start*, when any number queue. A
second start does nothing.

*plait_loop_run* adds a task, and waits for its value or its error.
*plait_loop_wait* waits until no task is left and their result callbacks have
returned. Several threads may wait at once.

*plait_loop_shutdown* refuses further tasks, runs those that were added, closes
the libuv handles that are still open, and ends the thread. *plait_loop_free*
does that first. A process may exit without either.

# TASKS

A task's steps run on the loop's thread, under the scope that it was added in,
and must not block. A step that returns 0 leaves the task in flight; anything
else fails it.

A task may use the timers and sockets of *plait_loop_uv*. *plait_loop_await*
makes _resume_ its next step, once _future_ has ended. It ends with
*plait_loop_finish* or *plait_loop_fail*, on the loop's thread, and _on_result_
then runs there too. A task or callback that fails is logged, and frees its slot.

# ERRORS

*PLAIT_ETIMEOUT*
	No slot came free, or tasks are left. A shutdown goes on regardless.

*PLAIT_EDEADLOCK*
	On a loop's thread: *plait_loop_run*, or a _timeout_ other than 0.

*PLAIT_ESTATE*
	An add or a start after a shutdown; a run, or a wait for queued tasks, before
	the start; a loop of the parent process; a task that has ended, is awaiting
	already, or is used off the loop's thread.

*PLAIT_ESYSTEM*
	The start found no descriptors or no thread. It can be tried again.

# SEE ALSO

*plait_future*(3), and background.md in the manual
