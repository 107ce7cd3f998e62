/* Commands in the server's protocol. */
#ifndef REMOTE_COMMAND_H
#define REMOTE_COMMAND_H

#include "common/buffer.h"

#include <stdarg.h>

/* Adds a command, which the caller completes with `more` arguments. Each word of `format` is an
 * argument, whatever its values hold. It may have %s, %b for bytes and their size, and %d, %u and
 * %x with a width of zeros and l or ll. Anything else makes the buffer fail. */
void remote_command_add(pl_buffer *out, unsigned more, const char *format, va_list arguments);

#endif
