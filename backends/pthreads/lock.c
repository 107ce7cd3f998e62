/* A lock is a plain mutex. */
#include "lock.h"

#include "common/grants.h"
#include "common/mutex.h"

#include <stdlib.h>

typedef struct mutex_lock {
    pthread_mutex_t mutex;
    grant_count grants;
} mutex_lock;

static const plait_host *host;

static int lock_open(void **state, const char *name)
{
    mutex_lock *lock = malloc(sizeof *lock);
    if (lock == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory for lock \"%s\"", name);
    pthread_mutex_init(&lock->mutex, NULL);
    grants_init(&lock->grants);
    *state = lock;
    return PLAIT_OK;
}

static void lock_close(void *state)
{
    mutex_lock *lock = state;
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    mutex_lock *lock = claim->lock;
    const int number = timeout > 0 ? pl_mutex_lock_within(&lock->mutex, timeout)
                                   : pthread_mutex_trylock(&lock->mutex);
    return __builtin_expect(number == 0, 1) ? grants_begin(&lock->grants, claim) : PLAIT_ETIMEOUT;
}

static int lock_release(plait_lock_claim *claim)
{
    mutex_lock *lock = claim->lock;
    grants_end(&lock->grants, claim);
    /* Always 0, which is PLAIT_OK. */
    return pthread_mutex_unlock(&lock->mutex);
}

static int lock_owner(void *state, const char *name, char *text, size_t size)
{
    (void)name;
    mutex_lock *lock = state;
    return grants_owner(&lock->grants, text, size);
}

const plait_lock_backend *pthreads_lock_init(const plait_host *given)
{
    static const plait_lock_backend backend = {
        .size = sizeof backend,
        .extent = PLAIT_LOCK_THREADS,
        .acquire = lock_acquire,
        .release = lock_release,
        .open = lock_open,
        .close = lock_close,
        .owner = lock_owner,
    };
    host = given;
    return &backend;
}
