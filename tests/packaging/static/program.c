/* A user's program that is linked statically. It prints "ok", or fails with Plait's error. */
#include <plait.h>

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ITEMS = 200 };

/* Backends have globals of their own by such names. */
int host = 1;

static volatile size_t *total;

static void require(int code)
{
    if (code != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error()->message);
        exit(1);
    }
}

/* Loses counts unless the lock excludes. */
static int count(const plait_call *call)
{
    plait_lock *lock = NULL;
    require(plait_lock_open(&lock, "total", *(const plait_reach *)call->arg));
    require(plait_lock_acquire(lock, PLAIT_FOREVER));
    const size_t before = *total;
    usleep(20);
    *total = before + 1;
    require(plait_lock_release(lock));
    plait_lock_close(lock);
    *(size_t *)call->out = call->index * call->index;
    return 0;
}

static int fail_item(const plait_call *call)
{
    return call->index == 2 ? plait_fail(call, "no luck") : 0;
}

static int crash_item(const plait_call *call)
{
    return call->index == 2 ? raise(SIGSEGV) : 0;
}

static bool counts(plait_reach reach)
{
    size_t squares[ITEMS] = {0};
    *total = 0;
    require(plait_map(&(plait_job){.fn = count,
                                   .count = ITEMS,
                                   .out = squares,
                                   .out_size = sizeof *squares,
                                   .arg = &reach,
                                   .arg_size = sizeof reach}));
    for (size_t i = 0; i < ITEMS; i++)
        if (squares[i] != i * i)
            return false;
    return *total == ITEMS;
}

static int make(void **object, void *context)
{
    *object = context;
    return 0;
}

static void say(void *text)
{
    puts(text);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        const bool crash = strcmp(argv[1], "crash") == 0;
        if (plait_map(&(plait_job){.fn = crash ? crash_item : fail_item, .count = 4}) != PLAIT_OK)
            fprintf(stderr, "%s\n%s", plait_last_error()->message,
                    plait_error_trace(plait_last_error()));
        return 1;
    }
    total = mmap(NULL, sizeof *total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (total == MAP_FAILED || !counts(PLAIT_REACH_WORKERS) || !counts(PLAIT_REACH_HOST) ||
        !counts(PLAIT_REACH_CLUSTER))
        return 2;
    /* The word comes from a destructor of the store, at exit. */
    const plait_object *object = NULL;
    require(plait_store_get(
        NULL, &(plait_recipe){.name = "word", .init = make, .destroy = say, .context = "ok"},
        &object));
    plait_store_release(object);
    return 0;
}
