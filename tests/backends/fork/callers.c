/* Several threads run fork maps at once, cold and warm. A plain program, for ThreadSanitizer. */
#include <plait.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 25, COUNT = 50 };

static int add(const plait_call *call)
{
    const size_t offset = *(const size_t *)call->arg;
    if (offset % 5 == 0 && call->index == 7 && call->attempt == 0)
        raise(SIGKILL);
    *(size_t *)call->out = call->index + offset;
    return 0;
}
PLAIT_TASK(add);

static void check_map(size_t offset)
{
    size_t out[COUNT];
    const int code = plait_map(&(plait_job){.fn = add,
                                            .count = COUNT,
                                            .out = out,
                                            .out_size = sizeof *out,
                                            .arg = &offset,
                                            .arg_size = sizeof offset,
                                            .retries = 1});
    for (size_t i = 0; i < COUNT; i++) {
        if (code != PLAIT_OK || out[i] != i + offset) {
            fprintf(stderr, "item %zu is wrong: %s\n", i, plait_last_error()->message);
            abort();
        }
    }
}

static void *call_maps(void *number)
{
    static const char *const modes[] = {"fork.warm=no", "fork.warm=yes",
                                        "fork.warm=yes fork.idle=1ms"};
    PLAIT_SCOPE("backend=fork workers=2");
    for (size_t round = 0; round < ROUNDS; round++) {
        PLAIT_SCOPE(modes[round % 3]);
        check_map(1000 * (size_t)number + round);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, call_maps, (void *)i) != 0)
            return EXIT_FAILURE;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
