#ifndef JXLPACK_ENCODE_H
#define JXLPACK_ENCODE_H

#include <jxl/parallel_runner.h>
#include <stdbool.h>
#include <stdio.h>

/* Three bytes for each pixel, row by row. */
typedef struct rgb_image {
    const uint8_t *pixels;
    uint32_t width;
    uint32_t height;
} rgb_image;

/* Writes the image as JPEG XL, with libjxl's defaults. */
bool encode_image(const rgb_image *image, JxlParallelRunner run, void *runner, FILE *out);

#endif
