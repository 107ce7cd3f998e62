#include "common/clock.h"

#define BILLION 1000000000

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double pl_now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double pl_elapsed(void)
{
    return seconds_on(CLOCK_BOOTTIME);
}

uint64_t pl_nanoseconds(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * BILLION + (uint64_t)now.tv_nsec;
}

struct timespec pl_timespec(double seconds)
{
    const double bounded = seconds > 0 ? pl_sooner(seconds, PL_LONGEST_WAIT) : 0;
    const time_t whole = (time_t)bounded;
    return (struct timespec){whole, (long)((bounded - (double)whole) * (BILLION - 1))};
}

struct timespec pl_deadline(clockid_t clock, double seconds)
{
    const struct timespec span = pl_timespec(seconds);
    struct timespec end;
    clock_gettime(clock, &end);
    end.tv_sec += span.tv_sec + (end.tv_nsec + span.tv_nsec) / BILLION;
    end.tv_nsec = (end.tv_nsec + span.tv_nsec) % BILLION;
    return end;
}
