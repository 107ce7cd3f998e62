#include "encode.h"

#include <jxl/encode.h>

static bool add_image(JxlEncoder *encoder, const rgb_image *image)
{
    static const JxlPixelFormat format = {.num_channels = 3, .data_type = JXL_TYPE_UINT8};
    JxlBasicInfo info;
    JxlEncoderInitBasicInfo(&info);
    info.xsize = image->width;
    info.ysize = image->height;
    JxlColorEncoding colours;
    JxlColorEncodingSetToSRGB(&colours, JXL_FALSE);
    return JxlEncoderSetBasicInfo(encoder, &info) == JXL_ENC_SUCCESS &&
           JxlEncoderSetColorEncoding(encoder, &colours) == JXL_ENC_SUCCESS &&
           JxlEncoderAddImageFrame(JxlEncoderFrameSettingsCreate(encoder, NULL), &format,
                                   image->pixels,
                                   (size_t)3 * image->width * image->height) == JXL_ENC_SUCCESS;
}

static bool write_output(JxlEncoder *encoder, FILE *out)
{
    JxlEncoderCloseInput(encoder);
    for (;;) {
        uint8_t buffer[1 << 16];
        uint8_t *next = buffer;
        size_t room = sizeof buffer;
        const JxlEncoderStatus status = JxlEncoderProcessOutput(encoder, &next, &room);
        const size_t size = sizeof buffer - room;
        if (fwrite(buffer, 1, size, out) != size)
            return false;
        if (status != JXL_ENC_NEED_MORE_OUTPUT)
            return status == JXL_ENC_SUCCESS && fflush(out) == 0;
    }
}

bool encode_image(const rgb_image *image, JxlParallelRunner run, void *runner, FILE *out)
{
    JxlEncoder *encoder = JxlEncoderCreate(NULL);
    if (encoder == NULL)
        return false;
    const bool done = JxlEncoderSetParallelRunner(encoder, run, runner) == JXL_ENC_SUCCESS &&
                      add_image(encoder, image) && write_output(encoder, out);
    JxlEncoderDestroy(encoder);
    return done;
}
