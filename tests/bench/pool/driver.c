/* Measures one runtime on one workload:  time|memory|threads FORM WORKLOAD SIZE [DETAIL]
 * The time is that of one run, in microseconds. */
#include "bench.h"
#include "runtime.h"
#include "workloads.h"

enum { MOST_SAMPLES = 200 };

static const workload *chosen;

static double time_runs(size_t runs)
{
    if (chosen->prepare != NULL)
        chosen->prepare();
    const double start = bench_now();
    for (size_t i = 0; i < runs; i++)
        chosen->run();
    const double took = bench_now() - start;
    chosen->check();
    return took;
}

/* Starts the workers, and gives the kernel time to move them to CPUs of their own. */
static void warm_up(void)
{
    for (const double end = bench_now() + 0.01; bench_now() < end;)
        workload_warm_up();
}

static double microseconds(void)
{
    warm_up();
    size_t runs = 1;
    double samples[MOST_SAMPLES];
    while ((samples[0] = time_runs(runs)) < 0.003 && chosen->prepare == NULL)
        runs *= 2;
    /* A long run is its own warm-up. */
    size_t count = samples[0] > 0.1 ? 1 : 0;
    for (double total = count > 0 ? samples[0] : 0; total < 0.04 && count < MOST_SAMPLES; count++) {
        samples[count] = time_runs(runs);
        total += samples[count];
    }
    return bench_median(samples, count) * 1e6 / (double)runs;
}

static double extra_mebibytes(void)
{
    const double before = bench_peak_mib();
    warm_up();
    time_runs(1);
    time_runs(1);
    return bench_peak_mib() - before;
}

static double threads(void)
{
    time_runs(1);
    return (double)workload_most_threads();
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 5 || argc == 6, "usage: time|memory|threads FORM WORKLOAD SIZE [DETAIL]");
    double (*const measure)(void) = strcmp(argv[1], "time") == 0      ? microseconds
                                    : strcmp(argv[1], "memory") == 0  ? extra_mebibytes
                                    : strcmp(argv[1], "threads") == 0 ? threads
                                                                      : NULL;
    BENCH_CHECK(measure != NULL, "unknown measure \"%s\"", argv[1]);
    for (chosen = workloads; chosen->name != NULL && strcmp(chosen->name, argv[3]) != 0;)
        chosen++;
    BENCH_CHECK(chosen->name != NULL, "unknown workload \"%s\"", argv[3]);
    chosen->set_up(bench_number(argv[4]), argc == 6 ? bench_number(argv[5]) : 0);
    return bench_report(runtime_run(argv[2], measure));
}
