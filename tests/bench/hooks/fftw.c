/* Microseconds for a transform of SIDE by SIDE, by FFTW on two threads:  plait|own SIDE */
#include "bench.h"

#include "examples/spectrum/hook.h"

#include <fftw3.h>

enum { MOST_SAMPLES = 5000 };

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 3 && fftw_init_threads(), "usage: plait|own SIDE");
    const int side = (int)bench_number(argv[2]);
    const size_t count = (size_t)side * (size_t)side;
    fftw_complex *in = fftw_alloc_complex(3 * count);
    BENCH_CHECK(in != NULL, "out of memory");
    fftw_complex *out = in + count;
    fftw_complex *expected = out + count;
    for (size_t i = 0; i < count; i++) {
        in[i][0] = (double)(i * i % 101);
        in[i][1] = (double)(i % 7);
    }
    fftw_plan_with_nthreads(2);
    fftw_plan plan = fftw_plan_dft_2d(side, side, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
    fftw_execute_dft(plan, in, expected);
    if (strcmp(argv[1], "plait") == 0)
        fftw_use_plait();

    static double samples[MOST_SAMPLES];
    size_t made = 0;
    for (double total = 0; (total < 0.08 || made < 3) && made < MOST_SAMPLES; made++) {
        const double start = bench_now();
        fftw_execute(plan);
        samples[made] = bench_now() - start;
        total += samples[made];
    }
    BENCH_CHECK(fftw_take_plait_error() == NULL &&
                    memcmp((void *)out, (void *)expected, count * sizeof *out) == 0,
                "the bytes differ from those on FFTW's own threads");
    return bench_report(bench_median(samples, made) * 1e6);
}
