#ifndef PL_SUSPEND_H
#define PL_SUSPEND_H

#include <time.h>

/* Seconds on a monotonic clock that, unlike pl_now, runs on while the machine is suspended. */
static inline double pl_elapsed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
