/* Work: a future with a function, which runs on another thread as it would have on the caller's. */
#ifndef PL_ASYNC_WORK_H
#define PL_ASYNC_WORK_H

#include "async/future.h"

/* Notes this thread's scope and floating-point mode. Fails if the scope is bad. */
int pl_work_prepare(plait_future *work, pl_outcome (*run)(plait_future *work));

/* Runs it on this thread. If the thread ends inside it, `finish` is given an error.
 * `on_stall` is for its pl_hold, and may be NULL. */
typedef void pl_finish_fn(plait_future *work, pl_outcome outcome);
pl_outcome pl_work_run(plait_future *work, pl_finish_fn *finish, void (*on_stall)(pl_hold *, bool));

#endif
