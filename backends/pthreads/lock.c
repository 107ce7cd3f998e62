/* A lock is a plain mutex. */
#include "lock.h"

#include "common/grants.h"
#include "common/mutex.h"

#include <stdlib.h>

typedef struct mutex_lock {
    pl_grants grants;
    pthread_mutex_t mutex;
} mutex_lock;

static const plait_host *host;

static int lock_open(void **state, const char *name)
{
    mutex_lock *lock = malloc(sizeof *lock);
    if (lock == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory for lock \"%s\"", name);
    pthread_mutex_init(&lock->mutex, NULL);
    pl_grants_init(&lock->grants);
    *state = lock;
    return PLAIT_OK;
}

static void lock_close(void *state)
{
    mutex_lock *lock = state;
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

static inline bool take(void *state, double timeout)
{
    mutex_lock *lock = state;
    return (timeout > 0 ? pl_mutex_lock_within(&lock->mutex, timeout)
                        : pthread_mutex_trylock(&lock->mutex)) == 0;
}

static inline int give(void *state)
{
    mutex_lock *lock = state;
    return pthread_mutex_unlock(&lock->mutex); /* 0, which is PLAIT_OK */
}

static const pl_grants_mutex mutex = {take, give};

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    return pl_grants_acquire(claim, timeout, &mutex);
}

static int lock_release(plait_lock_claim *claim)
{
    return pl_grants_release(claim, &mutex);
}

const plait_lock_backend *pthreads_lock_init(const plait_host *given)
{
    static const plait_lock_backend backend = {
        .size = sizeof backend,
        .extent = PLAIT_LOCK_THREADS,
        .flags = PLAIT_LOCK_SHARED,
        .acquire = lock_acquire,
        .release = lock_release,
        .withdraw = pl_grants_withdraw,
        .open = lock_open,
        .close = lock_close,
        .owner = pl_grants_owner,
        .readers = pl_grants_readers,
    };
    host = given;
    return &backend;
}
