#include "common/text.h"

size_t pl_utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    *character = bytes[0] < 0x80 ? bytes[0] : PL_NOT_UTF8;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 1;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *character = value;
    return length;
}

bool pl_is_printable(uint32_t character)
{
    return !(character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
             (character >= 0x2028 && character <= 0x202e) ||
             (character >= 0x2066 && character <= 0x2069) || character == PL_NOT_UTF8);
}

size_t pl_printable_prefix(const char *text, size_t size)
{
    size_t at = 0;
    for (uint32_t character; at < size;) {
        const size_t length = pl_utf8_decode(text + at, size - at, &character);
        if (!pl_is_printable(character))
            break;
        at += length;
    }
    return at;
}

void pl_text_escape(const char *text, size_t size,
                    void (*put)(void *context, const char *piece, size_t size), void *context)
{
    static const char digits[] = "0123456789abcdef";
    for (;;) {
        const size_t good = pl_printable_prefix(text, size);
        put(context, text, good);
        if (good == size)
            return;
        const unsigned char byte = (unsigned char)text[good];
        put(context, (const char[]){'\\', 'x', digits[byte >> 4], digits[byte & 0xf]}, 4);
        text += good + 1;
        size -= good + 1;
    }
}
