/* Timed waits on the monotonic clock, for backends whose locks block. */
#ifndef BACKENDS_TIMED_H
#define BACKENDS_TIMED_H

#include <pthread.h>
#include <time.h>

#if defined(__SANITIZE_THREAD__)
#define TIMED_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TIMED_UNDER_TSAN
#endif
#endif

/* ThreadSanitizer does not know the calls that name a clock, and would report races after them. */
#ifdef TIMED_UNDER_TSAN
#define TIMED_CLOCK CLOCK_REALTIME
#define pthread_mutex_clocklock(mutex, clock, end) pthread_mutex_timedlock(mutex, end)
#define pthread_cond_clockwait(cond, mutex, clock, end) pthread_cond_timedwait(cond, mutex, end)
#else
#define TIMED_CLOCK CLOCK_MONOTONIC
#endif

static inline struct timespec timed_end(double timeout)
{
    struct timespec end;
    clock_gettime(TIMED_CLOCK, &end);
    const long long nanoseconds = end.tv_nsec + (long long)(timeout * 1e9);
    end.tv_sec += (time_t)(nanoseconds / 1000000000);
    end.tv_nsec = (long)(nanoseconds % 1000000000);
    return end;
}

/* Cold, so that a caller's try is the straight path. */
__attribute__((cold, noinline, unused)) static int timed_lock(pthread_mutex_t *mutex,
                                                              double timeout)
{
    const struct timespec end = timed_end(timeout);
    return pthread_mutex_clocklock(mutex, TIMED_CLOCK, &end);
}

static inline int timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             const struct timespec *end)
{
    return pthread_cond_clockwait(condition, mutex, TIMED_CLOCK, end);
}

#endif
