/* errno values as text and as errors. */
#ifndef PL_ERRORS_H
#define PL_ERRORS_H

#include <plait/plugin.h>

/* strerror for any thread. The text lasts to the end of the enclosing block. */
#define pl_strerror(number) pl_strerror_into((number), (char[128]){0}, 128)
const char *pl_strerror_into(int number, char *text, size_t size);

/* plait_host.fail, or plait_error_set. */
typedef int pl_fail_fn(int code, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Fails with the message, ": " and the value's text. The code is PLAIT_ENOMEM or PLAIT_ESYSTEM. */
int pl_fail_errno_by(pl_fail_fn *fail, int number, const char *format, ...) PLAIT_PRINTF(3, 4);

#endif
