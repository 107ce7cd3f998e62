/* spectrum [-t] ROWS COLUMNS: the Fourier transform of a grid of complex doubles, from standard
 * input to standard output. FFTW runs on Plait's workers, or with -t on threads of its own. */
#include "hook.h"

#include <err.h>
#include <fftw3.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE "usage: spectrum [-t] ROWS COLUMNS <input >output"

static int dimension(const char *text)
{
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > INT_MAX)
        errx(2, USAGE);
    return (int)number;
}

int main(int argc, char **argv)
{
    const bool own_threads = argc == 4 && strcmp(argv[1], "-t") == 0;
    if (argc != 3 && !own_threads)
        errx(2, USAGE);
    const int rows = dimension(argv[argc - 2]);
    const int columns = dimension(argv[argc - 1]);
    const size_t count = (size_t)rows * (size_t)columns;
    fftw_complex *grid = count <= PTRDIFF_MAX / sizeof *grid ? fftw_alloc_complex(count) : NULL;
    if (grid == NULL || !fftw_init_threads())
        errx(1, "out of memory");
    if (fread(grid, sizeof *grid, count, stdin) != count || getchar() != EOF)
        errx(1, "the input is not %d by %d complex doubles", rows, columns);

    if (!own_threads)
        fftw_use_plait();
    const unsigned workers = plait_workers();
    fftw_plan_with_nthreads(workers > 0 ? (int)workers : 1);
    /* A plan that is chosen by timing would round differently from run to run. */
    fftw_plan plan = fftw_plan_dft_2d(rows, columns, grid, grid, FFTW_FORWARD, FFTW_ESTIMATE);
    fftw_execute(plan);
    const plait_error *error = fftw_take_plait_error();
    if (error != NULL)
        errx(1, "%s", error->message);

    if (fwrite(grid, sizeof *grid, count, stdout) != count || fflush(stdout) != 0)
        err(1, "cannot write the output");
    fftw_destroy_plan(plan);
    fftw_free(grid);
    fftw_cleanup_threads();
    return 0;
}
