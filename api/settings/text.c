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

static bool names_a_secret(pl_span name)
{
    static const char *const signs[] = {"pass", "pwd", "secret", "token", "auth"};
    for (size_t i = 0; i < COUNT(signs); i++) {
        const pl_span sign = pl_span_of(signs[i]);
        for (const char *at = name.at; (size_t)(name.end - at) >= pl_span_size(sign); at++)
            if (pl_span_is((pl_span){at, at + pl_span_size(sign)}, sign))
                return true;
    }
    return false;
}

/* The first value of a query that is secret, or NULL. */
static const char *secret_in_query(const char *url)
{
    for (const char *at = strchr(url, '?'); at != NULL; at = strchr(at, '&')) {
        const pl_span name = {at + 1, at + 1 + strcspn(at + 1, "=&")};
        if (*name.end == '=' && names_a_secret(name))
            return name.end + 1;
        at = name.end;
    }
    return NULL;
}

/* A password may hold any character unescaped, so this hides too much rather than too little. */
void pl_add_redacted_url(pl_buffer *out, const char *url)
{
    const char *query = secret_in_query(url);
    const char *host = strrchr(url, '@');
    if (host != NULL) {
        const char *user = url;
        while (pl_is_name_letter(*user) || *user == '+')
            user++;
        user = strncmp(user, "://", 3) == 0 ? user + 3 : url;
        const char *colon = memchr(user, ':', (size_t)(host - user));
        const char *secret = colon != NULL ? colon + 1 : user;
        if (query != NULL && query <= host) {
            query = query < secret ? query : secret;
        } else {
            pl_buffer_printf(out, "%.*s***", (int)(secret - url), url);
            url = host;
        }
    }
    if (query != NULL)
        pl_buffer_printf(out, "%.*s***", (int)(query - url), url);
    else
        pl_buffer_printf(out, "%s", url);
}
