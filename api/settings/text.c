#include "settings/text.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const wide_blanks[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b",
                                          "\xef\xbb\xbf"};

pl_span pl_span_of(const char *text)
{
    return (pl_span){text, text + strlen(text)};
}

static bool take(pl_span *span, const char *prefix)
{
    const size_t size = strlen(prefix);
    if (pl_span_size(*span) < size || memcmp(span->at, prefix, size) != 0)
        return false;
    span->at += size;
    return true;
}

static bool take_blank(pl_span *span)
{
    if (span->at == span->end)
        return false;
    const unsigned char first = (unsigned char)*span->at;
    if (first == ' ' || (first >= '\t' && first <= '\r')) {
        span->at++;
        return true;
    }
    for (size_t i = 0; first >= 0x80 && i < COUNT(wide_blanks); i++)
        if (take(span, wide_blanks[i]))
            return true;
    return false;
}

pl_span pl_span_skip_blanks(pl_span span)
{
    while (take_blank(&span))
        continue;
    return span;
}

pl_span pl_span_trim(pl_span span)
{
    span = pl_span_skip_blanks(span);
    pl_span kept = {span.at, span.at};
    while (span.at < span.end)
        if (!take_blank(&span))
            kept.end = ++span.at;
    return kept;
}

bool pl_span_is(pl_span span, pl_span word)
{
    if (pl_span_size(span) != pl_span_size(word))
        return false;
    for (; span.at < span.end; span.at++, word.at++)
        if (pl_lower(*span.at) != pl_lower(*word.at))
            return false;
    return true;
}

bool pl_span_next(pl_span *list, char separator, pl_span *part)
{
    if (list->at == list->end)
        return false;
    const char *found = memchr(list->at, separator, pl_span_size(*list));
    *part = (pl_span){list->at, found != NULL ? found : list->end};
    list->at = found != NULL ? found + 1 : list->end;
    return true;
}

char pl_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool pl_is_name_letter(char letter)
{
    letter = pl_lower(letter);
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           letter == '-';
}

pl_quoting pl_unquote(pl_span *text, pl_buffer *out)
{
    /* Word processors curl quotes. */
    static const char *const pairs[][2] = {{"\"", "\""},
                                           {"'", "'"},
                                           {"\xe2\x80\x9c", "\xe2\x80\x9d"},
                                           {"\xe2\x80\x98", "\xe2\x80\x99"}};
    size_t kind = 0;
    while (kind < COUNT(pairs) && !take(text, pairs[kind][0]))
        kind++;
    if (kind == COUNT(pairs))
        return PL_UNQUOTED;
    while (text->at < text->end) {
        if (take(text, pairs[kind][1]))
            return PL_QUOTED;
        if (kind == 0 && (take(text, "\\\"") || take(text, "\\\\")))
            text->at--;
        pl_buffer_add(out, text->at++, 1);
    }
    return PL_UNCLOSED;
}

#define DIGITS "0123456789"

/* Past the letters of a name, and any of `others`. */
static const char *skip_name(const char *at, const char *others)
{
    while (*at != '\0' && (pl_is_name_letter(*at) || strchr(others, *at) != NULL))
        at++;
    return at;
}

/* Past /PATH, or HOST[:PORT][/NUMBER]. */
static const char *skip_address(const char *at)
{
    if (*at == '/')
        return skip_name(at, "/.+~%");
    at = *at == '[' ? at + strspn(at, "[:.]abcdefABCDEF" DIGITS) : skip_name(at, ".");
    const size_t port = *at == ':' ? strspn(at + 1, DIGITS) : 0;
    if (port > 0 && port <= 5)
        at += 1 + port;
    return *at == '/' ? at + 1 + strspn(at + 1, DIGITS) : at;
}

/* Otherwise the @ may lie inside the value of an option, and what follows is a password's end. */
static bool are_credentials(const char *from, const char *sign)
{
    const char *odd = from + strcspn(from, "=?,; \t\r\n");
    return odd + strspn(odd, "=") >= sign;
}

static void add_redacted_query(pl_buffer *out, const char *query)
{
    const char *rest = query;
    if (strncmp(rest, "?db=", 4) == 0) {
        const char *end = rest + 4 + strspn(rest + 4, DIGITS);
        rest = *end == '\0' || *end == '&' ? end : rest;
    }
    if (*rest == '\0') {
        pl_buffer_printf(out, "%s", query);
        return;
    }
    const char *end = skip_name(rest + 1, "");
    const bool named = end[0] == '=' && end[1] != '=' && end[1] != '\0';
    pl_buffer_printf(out, "%.*s***", (int)((named ? end : rest) + 1 - query), query);
}

/* A password may be anywhere in text of an unknown form, so only what is recognised is shown. */
void pl_add_redacted_url(pl_buffer *out, const char *url)
{
    const char *start = skip_name(url, "+");
    start = strncmp(start, "://", 3) == 0 ? start + 3 : url;
    const char *sign = strrchr(start, '@');
    const char *address = sign != NULL ? sign + 1 : start;
    const char *end = skip_address(address);
    pl_buffer_printf(out, "%.*s", (int)(start - url), url);
    if (*url == '\0')
        return;
    if (address == url || (*end != '\0' && *end != '?') ||
        (sign != NULL && !are_credentials(start, sign))) {
        pl_buffer_printf(out, "***");
        return;
    }
    if (sign != NULL) {
        const char *colon = skip_name(start, ".");
        const bool has_user = *colon == ':' && colon + 1 < sign;
        pl_buffer_printf(out, "%.*s***@", has_user ? (int)(colon + 1 - start) : 0, start);
    }
    pl_buffer_printf(out, "%.*s", (int)(end - address), address);
    add_redacted_query(out, end);
}
