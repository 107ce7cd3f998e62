/* jxlpack [-t] WIDTH HEIGHT: compresses 8-bit RGB pixels to JPEG XL, from standard input to
 * standard output. libjxl runs on Plait's workers, or with -t on threads of its own. */
#include "encode.h"
#include "hook.h"

#include <plait.h>

#include <err.h>
#include <jxl/thread_parallel_runner.h>
#include <stdlib.h>
#include <string.h>

#define USAGE "usage: jxlpack [-t] WIDTH HEIGHT <input >output"

static uint32_t dimension(const char *text)
{
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > 1 << 30)
        errx(2, USAGE);
    return (uint32_t)number;
}

static bool encode_on_own_threads(const rgb_image *image)
{
    void *threads = JxlThreadParallelRunnerCreate(NULL, plait_workers());
    const bool done =
        threads != NULL && encode_image(image, JxlThreadParallelRunner, threads, stdout);
    JxlThreadParallelRunnerDestroy(threads);
    return done;
}

static bool encode_on_plait(const rgb_image *image)
{
    if (jxl_check_plait() != PLAIT_OK)
        errx(1, "%s", plait_last_error()->message);
    return encode_image(image, jxl_run_on_plait, NULL, stdout);
}

int main(int argc, char **argv)
{
    const bool own_threads = argc == 4 && strcmp(argv[1], "-t") == 0;
    if (argc != 3 && !own_threads)
        errx(2, USAGE);
    rgb_image image = {.width = dimension(argv[argc - 2]), .height = dimension(argv[argc - 1])};
    const size_t count = (size_t)image.width * image.height;
    uint8_t *pixels = calloc(count, 3);
    if (pixels == NULL)
        errx(1, "out of memory");
    if (fread(pixels, 3, count, stdin) != count || getchar() != EOF)
        errx(1, "the input is not %s by %s pixels", argv[argc - 2], argv[argc - 1]);
    image.pixels = pixels;

    const bool done = own_threads ? encode_on_own_threads(&image) : encode_on_plait(&image);
    free(pixels);
    if (ferror(stdout))
        err(1, "cannot write the output");
    if (!done)
        errx(1, "libjxl could not encode the image");
    return 0;
}
