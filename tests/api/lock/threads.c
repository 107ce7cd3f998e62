/* Threads on every lock backend, for ThreadSanitizer. Plain counters show whether a lock orders
 * memory, and the rest races handles, waits and heartbeats against each other. */
#include "support/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 100

typedef struct contest {
    plait_scope *scope;
    plait_reach reach;
    plait_lock *shared;
    unsigned plain; /* guarded by the lock alone */
    atomic_uint
        atomic; /* the same, where the kernel orders memory and the sanitizer cannot see it */
} contest;

static void must(bool condition)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", plait_last_error()->message);
    _exit(1);
}

static void ignore_trouble(const plait_error *why, void *context)
{
    (void)why, (void)context;
}

static void count(contest *c, plait_lock *lock, double timeout)
{
    int code = PLAIT_ETIMEOUT;
    while (code == PLAIT_ETIMEOUT)
        code = plait_lock_acquire(lock, timeout);
    must(code == PLAIT_OK && plait_lock_acquire(c->shared, 0) == PLAIT_OK);
    const unsigned before = c->atomic;
    if (c->reach == PLAIT_REACH_WORKERS)
        c->plain++;
    must(plait_lock_check(lock) == PLAIT_OK);
    c->atomic = before + 1;
    must(plait_lock_release(lock) == PLAIT_OK && plait_lock_release(c->shared) == PLAIT_OK);
}

static void *compete(void *argument)
{
    contest *c = argument;
    must(plait_scope_adopt(c->scope) == PLAIT_OK);
    for (int round = 0; round < ROUNDS; round++) {
        plait_lock *own = NULL;
        char owner[64];
        must(plait_lock_open(&own, "a", c->reach) == PLAIT_OK);
        plait_lock_on_trouble(c->shared, ignore_trouble, NULL);
        count(c, round % 2 != 0 ? own : c->shared, round % 3 != 0 ? PLAIT_FOREVER : 0.001);
        must(plait_lock_owner(own, owner, sizeof owner) == PLAIT_OK);
        plait_lock_close(own);
    }
    plait_pop();
    return NULL;
}

/* Each has a lock of its own, so a lease that runs out does no harm. */
static void *hold_through_heartbeats(void *argument)
{
    static atomic_uint next;
    const contest *c = argument;
    must(plait_scope_adopt(c->scope) == PLAIT_OK);
    char name[16];
    snprintf(name, sizeof name, "own%u", next++);
    plait_lock *lock = NULL;
    must(plait_lock_open(&lock, name, c->reach) == PLAIT_OK);
    plait_lock_on_trouble(lock, ignore_trouble, NULL);
    for (useconds_t round = 0; round < 10; round++) {
        must(plait_lock_acquire(lock, PLAIT_FOREVER) == PLAIT_OK);
        usleep(12000 + 1000 * round);
        const bool broken = round % 3 == 0;
        must(!broken || plait_lock_break(lock) == PLAIT_OK);
        must((plait_lock_check(lock) == PLAIT_ELOST) == broken);
        must(plait_lock_release(lock) == (broken ? PLAIT_ELOST : PLAIT_OK));
    }
    plait_lock_close(lock);
    plait_pop();
    return NULL;
}

static void run(const char *key, const char *value, plait_reach reach, void *(*body)(void *))
{
    contest c = {.reach = reach};
    test_push("%s=%s", key, value);
    must(plait_scope_capture(&c.scope) == PLAIT_OK);
    must(plait_lock_open(&c.shared, "a", reach) == PLAIT_OK);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        must(pthread_create(&threads[i], NULL, body, &c) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%s=%s: %u counted\n", key, value, c.atomic);
    must(body != compete || c.atomic == THREADS * ROUNDS);
    must(reach != PLAIT_REACH_WORKERS || c.plain == THREADS * ROUNDS);
    plait_lock_close(c.shared);
    plait_scope_free(c.scope);
    plait_pop();
}

int main(void)
{
    const char *directory = test_directory();
    test_push("lock.dir=%s lock.cluster_dir=%s lock.poll_max=3ms", directory, directory);
    for (const char *const *name = test_backends + 1; *name != NULL; name++)
        run("lock.workers", *name, PLAIT_REACH_WORKERS, compete);
    run("lock.host", "flock", PLAIT_REACH_HOST, compete);
    run("lock.cluster", "dir", PLAIT_REACH_CLUSTER, compete);
    run("lock.lease", "50ms", PLAIT_REACH_CLUSTER, hold_through_heartbeats);
    plait_pop();
    return 0;
}
