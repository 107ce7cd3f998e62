/* MiB a second of a map that returns 256 results of 1 MiB. */
#include "bench.h"

#include <plait.h>

enum { COUNT = 256, SIZE = 1 << 20 };

static int fill(const plait_call *call)
{
    memset(call->out, (int)((call->index + *(const size_t *)call->arg) % 251), call->out_size);
    return 0;
}
PLAIT_TASK(fill);

int main(void)
{
    unsigned char *out = bench_alloc(COUNT, SIZE);
    double samples[3];
    for (size_t salt = 0; salt < sizeof samples / sizeof *samples; salt++) {
        const double start = bench_now();
        BENCH_OK(plait_map(&(plait_job){.fn = fill,
                                        .count = COUNT,
                                        .out = out,
                                        .out_size = SIZE,
                                        .arg = &salt,
                                        .arg_size = sizeof salt}));
        samples[salt] = COUNT / (bench_now() - start);
        for (size_t i = 0; i < COUNT; i++) {
            const unsigned char *result = out + i * SIZE;
            BENCH_CHECK(*result == (i + salt) % 251 && memcmp(result, result + 1, SIZE - 1) == 0,
                        "item %zu is wrong", i);
        }
    }
    free(out);
    return bench_report(bench_median(samples, sizeof samples / sizeof *samples));
}
