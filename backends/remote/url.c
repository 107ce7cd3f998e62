#include "url.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool skip(const char **text, const char *prefix)
{
    if (strncmp(*text, prefix, strlen(prefix)) != 0)
        return false;
    *text += strlen(prefix);
    return true;
}

static int hex_value(char digit)
{
    static const char digits[] = DIGITS "abcdef" DIGITS "ABCDEF";
    const char *at = digit == '\0' ? NULL : strchr(digits, digit);
    return at == NULL ? -1 : (int)(at - digits) % 16;
}

/* Copies [from, end) and undoes percent escapes. */
static const char *decode(char *out, size_t size, const char *from, const char *end,
                          const char *too_long)
{
    size_t length = 0;
    for (; from < end; from++) {
        int byte = (unsigned char)*from;
        if (byte == '%') {
            if (end - from < 3 || hex_value(from[1]) < 0 || hex_value(from[2]) < 0)
                return "a % is not followed by two hexadecimal digits; write a plain % as %25";
            byte = hex_value(from[1]) * 16 + hex_value(from[2]);
            from += 2;
        }
        if (byte == 0)
            return "it holds %00";
        if (length + 1 == size)
            return too_long;
        out[length++] = (char)byte;
    }
    out[length] = '\0';
    return NULL;
}

static bool read_number(const char **text, unsigned most, unsigned *number)
{
    const size_t length = strspn(*text, DIGITS);
    if (length == 0 || length > 9)
        return false;
    *number = 0;
    for (size_t i = 0; i < length; i++)
        *number = *number * 10 + (unsigned)(*(*text)++ - '0');
    return *number <= most;
}

static const char *read_credentials(remote_url *url, const char *from, const char *end)
{
    const char *colon = memchr(from, ':', (size_t)(end - from));
    const char *problem = decode(url->user, sizeof url->user, from, colon != NULL ? colon : end,
                                 "the user name is longer than 255 bytes");
    if (problem != NULL || colon == NULL)
        return problem;
    return decode(url->password, sizeof url->password, colon + 1, end,
                  "the password is longer than 1023 bytes");
}

static const char *read_socket(remote_url *url, const char *text)
{
    if (*text != '/')
        return "the socket's path must be absolute, as in unix:///run/redis.sock";
    const char *end = text + strcspn(text, "?");
    const char *problem = decode(url->path, sizeof url->path, text, end,
                                 "the socket's path is longer than 107 bytes");
    if (problem != NULL)
        return problem;
    if (*end != '\0' &&
        !(skip(&end, "?db=") && read_number(&end, 999999999, &url->database) && *end == '\0'))
        return "only ?db=NUMBER may follow the socket's path";
    snprintf(url->shown, sizeof url->shown, url->database == 0 ? "unix://%s" : "unix://%s?db=%u",
             url->path, url->database);
    return NULL;
}

static const char *read_address(remote_url *url, const char *text)
{
    const bool bracketed = skip(&text, "[");
    const size_t length = strspn(text, bracketed ? DIGITS "abcdefABCDEF:." : DIGITS LETTERS "-._");
    if (length == 0)
        return "it names no host";
    if (length >= sizeof url->host)
        return "the host's name is longer than 255 bytes";
    memcpy(url->host, text, length);
    text += length;
    if (bracketed && !skip(&text, "]"))
        return "the IPv6 address is not closed by ]";
    url->port = 6379;
    if (skip(&text, ":") && (!read_number(&text, 65535, &url->port) || url->port == 0))
        return "the port is not a number from 1 to 65535";
    if (skip(&text, "/") && *text != '\0' && !read_number(&text, 999999999, &url->database))
        return "the database, after the /, is not a number";
    if (*text != '\0')
        return "only :PORT and /DATABASE may follow the host";
    snprintf(url->shown, sizeof url->shown,
             url->database == 0 ? "%s://%s%s%s:%u" : "%s://%s%s%s:%u/%u",
             url->tls ? "rediss" : "redis", bracketed ? "[" : "", url->host, bracketed ? "]" : "",
             url->port, url->database);
    return NULL;
}

/* The last candidate, so that no part of a password with a bare @ is taken for the address. */
static const char *end_of_credentials(const char *text, bool socket)
{
    if (socket && *text == '/')
        return NULL;
    const char *found = NULL;
    for (const char *at = strchr(text, '@'); at != NULL; at = strchr(at + 1, '@'))
        if (!socket || at[1] == '/')
            found = at;
    return found;
}

const char *remote_url_parse(remote_url *url, const char *text)
{
    memset(url, 0, sizeof *url);
    const bool socket = skip(&text, "unix://");
    url->tls = !socket && skip(&text, "rediss://");
    if (!socket && !url->tls && !skip(&text, "redis://"))
        return "it does not begin with redis://, rediss:// or unix://";
    const char *at = end_of_credentials(text, socket);
    if (at != NULL) {
        const char *problem = read_credentials(url, text, at);
        if (problem != NULL)
            return problem;
        text = at + 1;
    }
    return socket ? read_socket(url, text) : read_address(url, text);
}
