/* Random jobs on random backends, from two threads at once. Usage: property.test [FIRST [COUNT]] */
#include "hardening/random_job.h"

#include <plait.h>

#include <pthread.h>
#include <stdlib.h>

static uint64_t first = 1;
static uint64_t count = 800;

static void *run_half(void *odd)
{
    for (uint64_t seed = first + (odd != NULL); seed < first + count; seed += 2)
        if (!random_job_run(seed, seed % 16 < 2 ? 30000 : 500, true))
            exit(EXIT_FAILURE);
    return NULL;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    first = argc > 1 ? strtoull(argv[1], NULL, 10) : first;
    count = argc > 2 ? strtoull(argv[2], NULL, 10) : count;
    pthread_t other;
    if (pthread_create(&other, NULL, run_half, &first) != 0)
        return EXIT_FAILURE;
    run_half(NULL);
    return pthread_join(other, NULL);
}
