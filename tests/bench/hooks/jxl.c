/* Milliseconds to encode SIDE by SIDE pixels, by libjxl on two threads:  plait|own|resizable SIDE
 */
#include "bench.h"

#include "examples/jxlpack/encode.h"
#include "examples/jxlpack/hook.h"

#include <jxl/resizable_parallel_runner.h>
#include <jxl/thread_parallel_runner.h>

enum { MOST_SAMPLES = 200 };

typedef struct encoding {
    char *bytes;
    size_t size;
    double seconds;
} encoding;

static encoding encode(const rgb_image *image, JxlParallelRunner run, void *runner)
{
    encoding made = {0};
    FILE *out = open_memstream(&made.bytes, &made.size);
    const double start = bench_now();
    BENCH_CHECK(out != NULL && encode_image(image, run, runner, out), "libjxl failed");
    made.seconds = bench_now() - start;
    fclose(out);
    return made;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 3, "usage: plait|own|resizable SIDE");
    const size_t side = bench_number(argv[2]);
    uint8_t *pixels = bench_alloc(side * side, 3);
    for (size_t i = 0; i < 3 * side * side; i++) {
        const size_t x = i / 3 % side;
        const size_t y = i / 3 / side;
        pixels[i] = (uint8_t)((x * x + y * y * (1 + i % 3)) / 512 + i * i % 11);
    }
    const rgb_image image = {pixels, (uint32_t)side, (uint32_t)side};
    JxlParallelRunner run = JxlThreadParallelRunner;
    void *runner = JxlThreadParallelRunnerCreate(NULL, 2);
    const encoding expected = encode(&image, run, runner);
    if (strcmp(argv[1], "plait") == 0) {
        run = jxl_run_on_plait;
    } else if (strcmp(argv[1], "resizable") == 0) {
        run = JxlResizableParallelRunner;
        runner = JxlResizableParallelRunnerCreate(NULL);
        JxlResizableParallelRunnerSetThreads(runner, 2);
    }

    double samples[MOST_SAMPLES];
    size_t count = 0;
    for (double total = 0; total < 0.1 && count < MOST_SAMPLES; count++) {
        const encoding made = encode(&image, run, runner);
        BENCH_CHECK(made.size == expected.size &&
                        memcmp(made.bytes, expected.bytes, made.size) == 0,
                    "the bytes differ from those on libjxl's own threads");
        free(made.bytes);
        samples[count] = made.seconds;
        total += made.seconds;
    }
    free(expected.bytes);
    free(pixels);
    return bench_report(bench_median(samples, count) * 1e3);
}
