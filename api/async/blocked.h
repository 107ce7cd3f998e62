/* What waits for locks and initializers tell background work. */
#ifndef PL_ASYNC_BLOCKED_H
#define PL_ASYNC_BLOCKED_H

/* How long something stands still before other work may run in its place, in seconds. */
#define PL_STALL_TIME 1.0

/* Calls `block`. If this thread is doing background work, that sleeps meanwhile, since whoever it
 * waits for may need work that is queued behind it. Call it without any global mutex. */
void pl_async_blocked(void (*block)(void *), void *argument);

#endif
