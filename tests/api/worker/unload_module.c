/* A module that uses Plait, for a host that does not. It is built twice, with another FACTOR. */
#include <plait.h>

#ifndef FACTOR
#define FACTOR 2
#endif

static int scale(const plait_call *call)
{
    *(size_t *)call->out = FACTOR * call->index;
    return 0;
}
PLAIT_TASK(scale);

/* Returns the factor that the workers used, or 0. */
__attribute__((visibility("default"))) size_t module_map(const char *settings)
{
    PLAIT_SCOPE(settings);
    size_t results[64];
    const plait_job job = {.fn = scale, .count = 64, .out = results, .out_size = sizeof *results};
    if (plait_map(&job) != PLAIT_OK)
        return 0;
    for (size_t i = 0; i < 64; i++)
        if (results[i] != i * results[1])
            return 0;
    return results[1];
}
