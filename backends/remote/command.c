/* hiredis has such a formatter, but it took a tenth of a short job's time. A command is "*" and
 * the number of its arguments, and then each one after "$" and its size. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

static void add_number(pl_buffer *out, unsigned long long number, unsigned base, size_t width)
{
    char digits[32];
    size_t size = 0;
    do {
        digits[sizeof digits - ++size] = "0123456789abcdef"[number % base];
        number /= base;
    } while (size < sizeof digits && (number > 0 || size < width));
    pl_buffer_add(out, digits + sizeof digits - size, size);
}

static void add_count(pl_buffer *out, char mark, size_t count)
{
    pl_buffer_add(out, &mark, 1);
    add_number(out, count, 10, 0);
    pl_buffer_add(out, "\r\n", 2);
}

/* `at` follows the percent sign. Returns what follows the conversion. */
static const char *add_value(pl_buffer *word, const char *at, va_list *arguments)
{
    char *rest = NULL;
    const size_t width = *at == '0' ? strtoul(at, &rest, 10) : 0;
    at = rest != NULL ? rest : at;
    const size_t longs = strspn(at, "l");
    at += longs;
    if (*at == 's' || *at == 'b') {
        const char *bytes = va_arg(*arguments, const char *);
        pl_buffer_add(word, bytes, *at == 's' ? strlen(bytes) : va_arg(*arguments, size_t));
    } else if (*at == 'd') {
        const long long number = longs == 0   ? va_arg(*arguments, int)
                                 : longs == 1 ? va_arg(*arguments, long)
                                              : va_arg(*arguments, long long);
        const unsigned long long bits = (unsigned long long)number;
        pl_buffer_add(word, "-", number < 0);
        add_number(word, number < 0 ? -bits : bits, 10, width);
    } else if (*at == 'u' || *at == 'x') {
        const unsigned long long number = longs == 0   ? va_arg(*arguments, unsigned)
                                          : longs == 1 ? va_arg(*arguments, unsigned long)
                                                       : va_arg(*arguments, unsigned long long);
        add_number(word, number, *at == 'u' ? 10 : 16, width);
    } else {
        word->failed = true;
        return at + strlen(at);
    }
    return at + 1;
}

void remote_command_add(pl_buffer *out, unsigned more, const char *format, va_list arguments)
{
    size_t count = more;
    for (const char *at = format; *at != '\0'; at++)
        count += *at != ' ' && (at == format || at[-1] == ' ');
    add_count(out, '*', count);

    va_list left;
    va_copy(left, arguments);
    pl_buffer word = {0};
    for (const char *at = format; *(at += strspn(at, " ")) != '\0'; word.size = 0) {
        while (*at != '\0' && *at != ' ') {
            const size_t plain = strcspn(at, " %");
            pl_buffer_add(&word, at, plain);
            at += plain;
            if (*at == '%')
                at = add_value(&word, at + 1, &left);
        }
        add_count(out, '$', word.size);
        pl_buffer_add(out, word.data, word.size);
        pl_buffer_add(out, "\r\n", 2);
    }
    out->failed = out->failed || word.failed;
    pl_buffer_free(&word);
    va_end(left);
}
