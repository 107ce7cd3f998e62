#include "common/mutex.h"

#include "common/clock.h"

#include <errno.h>

void pl_mutex_init_robust(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* pthread_mutex_clocklock came with glibc 2.30. ThreadSanitizer does not know it, and would report
 * races after it. */
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 30 && !defined(__SANITIZE_THREAD__)
#define HAVE_CLOCKLOCK
#endif
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#undef HAVE_CLOCKLOCK
#endif
#endif

int pl_mutex_lock_within(pthread_mutex_t *mutex, double timeout)
{
#ifdef HAVE_CLOCKLOCK
    const struct timespec end = pl_deadline(CLOCK_MONOTONIC, timeout);
    return pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &end);
#else
    /* This waits by the wall clock, and so ends early when someone sets that forward. */
    const double end = pl_now() + timeout;
    int number = 0;
    do {
        const struct timespec deadline = pl_deadline(CLOCK_REALTIME, end - pl_now());
        number = pthread_mutex_timedlock(mutex, &deadline);
    } while (number == ETIMEDOUT && pl_now() < end);
    return number;
#endif
}

void pl_cond_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool pl_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double end)
{
    const struct timespec deadline = pl_deadline(CLOCK_MONOTONIC, end - pl_now());
    return pthread_cond_timedwait(condition, mutex, &deadline) != ETIMEDOUT;
}
