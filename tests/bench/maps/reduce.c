/* Milliseconds to sum COUNT doubles:  plait|openmp COUNT */
#include "bench.h"

#include <plait.h>

#include <sys/mman.h>

static int sum_items(const plait_call *call)
{
    const double *values = call->in;
    double sum = 0;
    for (size_t i = 0; i < call->count; i++)
        sum += values[i];
    *(double *)call->out = sum;
    return 0;
}

static int sum_pair(const plait_call *call)
{
    const double *pair = call->in;
    *(double *)call->out = pair[0] + pair[1];
    return 0;
}

static double with_plait(const double *values, size_t count)
{
    double sum = 0;
    BENCH_OK(plait_reduce(&(plait_job){.fn = sum_items,
                                       .combine = sum_pair,
                                       .count = count,
                                       .in = values,
                                       .in_size = sizeof *values,
                                       .out = &sum,
                                       .out_size = sizeof sum,
                                       .batch = PLAIT_BATCH_AUTO}));
    return sum;
}

static double with_openmp(const double *values, size_t count)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 3, "usage: plait|openmp COUNT");
    const size_t count = bench_number(argv[2]);
    double *values = mmap(NULL, count * sizeof *values, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    BENCH_CHECK(values != MAP_FAILED, "out of memory");
    madvise(values, count * sizeof *values, MADV_HUGEPAGE); /* only shortens the set-up */
    size_t expected = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = (double)(i % 1024); /* whole numbers add up exactly, in any order */
        expected += i % 1024;
    }

    double samples[5];
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        const double start = bench_now();
        const double sum =
            (strcmp(argv[1], "plait") == 0 ? with_plait : with_openmp)(values, count);
        samples[i] = bench_now() - start;
        BENCH_CHECK(sum == (double)expected, "the sum is %.0f, not %zu", sum, expected);
    }
    return bench_report(bench_median(samples, sizeof samples / sizeof *samples) * 1e3);
}
