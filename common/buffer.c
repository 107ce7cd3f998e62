#include "common/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool pl_buffer_reserve(pl_buffer *buffer, size_t more)
{
    if (buffer->failed)
        return false;
    if (more < buffer->capacity - buffer->size)
        return true;
    char *grown = NULL;
    size_t capacity = 0;
    if (more < SIZE_MAX / 4 && buffer->size < SIZE_MAX / 4) {
        capacity = buffer->size + (more > buffer->size ? more : buffer->size) + 128;
        grown = realloc(buffer->data, capacity);
    }
    if (grown == NULL) {
        buffer->failed = true;
        return false;
    }
    buffer->data = grown;
    buffer->capacity = capacity;
    return true;
}

void pl_buffer_add(pl_buffer *buffer, const void *bytes, size_t size)
{
    if (!pl_buffer_reserve(buffer, size))
        return;
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void pl_buffer_vprintf(pl_buffer *buffer, const char *format, va_list arguments)
{
    /* The second round has the length that the first one learnt. */
    for (size_t room = 0; pl_buffer_reserve(buffer, room);) {
        va_list copy;
        va_copy(copy, arguments);
        const size_t left = buffer->capacity - buffer->size;
        const int length = vsnprintf(buffer->data + buffer->size, left, format, copy);
        va_end(copy);
        if (length >= 0 && (size_t)length < left) {
            buffer->size += (size_t)length;
            return;
        }
        buffer->data[buffer->size] = '\0';
        buffer->failed = length < 0;
        room = (size_t)length;
    }
}

void pl_buffer_printf(pl_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pl_buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

static void add_piece(void *buffer, const char *piece, size_t size)
{
    pl_buffer_add(buffer, piece, size);
}

void pl_buffer_add_printable(pl_buffer *buffer, const char *text, size_t size)
{
    pl_text_escape(text, size, add_piece, buffer);
}

void pl_buffer_add_u64(pl_buffer *buffer, uint64_t number)
{
    pl_buffer_add(buffer, &number, sizeof number);
}

void pl_buffer_add_field(pl_buffer *buffer, const void *bytes, size_t size)
{
    pl_buffer_add_u64(buffer, size);
    pl_buffer_add(buffer, bytes, size);
    pl_buffer_add(buffer, "", 1);
}

void pl_buffer_add_text(pl_buffer *buffer, const char *text)
{
    pl_buffer_add_field(buffer, text, text != NULL ? strlen(text) : 0);
}

plait_bytes pl_buffer_take(pl_buffer *buffer)
{
    if (buffer->size == 0)
        return (plait_bytes){0};
    void *fitted = realloc(buffer->data, buffer->size + 1);
    const plait_bytes taken = {fitted != NULL ? fitted : buffer->data, buffer->size};
    *buffer = (pl_buffer){0};
    return taken;
}

void pl_buffer_free(pl_buffer *buffer)
{
    free(buffer->data);
    *buffer = (pl_buffer){0};
}

const void *pl_read(pl_reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    const char *bytes = reader->at;
    if (size > 0)
        reader->at += size;
    reader->left -= size;
    return bytes;
}

uint64_t pl_read_u64(pl_reader *reader)
{
    uint64_t number = 0;
    const void *bytes = pl_read(reader, sizeof number);
    if (bytes != NULL)
        memcpy(&number, bytes, sizeof number);
    return number;
}

plait_bytes pl_read_field(pl_reader *reader)
{
    const uint64_t size = pl_read_u64(reader);
    const char *bytes = size < reader->left ? pl_read(reader, (size_t)size + 1) : NULL;
    if (bytes != NULL && bytes[size] == '\0')
        return (plait_bytes){bytes, (size_t)size};
    reader->failed = true;
    return (plait_bytes){"", 0};
}
