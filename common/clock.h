/* Clocks, and seconds as the system wants them. */
#ifndef PL_CLOCK_H
#define PL_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Seconds on a monotonic clock. */
double pl_now(void);
/* The same, but this one runs on while the machine is suspended. */
double pl_elapsed(void);
/* Nanoseconds on a monotonic clock that moves in ticks of 1 to 10 ms, and costs less to read. */
static inline int64_t pl_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
/* 0 if the clock cannot be read, or stands before its epoch. */
uint64_t pl_nanoseconds(clockid_t clock);

/* The cheapest fine clock. Its unit is unknown, so it can only compare brief spans on one thread.
 */
static inline uint64_t pl_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t count = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    return pl_nanoseconds(CLOCK_MONOTONIC);
#endif
}

/* Seconds from here up, which are thirty years, mean for ever. */
#define PL_LONGEST_WAIT 1e9

/* Negative seconds and NaN give 0, and none give more than PL_LONGEST_WAIT. */
struct timespec pl_timespec(double seconds);
/* What `clock` will show in so many seconds. */
struct timespec pl_deadline(clockid_t clock, double seconds);

/* Of two times, or two durations. */
static inline double pl_sooner(double a, double b)
{
    return a < b ? a : b;
}

#endif
