/* Threads that map and lock at once share the backend's idle connections without a race. */
#include "rig.h"

#include <pthread.h>
#include <signal.h>

enum { THREADS = 6, ROUNDS = 25, ITEMS = 20 };

static unsigned rounds_done; /* under the lock */
static atomic_uint inside;

static int add_arg(const plait_call *call)
{
    *(size_t *)call->out = call->index + *(const size_t *)call->arg;
    return 0;
}
PLAIT_TASK(add_arg);

static void *map_and_lock(void *lock)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t out[ITEMS];
        const size_t own = (size_t)out + round;
        RIG_CHECK(plait_map(&(plait_job){.fn = add_arg,
                                         .count = ITEMS,
                                         .out = out,
                                         .out_size = sizeof *out,
                                         .arg = &own,
                                         .arg_size = sizeof own}) == PLAIT_OK);
        for (size_t i = 0; i < ITEMS; i++)
            RIG_CHECK(out[i] == own + i);
        RIG_CHECK(plait_lock_acquire(lock, 60) == PLAIT_OK && inside++ == 0);
        rounds_done++;
        RIG_CHECK(plait_lock_check(lock) == PLAIT_OK);
        RIG_CHECK(--inside == 0 && plait_lock_release(lock) == PLAIT_OK);
    }
    return NULL;
}

int main(void)
{
    rig_serve_if_worker(NULL);
    if (!rig_has_server()) {
        puts("skipped: redis-server is not in PATH");
        return 77;
    }
    rig_init();
    rig_server_start("");
    const pid_t workers[] = {rig_worker(NULL), rig_worker(NULL)};
    plait_lock *lock;
    RIG_CHECK(plait_lock_open(&lock, "rounds", PLAIT_REACH_CLUSTER) == PLAIT_OK);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        RIG_CHECK(pthread_create(&threads[i], NULL, map_and_lock, lock) == 0);
    for (size_t i = 0; i < THREADS; i++)
        RIG_CHECK(pthread_join(threads[i], NULL) == 0);
    plait_lock_close(lock);
    RIG_CHECK(rounds_done == THREADS * ROUNDS);
    RIG_CHECK(rig_end(workers[0], SIGTERM) == 0 && rig_end(workers[1], SIGTERM) == 0);
    return 0;
}
