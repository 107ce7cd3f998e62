/* Threads that map and lock at once share the backend's idle connections without a race. */
#include "support/server.h"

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
        CHECK(plait_map(&(plait_job){.fn = add_arg,
                                     .count = ITEMS,
                                     .out = out,
                                     .out_size = sizeof *out,
                                     .arg = &own,
                                     .arg_size = sizeof own}) == PLAIT_OK);
        for (size_t i = 0; i < ITEMS; i++)
            CHECK(out[i] == own + i);
        CHECK(plait_lock_acquire(lock, 60) == PLAIT_OK && inside++ == 0);
        rounds_done++;
        CHECK(plait_lock_check(lock) == PLAIT_OK);
        CHECK(--inside == 0 && plait_lock_release(lock) == PLAIT_OK);
    }
    return NULL;
}

int main(void)
{
    serve_if_worker(NULL);
    if (!server_is_installed()) {
        puts("skipped: redis-server is not in PATH");
        return 77;
    }
    server_setup();
    server_start("");
    const pid_t workers[] = {worker_start(NULL), worker_start(NULL)};
    plait_lock *lock;
    CHECK(plait_lock_open(&lock, "rounds", PLAIT_REACH_CLUSTER) == PLAIT_OK);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, map_and_lock, lock) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    plait_lock_close(lock);
    CHECK(rounds_done == THREADS * ROUNDS);
    CHECK(child_end(workers[0], SIGTERM) == 0 && child_end(workers[1], SIGTERM) == 0);
    return 0;
}
