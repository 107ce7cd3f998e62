/* Text from anywhere, which need be neither printable nor UTF-8. */
#ifndef PL_COMMON_TEXT_H
#define PL_COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PL_NOT_UTF8 UINT32_MAX

/* Decodes the first character of `size` bytes, at least one, and returns its length. A stray byte
 * has the length 1, and is PL_NOT_UTF8. */
size_t pl_utf8_decode(const char *text, size_t size, uint32_t *character);

/* False for stray bytes, control characters, and those that break or reorder a line. */
bool pl_is_printable(uint32_t character);
/* How many of the first bytes need no escape. */
size_t pl_printable_prefix(const char *text, size_t size);

/* Hands `put` the text in pieces that are safe on a terminal: other bytes become \xNN. */
void pl_text_escape(const char *text, size_t size,
                    void (*put)(void *context, const char *piece, size_t size), void *context);

#endif
