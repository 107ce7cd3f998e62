/* Queues of work, each served by a bounded number of the pool's threads. Work of one kind with the
 * same settings shares a queue, which has a lock of its own. */
#ifndef PL_ASYNC_QUEUE_H
#define PL_ASYNC_QUEUE_H

#include "async/future.h"

typedef enum pl_queue_kind { PL_CALLS, PL_JOBS, PL_CONTINUATIONS, PL_CANCELLED } pl_queue_kind;

/* The work that this thread submitted last, only for comparing. */
extern PL_THREAD_LOCAL uintptr_t pl_latest_submitted;

/* These are called without the lock. */

/* NULL with this thread's error set. */
struct pl_work_queue *pl_queue_for(const plait_scope *scope, pl_queue_kind kind, unsigned width);
/* Queues new work, and takes over a reference. */
void pl_queue_submit(plait_future *work);
/* Ends a future that only this thread may end, and gives up a reference. */
void pl_future_complete(plait_future *future, pl_outcome outcome);
/* Whether another CPU could run work while this one spins. */
bool pl_queues_may_spin(void);
/* Whether the queue, which may be NULL, has work for as many threads as there are CPUs. */
bool pl_queue_fills_cpus(struct pl_work_queue *queue);
/* A thread begins to wait for work of this queue, so that should start without delay. If the thread
 * is about to sleep, it leaves a CPU free for that. */
void pl_queue_hurry(struct pl_work_queue *queue, bool sleeping);
/* That wait has ended. */
void pl_queue_waited(struct pl_work_queue *queue);

/* The rest need the lock, and pl_dispatch_and_unlock after them. */

void pl_queue_add(plait_future *work);
/* False if the work was not queued. */
bool pl_queue_remove(plait_future *work);
/* Queued work that was cancelled need not wait for its turn to say so. */
void pl_queue_cancelled(plait_future *work);

/* Background work waits for this work, so it may take the place of any that sleeps. */
void pl_queue_want(plait_future *work);
/* Marks queued work as wanted only if it can start at once, so that it overtakes no other work
 * merely by being waited for. */
void pl_queue_want_if_room(plait_future *work);

/* `work` begins and ends a wait. It is `blind` if any other work might end it, as with a
 * promise. `work` is NULL for a thread of the program's. */
void pl_queue_sleep(plait_future *work, bool blind);
void pl_queue_wake(plait_future *work, bool blind);
/* Fails if too many sleep already. */
int pl_queue_may_sleep(const plait_future *work);

/* Whoever is in a blind wait calls this every PL_STALL_TIME seconds. */
void pl_queues_check_stalls(void);

/* Does pl_async_unlock, and then finds threads for the work that may run. For whoever has queued
 * work, ended a future or begun to sleep. */
void pl_dispatch_and_unlock(void);

#endif
