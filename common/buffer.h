/* A growing byte string, and a reader for one. Both remember a failure, so check once at the end.
 */
#ifndef PL_BUFFER_H
#define PL_BUFFER_H

#include "common/text.h"

#include <plait/base.h>

#include <stdarg.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct pl_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} pl_buffer;

/* Makes room for `more` bytes after `size`, and a NUL. */
bool pl_buffer_reserve(pl_buffer *buffer, size_t more);
/* These keep a NUL after the data. */
void pl_buffer_add(pl_buffer *buffer, const void *bytes, size_t size);
void pl_buffer_printf(pl_buffer *buffer, const char *format, ...) PLAIT_PRINTF(2, 3);
void pl_buffer_vprintf(pl_buffer *buffer, const char *format, va_list arguments) PLAIT_PRINTF(2, 0);
/* Adds text that is safe on a terminal, as pl_text_escape makes it. */
void pl_buffer_add_printable(pl_buffer *buffer, const char *text, size_t size);
void pl_buffer_add_u64(pl_buffer *buffer, uint64_t number);
/* A length, the bytes and a NUL. */
void pl_buffer_add_field(pl_buffer *buffer, const void *bytes, size_t size);
/* The field of a string, where NULL is the empty one. */
void pl_buffer_add_text(pl_buffer *buffer, const char *text);
/* Hands the data over, for free(), with no room to spare. Without any, it gives {NULL, 0}. */
plait_bytes pl_buffer_take(pl_buffer *buffer);
void pl_buffer_free(pl_buffer *buffer);

typedef struct pl_reader {
    const char *at;
    size_t left;
    bool failed;
} pl_reader;

static inline pl_reader pl_reader_of(plait_bytes bytes)
{
    return (pl_reader){bytes.data, bytes.size, false};
}

/* Past the end these fail, and give NULL, 0 and "". */
const void *pl_read(pl_reader *reader, size_t size);
uint64_t pl_read_u64(pl_reader *reader);
plait_bytes pl_read_field(pl_reader *reader);

#endif
