plait_future(3)

# NAME

plait_future - start maps and calls without blocking

# SYNOPSIS

```
#include <plait.h>

int plait_map_start(plait_future **future, const plait_job *job);
int plait_reduce_start(plait_future **future, const plait_job *job);
int plait_stream_start(plait_future **future, const plait_job *job);
int plait_submit(plait_future **future, const plait_job *job);

int plait_future_get(plait_future *future, plait_bytes *value);
int plait_future_wait(plait_future *future, double timeout);
int plait_future_wait_all(plait_future *const *futures, size_t count,
                          double timeout);
int plait_future_wait_any(plait_future *const *futures, size_t count,
                          double timeout, size_t *index);
void plait_future_cancel(plait_future *future);
void plait_future_free(plait_future *future);

typedef int plait_then_fn(plait_future *ended, plait_promise *next,
                          void *context);
int plait_future_then(plait_future *future, plait_then_fn *fn, void *context,
                      plait_future **next);

int plait_promise_new(plait_promise **promise, plait_future **future);
int plait_promise_resolve(plait_promise *promise, const void *value,
                          size_t size);
int plait_promise_reject(plait_promise *promise, const plait_error *error);
void plait_promise_free(plait_promise *promise);

int plait_future_fd(plait_future *future, int *fd);
int plait_future_watch(plait_future *future, void (*wake)(void *context),
                       void *context);
int plait_forbid_waits(int forbidden);
```

# STARTING WORK

The three *\_start* calls run a job on a library thread, under the caller's
scope. The struct and its label are copied; all else that it points to must last
until the future has ended. The setting *background_jobs* says how many run at a
time.

*plait_submit* makes one call of the job's function on the scope's backend,
*workers* of them at a time. It copies _in_, and an _arg_ that has an _arg_size_.
The future's value is the call's _out_size_ bytes, or what it emits.

*plait_future_then* runs _fn_ on a library thread once _future_ has ended, in a
value or an error. The function may complete _next_, or fail it by returning
anything but 0.

A promise is completed once, from any thread, with a copy of a value or with an
error, such as *plait_last_error*() after *plait_fail*.

# WAITING

*plait_future_get* waits for the end, and gives the value or fails with the
future's error. The bytes last as long as the future.

The *wait* calls give *PLAIT_OK* once the futures have ended, even in an error.
They pass over NULL entries. _\*index_ is the lowest that has ended. Background
work that waits gives up its place, so it may wait for work that is queued.

*plait_future_cancel* asks for an early end. A job's future ends when the job
has stopped. *plait_future_free* neither waits nor cancels.

# EVENT LOOPS

*plait_future_fd* gives a descriptor that is readable from the end on. Only poll
it; the future closes it. *plait_future_watch* instead calls _wake_ once, on the
thread that ends the future; it must be brief and not wait.

*plait_forbid_waits*(1) makes waits on this thread, and in the items of its maps,
an error. It returns what was set before.

# ERRORS

A future has the error that its job would have returned, or one of these.

*PLAIT_ECANCELLED*
	The future was cancelled.

*PLAIT_ELOST*
	Its promise was freed without a result, or a callback ended its thread.

*PLAIT_ESTATE*
	It was unfinished when this process was forked. Also from a second
	completion of a promise.

*PLAIT_ESYSTEM*
	No thread could be started for it.

A wait fails with these.

*PLAIT_ETIMEOUT*
	The futures have not ended yet.

*PLAIT_EDEADLOCK*
	It would close a circle of waits, or block an event loop's thread.

*PLAIT_ELIMIT*
	4096 pieces of background work are waiting already.

*PLAIT_ENOTFOUND*
	*plait_future_wait_any* was given no future.

# SEE ALSO

*plait_loop*(3), *plait_runner*(3), *plait.conf*(5), and background.md in the
manual
