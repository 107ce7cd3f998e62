/* Runs maps that each need all their workers at once, for traffic.py to trace:  WORKERS
 * It prints the address of a word that it writes before and after the last job. */
#include "bench.h"

#include <plait.h>

#include <pthread.h>

enum { WARM_UP = 2 };

static pthread_barrier_t everyone;
static volatile int marker;

static int item(const plait_call *call)
{
    (void)call;
    pthread_barrier_wait(&everyone);
    return 0;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 2, "usage: WORKERS");
    const size_t workers = bench_number(argv[1]);
    char settings[64];
    snprintf(settings, sizeof settings, "workers=%zu stack_size=256KiB", workers);
    PLAIT_SCOPE(settings);
    pthread_barrier_init(&everyone, NULL, (unsigned)workers);
    printf("marker %p\n", (void *)&marker);
    fflush(stdout);
    for (int round = 0; round <= WARM_UP; round++) {
        if (round == WARM_UP)
            marker = 1;
        BENCH_OK(plait_map(&(plait_job){.fn = item, .count = workers}));
        /* Until every helper is asleep again, so that the count has the whole of a job's end. */
        nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
    }
    marker = 2;
    return 0;
}
