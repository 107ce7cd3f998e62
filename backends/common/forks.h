/* A lock that threads share while they do something that no fork may come in the middle of. The
 * module's fork handlers take it for writing. */
#ifndef BACKENDS_FORKS_H
#define BACKENDS_FORKS_H

#include <pthread.h>

#define FORK_BAR_INITIALIZER PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP

static inline void fork_bar_lift_in_child(pthread_rwlock_t *bar)
{
    pthread_rwlock_unlock(bar); /* for ThreadSanitizer, which cannot see the reset */
    /* glibc knows a writer by its thread id, which has changed. */
    *bar = (pthread_rwlock_t)FORK_BAR_INITIALIZER;
}

#endif
