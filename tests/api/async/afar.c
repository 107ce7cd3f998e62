/* afar FILE: the store and futures, on a cluster of two workers. Each object that is made or
 * destroyed adds a line to FILE. */
#include "support/check.h"

#include <string.h>
#include <unistd.h>

enum { MAPS = 4, ITEMS = 50, CALLS = 40 };

static void note(const char *path, const char *what)
{
    FILE *file = fopen(path, "ae");
    CHECK(file != NULL);
    fprintf(file, "%s %ld\n", what, (long)getpid());
    CHECK(fclose(file) == 0);
}

static int init(void **value, void *path)
{
    note(path, "made");
    *value = strdup(path);
    return *value == NULL;
}

static void destroy(void *path)
{
    note(path, "destroyed");
    free(path);
}

static int square(const plait_call *call)
{
    const plait_recipe recipe = {.init = init, .destroy = destroy, .context = (void *)call->arg};
    const plait_object *object;
    if (plait_store_get(NULL, &recipe, &object) != PLAIT_OK)
        return PLAIT_EFAILED;
    plait_store_release(object);
    *(size_t *)call->out = call->index * call->index;
    return plait_is_worker() ? 0 : plait_fail(call, "this is not a worker");
}
PLAIT_TASK(square);

static size_t take(plait_future *future)
{
    plait_bytes value;
    OK(plait_future_get(future, &value));
    const size_t number = *(const size_t *)value.data;
    plait_future_free(future);
    return number;
}

/* With every worker in here, a call that went back to the cluster would find none. */
static int square_by_call(const plait_call *call)
{
    plait_future *future;
    OK(plait_submit(&future, &(plait_job){.fn = square,
                                          .arg = call->arg,
                                          .first_index = call->index,
                                          .out_size = sizeof(size_t)}));
    *(size_t *)call->out = take(future);
    return 0;
}
PLAIT_TASK(square_by_call);

static void start_maps(plait_job job)
{
    size_t out[MAPS][ITEMS];
    plait_future *futures[MAPS];
    job.count = ITEMS;
    for (size_t i = 0; i < MAPS; i++) {
        job.out = out[i];
        OK(plait_map_start(&futures[i], &job));
    }
    for (size_t i = 0; i < MAPS; i++) {
        OK(plait_future_get(futures[i], NULL));
        plait_future_free(futures[i]);
        for (size_t item = 0; item < ITEMS; item++)
            CHECK(out[i][item] == item * item);
    }
}

static void submit_calls(plait_job job)
{
    plait_future *futures[CALLS];
    for (job.first_index = 0; job.first_index < CALLS; job.first_index++)
        OK(plait_submit(&futures[job.first_index], &job));
    for (size_t i = 0; i < CALLS; i++)
        CHECK(take(futures[i]) == i * i);
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    CHECK(argc == 2);
    plait_job job = {
        .fn = square, .out_size = sizeof(size_t), .arg = argv[1], .arg_size = strlen(argv[1]) + 1};
    start_maps(job);
    submit_calls(job);
    job.fn = square_by_call;
    start_maps(job);
    return 0;
}
