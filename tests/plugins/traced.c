/* Gives the trace observer known work. Usage: traced LABEL */
#include <plait.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void must(int holds)
{
    if (!holds) {
        fprintf(stderr, "traced: %s\n", plait_last_error()->message);
        _exit(1);
    }
}

static int fail_once(const plait_call *call)
{
    return call->index == 5 && call->attempt == 0;
}

static void *map(void *label)
{
    const plait_job job = {.fn = fail_once, .count = 1000, .retries = 1, .label = label};
    must(plait_map(&job) == PLAIT_OK);
    return NULL;
}

static void *map_often(void *label)
{
    for (int round = 0; round < 10; round++)
        map(label);
    return NULL;
}

static plait_lock *lock;

static int wait_in_vain(const plait_call *call)
{
    (void)call;
    return plait_lock_acquire(lock, 0.002) != PLAIT_ETIMEOUT;
}

static void *map_waits(void *label)
{
    const plait_job job = {.fn = wait_in_vain, .count = 4, .label = label};
    must(plait_map(&job) == PLAIT_OK);
    return NULL;
}

int main(int argc, char **argv)
{
    must(argc == 2);
    map(argv[1]);
    must(chdir("/") == 0);

    pthread_t threads[3];
    must(plait_lock_open(&lock, "gate", PLAIT_REACH_WORKERS) == PLAIT_OK);
    must(plait_lock_acquire(lock, 0) == PLAIT_OK);
    must(pthread_create(&threads[0], NULL, map_waits, "waits") == 0);
    pthread_join(threads[0], NULL);
    plait_lock_close(lock);

    for (size_t i = 0; i < 3; i++)
        must(pthread_create(&threads[i], NULL, map_often, "threads") == 0);
    const pid_t child = fork();
    if (child == 0) {
        map("child");
        _exit(0);
    }
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    int status = -1;
    must(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
