/* What waits for locks and initializers tell background work. */
#ifndef PL_ASYNC_BLOCKED_H
#define PL_ASYNC_BLOCKED_H

#include "base/thread.h"

/* How long something stands still before other work may run in its place, in seconds. */
#define PL_STALL_TIME 1.0

/* Calls `block`. If this thread is doing background work, that sleeps meanwhile, since whoever it
 * waits for may need work that is queued behind it. Call it without any global mutex. */
void pl_async_blocked(void (*block)(void *), void *argument);

/* Whether a thread that `holds` the thing is waiting, with no timeout, for this thread's work. */
typedef bool pl_holds_fn(const pl_context *context, const void *thing);
bool pl_async_awaited_by(pl_holds_fn *holds, const void *thing);

#endif
