/* Lanes: queues of work, each served by a bounded number of library threads. Work of one kind
 * with the same settings shares a lane. Everything here needs the lock. */
#ifndef PL_ASYNC_LANES_H
#define PL_ASYNC_LANES_H

#include "async/blocked.h"
#include "async/future.h"

typedef enum pl_lane_kind { PL_CALLS, PL_JOBS, PL_CONTINUATIONS, PL_CANCELLED } pl_lane_kind;

/* Gives prepared work its lane, which takes a reference. */
int pl_lane_join(plait_future *work, pl_lane_kind kind, unsigned width);
void pl_lane_queue(plait_future *work);
/* Ends work that has not begun. */
void pl_lane_drop(plait_future *work, pl_outcome outcome);
/* Queued work that was cancelled need not wait for its turn to say so. */
void pl_lane_hurry(plait_future *work);

/* Background work waits for this work, so it may take the place of any that sleeps. */
void pl_lane_want(plait_future *work);
/* The same, but only if it is queued and such a place is free now: it overtakes for no less. */
void pl_lane_urge(plait_future *work);

/* `work` begins and ends a wait. A `blind` one is for something that any other work might bring
 * about. `work` is NULL for a thread of the program's. */
void pl_lane_sleep(plait_future *work, bool blind);
void pl_lane_wake(plait_future *work, bool blind);
/* Fails if too many sleep already. */
int pl_lane_may_sleep(const plait_future *work);

/* Whoever is in a blind wait calls this every PL_STALL_TIME seconds. */
void pl_lanes_check_stalls(void);

/* Starts a thread for each piece of work that may run. */
void pl_lanes_dispatch(void);

#endif
