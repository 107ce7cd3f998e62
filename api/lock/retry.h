/* Pauses between calls to a backend, and the bound on its passing faults. */
#ifndef PL_LOCK_RETRY_H
#define PL_LOCK_RETRY_H

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed, but for the label. */
typedef struct pl_retry {
    const char *label;
    double give_up; /* on pl_now's clock; 0 for never */
    int64_t faults; /* in a row */
    double ceiling; /* of the next pause */
} pl_retry;

/* A random time, which grows from `lock.poll_min` to `lock.poll_max`. */
double pl_retry_next_pause(pl_retry *retry);
void pl_retry_sleep(double seconds);

/* If `*code` is a passing fault: logs it, pauses and returns true; or, once there were too many,
 * turns it into PLAIT_EBACKEND. */
bool pl_retry_again(pl_retry *retry, int *code);

#endif
