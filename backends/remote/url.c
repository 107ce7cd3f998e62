#include "url.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool skip(const char **text, const char *prefix)
{
    if (strncasecmp(*text, prefix, strlen(prefix)) != 0)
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
    /* What is shown must name the same socket when it is pasted into a setting. */
    char escaped[3 * sizeof url->path];
    size_t size = 0;
    for (const char *at = url->path; *at != '\0'; at++) {
        const bool special = strchr(at[1] != '\0' ? "%?" : "%? \t\r\n", *at) != NULL;
        size += (size_t)snprintf(escaped + size, 4, special ? "%%%02X" : "%c", (unsigned char)*at);
    }
    snprintf(url->shown, sizeof url->shown, url->database == 0 ? "unix://%s" : "unix://%s?db=%u",
             escaped, url->database);
    return NULL;
}

/* Other clients take options here. Those that ask for what is done anyway are accepted. */
static const char *read_query(remote_url *url, const char *text)
{
    while (skip(&text, "?") || skip(&text, "&")) {
        if (skip(&text, "db=")) {
            if (!read_number(&text, 999999999, &url->database))
                return "the database, after db=, is not a number";
        } else if (skip(&text, "ssl_cert_reqs=")) {
            if (!url->tls)
                return "the option ssl_cert_reqs needs TLS; begin with rediss://";
            if (!skip(&text, "required") && !skip(&text, "CERT_REQUIRED"))
                return "the server's certificate is always verified; remove the option "
                       "ssl_cert_reqs, and name its authority in remote.ca_file";
        } else if (skip(&text, "ssl=true") || skip(&text, "tls=true")) {
            url->tls = true;
        } else if (*text != '\0') {
            return "its query has an option that Plait does not know; remove it. Certificates and "
                   "timeouts are settings, such as remote.ca_file and remote.timeout";
        }
    }
    if (*text == ',' || *text == ';')
        return "a list follows the host; name one server, and remove the other hosts or options";
    return *text != '\0' ? "only :PORT, /DATABASE and a query may follow the host; remove any "
                           "space or other text"
                         : NULL;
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
    if (skip(&text, "/") && *text != '\0' && *text != '?' &&
        !read_number(&text, 999999999, &url->database))
        return "the database, after the /, is not a number";
    const char *problem = read_query(url, text);
    if (problem != NULL)
        return problem;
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

/* Such a password may hold an @, and its end would then be looked up and shown as the host. */
static bool has_password_option(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, "?&,; ")) != NULL;) {
        at++;
        if (skip(&at, "password=") || skip(&at, "pass=") || skip(&at, "pwd=") ||
            skip(&at, "auth=") || skip(&at, "-a "))
            return true;
    }
    return false;
}

static const char *explain_start(const char *text)
{
    if (*text == '"' || *text == '\'')
        return "it begins with a quote; remove the quotes around it";
    if (skip(&text, "redis-cli") || skip(&text, "valkey-cli"))
        return "it is a command; give only the URL, which must begin with rediss:// in place of "
               "--tls";
    if (skip(&text, "sentinel") || skip(&text, "redis+sentinel") || skip(&text, "redis-sentinel"))
        return "Sentinel is not supported; name the server itself, and begin with redis:// or "
               "rediss://";
    return "it does not begin with redis://, rediss:// or unix://; write "
           "redis://:PASSWORD@HOST:PORT, or the same with rediss:// for TLS";
}

static const char *parse(remote_url *url, const char *text)
{
    const bool only_path = strncasecmp(text, "unix:///", 8) == 0;
    if (has_password_option(only_path ? text + strcspn(text, "?") : text))
        return "no password may follow the host as an option; write redis://:PASSWORD@HOST:PORT, "
               "or the same with rediss:// for TLS";
    const bool socket = skip(&text, "unix://");
    url->tls = !socket && (skip(&text, "rediss://") || skip(&text, "valkeys://"));
    if (!socket && !url->tls && !skip(&text, "redis://") && !skip(&text, "valkey://"))
        return explain_start(text);
    const char *at = end_of_credentials(text, socket);
    if (at != NULL) {
        const char *problem = read_credentials(url, text, at);
        if (problem != NULL)
            return problem;
        text = at + 1;
    }
    return socket ? read_socket(url, text) : read_address(url, text);
}

/* A value from a secret store or a file often ends in a newline. */
const char *remote_url_parse(remote_url *url, const char *text)
{
    static const char blanks[] = " \t\r\n";
    memset(url, 0, sizeof *url);
    text += strspn(text, blanks);
    size_t size = strlen(text);
    while (size > 0 && strchr(blanks, text[size - 1]) != NULL)
        size--;
    char trimmed[3 * sizeof *url] = ""; /* every byte may be escaped */
    if (size >= sizeof trimmed)
        return "it is longer than its parts may be: 255 bytes for a name, and 1023 for the "
               "password";
    memcpy(trimmed, text, size);
    trimmed[size] = '\0';
    const char *problem = parse(url, trimmed);
    explicit_bzero(trimmed, size);
    return problem;
}
