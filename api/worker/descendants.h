/* The programs that an item starts, which end with it if it dies. */
#ifndef PL_DESCENDANTS_H
#define PL_DESCENDANTS_H

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

/* How to know those of the running call. It lies in memory that outlives the worker. */
typedef struct pl_descent {
    _Atomic uint64_t tag; /* 0 while no call runs */
    pid_t session;
} pl_descent;

/* Once, in an isolated worker. Anywhere else the next two do nothing. */
void pl_descendants_begin(pl_descent *descent);
/* What is started from now on is the coming call's. What was started before is left alone. */
void pl_descendants_begin_call(void);
/* No call runs any more. */
void pl_descendants_release(void);

/* After the worker's death: kills those that are still in its session, and waits a little. */
void pl_descendants_end(pl_descent *descent);

#endif
