/* Labels are the program's bytes, which need be neither printable nor UTF-8. */
#include "trace.h"

#include <stdio.h>
#include <string.h>

#define REPLACEMENT 0xfffdU

/* Returns the length of the character at `at`. A stray byte counts as REPLACEMENT. */
static size_t decode(const unsigned char *at, unsigned *point)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = *at < 0x80 ? *at : REPLACEMENT;
    if (*at < 0xc0 || *at >= 0xf8)
        return 1;
    const size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    unsigned value = *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (at[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *point = value;
    return length;
}

void trace_escape(trace_text *out, const char *text)
{
    char *to = out->bytes;
    const char *last = to + sizeof out->bytes - sizeof "\\u0000...";
    while (*text != '\0' && to <= last) {
        unsigned point = 0;
        const size_t length = decode((const unsigned char *)text, &point);
        if (point < 0x20 || (point >= 0x7f && point < 0xa0) || point == REPLACEMENT) {
            to += sprintf(to, "\\u%04x", point);
        } else {
            if (point == '"' || point == '\\')
                *to++ = '\\';
            to = mempcpy(to, text, length);
        }
        text += length;
    }
    sprintf(to, "%s", *text != '\0' ? "..." : "");
}
