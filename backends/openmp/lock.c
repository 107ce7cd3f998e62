/* A lock is an omp_lock_t. OpenMP has no timed wait, so waiters sleep on a condition variable. */
#include "lock.h"

#include "common/clock.h"
#include "common/grants.h"
#include "common/mutex.h"

#include <omp.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct openmp_lock {
    pl_grants grants;
    omp_lock_t lock;
    atomic_uint waiters;
    pthread_mutex_t mutex;
    pthread_cond_t freed;
} openmp_lock;

static const plait_host *host;

#ifdef KMP_VERSION_MAJOR
/* LLVM's default lock is an index into a table. A fork empties the table but not its free list, so
 * a child's new lock may lead nowhere. With this hint, the whole lock is in the omp_lock_t. */
static void init_lock(omp_lock_t *lock)
{
    omp_init_lock_with_hint(lock, omp_lock_hint_uncontended);
}

/* That kind is freed by a plain store, which the look for waiters must not overtake. */
static inline void unset_lock(omp_lock_t *lock)
{
    omp_unset_lock(lock);
    atomic_thread_fence(memory_order_seq_cst);
}
#else
#define init_lock omp_init_lock
#define unset_lock omp_unset_lock
#endif

static int lock_open(void **state, const char *name)
{
    openmp_lock *lock = malloc(sizeof *lock);
    if (lock == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory for lock \"%s\"", name);
    init_lock(&lock->lock);
    pl_grants_init(&lock->grants);
    atomic_init(&lock->waiters, 0);
    pthread_mutex_init(&lock->mutex, NULL);
    pl_cond_init(&lock->freed);
    *state = lock;
    return PLAIT_OK;
}

static void lock_close(void *state)
{
    openmp_lock *lock = state;
    omp_destroy_lock(&lock->lock);
    pthread_mutex_destroy(&lock->mutex);
    pthread_cond_destroy(&lock->freed);
    free(lock);
}

__attribute__((cold, noinline)) static bool wait_for(openmp_lock *lock, double timeout)
{
    const double end = pl_now() + timeout;
    pthread_mutex_lock(&lock->mutex);
    atomic_fetch_add(&lock->waiters, 1);
    bool got = false;
    while (!(got = omp_test_lock(&lock->lock)) &&
           pl_cond_wait_until(&lock->freed, &lock->mutex, end))
        continue;
    atomic_fetch_sub(&lock->waiters, 1);
    pthread_mutex_unlock(&lock->mutex);
    return got;
}

static inline bool take(void *state, double timeout)
{
    openmp_lock *lock = state;
    return timeout > 0 ? wait_for(lock, timeout) : omp_test_lock(&lock->lock);
}

__attribute__((cold, noinline)) static void wake_one(openmp_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    pthread_cond_signal(&lock->freed);
    pthread_mutex_unlock(&lock->mutex);
}

static inline int give(void *state)
{
    openmp_lock *lock = state;
    unset_lock(&lock->lock);
    if (atomic_load(&lock->waiters) != 0)
        wake_one(lock);
    return PLAIT_OK;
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

const plait_lock_backend *openmp_lock_init(const plait_host *given)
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
