/* Work: a future with a function, which runs on another thread as it would have on the caller's. */
#ifndef PL_ASYNC_WORK_H
#define PL_ASYNC_WORK_H

#include "async/future.h"

/* Comes before a thread runs work. If the thread ends inside that, `finish` is given an error.
 * `on_stall` is for the work's pl_hold, and may be NULL. */
typedef void pl_finish_fn(plait_future *work, pl_outcome outcome);
void pl_work_prepare(pl_finish_fn *finish, void (*on_stall)(pl_hold *, bool));

/* Runs it on this thread, and sets `*outcome`. `latest` is for its type's `run`. */
void pl_work_run(plait_future *work, struct pl_single *latest, pl_outcome *outcome);

#endif
