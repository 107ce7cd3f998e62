/* mpi.bench items|trip|idle, on two workers. */
#include "bench.h"

#include <plait.h>

#include <unistd.h>

enum { WORKERS = 2, ITEMS = 1000, TRIPS = 2000 };

#define ITEM_SECONDS 1e-3
#define IDLE_SECONDS 0.5

/* Spends `in` seconds of CPU time, and gives how much its process has used in all. */
static int spin(const plait_call *call)
{
    if (call->in != NULL) {
        const double end = bench_clock(CLOCK_THREAD_CPUTIME_ID) + *(const double *)call->in;
        while (bench_clock(CLOCK_THREAD_CPUTIME_ID) < end)
            continue;
    }
    *(double *)call->out = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    return 0;
}
PLAIT_TASK(spin);

static double used[ITEMS];

static double time_map(size_t count, const double *costs)
{
    const double began = bench_now();
    BENCH_OK(plait_map(&(plait_job){.fn = spin,
                                    .count = count,
                                    .in = costs,
                                    .in_size = costs != NULL ? sizeof *costs : 0,
                                    .out = used,
                                    .out_size = sizeof *used}));
    return bench_now() - began;
}

static double milliseconds_for_items(void)
{
    static double costs[ITEMS];
    for (size_t i = 0; i < ITEMS; i++)
        costs[i] = ITEM_SECONDS;
    return time_map(ITEMS, costs) * 1e3;
}

static double microseconds_for_trip(void)
{
    static double trips[TRIPS];
    for (size_t i = 0; i < TRIPS; i++)
        trips[i] = time_map(1, NULL);
    return bench_median(trips, TRIPS) * 1e6;
}

static double percent_when_idle(void)
{
    time_map(1, NULL);
    const double before = used[0];
    usleep((useconds_t)(IDLE_SECONDS * 1e6));
    time_map(1, NULL);
    return (used[0] - before) / IDLE_SECONDS * 100;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    BENCH_CHECK(argc == 2, "usage: %s items|trip|idle", argv[0]);
    time_map(WORKERS, NULL);
    if (strcmp(argv[1], "items") == 0)
        return bench_report(milliseconds_for_items());
    return bench_report(strcmp(argv[1], "trip") == 0 ? microseconds_for_trip()
                                                     : percent_when_idle());
}
