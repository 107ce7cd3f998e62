/* This gives the strerror_r of POSIX, which every C library has. */
#undef _GNU_SOURCE
#define _POSIX_C_SOURCE 200809L

#include "common/errors.h"

#include "common/buffer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

const char *pl_strerror_into(int number, char *text, size_t size)
{
    if (strerror_r(number, text, size) != 0)
        snprintf(text, size, "Unknown error %d", number);
    return text;
}

int pl_fail_errno_by(pl_fail_fn *fail, int number, const char *format, ...)
{
    pl_buffer what = {0};
    va_list arguments;
    va_start(arguments, format);
    pl_buffer_vprintf(&what, format, arguments);
    va_end(arguments);
    const int code = what.failed ? fail(PLAIT_ENOMEM, "out of memory")
                                 : fail(number == ENOMEM ? PLAIT_ENOMEM : PLAIT_ESYSTEM, "%s: %s",
                                        what.data, pl_strerror(number));
    pl_buffer_free(&what);
    return code;
}
