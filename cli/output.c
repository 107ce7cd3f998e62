/* Prints text from anywhere so that it stays text. */
#include "cli.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#define NOT_UTF8 UINT32_MAX

/* Decodes one character and returns its size. A stray byte has the size 1, and is NOT_UTF8. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0] < 0x80 ? bytes[0] : NOT_UTF8;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 1;
    const size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *character = value;
    return size;
}

/* Control characters, and those that reorder a line. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void cli_print_text(FILE *out, const char *text)
{
    while (text != NULL && *text != '\0') {
        uint32_t character = 0;
        for (size_t left = decode(text, &character); left > 0; left--, text++) {
            if (character == NOT_UTF8 || is_control(character))
                fprintf(out, "\\x%02x", (unsigned char)*text);
            else
                fputc(*text, out);
        }
    }
}

void cli_print_json(FILE *out, const char *text)
{
    if (text == NULL) {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    while (*text != '\0') {
        uint32_t character = 0;
        const size_t size = decode(text, &character);
        if (character == NOT_UTF8)
            fputs("\\ufffd", out);
        else if (is_control(character))
            fprintf(out, "\\u%04x", (unsigned)character);
        else if (character == '"' || character == '\\')
            fprintf(out, "\\%c", *text);
        else
            fwrite(text, 1, size, out);
        text += size;
    }
    fputc('"', out);
}

PLAIT_PRINTF(1, 0) static void complain(const char *format, va_list arguments)
{
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    /* What was printed so far comes first, where both streams go to one place. */
    fflush(stdout);
    fputs("plait: ", stderr);
    cli_print_text(stderr, message != NULL ? message : "out of memory");
    fputc('\n', stderr);
    free(message);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return CLI_FAILED;
}

int cli_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return CLI_USAGE;
}
