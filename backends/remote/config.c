#include "config.h"

#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT PLAIT_SETTING_TEXT
#define DURATION PLAIT_SETTING_DURATION
/* A worker reaches the server in its own way, whatever the caller's is. */
#define LOCAL PLAIT_SETTING_LOCAL

const plait_setting remote_settings[] = {
    {"url", TEXT, PLAIT_SETTING_URL, "",
     "The Redis or Valkey server: redis://HOST:PORT/DB, rediss:// for TLS, or unix:///PATH", NULL},
    {"user", TEXT, LOCAL, "", "The ACL user, unless the URL names one", NULL},
    {"password", TEXT, PLAIT_SETTING_SECRET, "", "The password, unless the URL has one", NULL},
    {"password_file", TEXT, LOCAL, "",
     "A file whose first line is the password, unless one is given otherwise", NULL},
    {"ca_file", TEXT, LOCAL, "",
     "PEM certificates to verify a rediss:// server with; if empty, the system's", NULL},
    {"cert_file", TEXT, LOCAL, "", "A PEM certificate, for a server that verifies its clients",
     NULL},
    {"key_file", TEXT, LOCAL, "", "The certificate's private key, unless cert_file holds it", NULL},
    {"prefix", TEXT, LOCAL, "plait",
     "What every key begins with; only callers and workers with the same prefix meet", NULL},
    {"timeout", DURATION, LOCAL, "10s", "How long the server may stay silent on a connection",
     "50ms..1h"},
    {"reconnect", DURATION, LOCAL, "1m",
     "How long a caller keeps trying a server that it has reached before", NULL},
    {"wait", DURATION, 0, "30s", "How long a job waits while there is no worker for it", NULL},
    {"lease", DURATION, 0, "10s", "How long a worker may miss its heartbeats before it is lost",
     "500ms..1h"},
    {"expiry", DURATION, 0, "1m",
     "How long the server keeps the keys of a silent caller, and an arg that is not in use",
     "1s..24h"},
    {"drain_timeout", DURATION, LOCAL, "never",
     "How long a worker may go on after SIGTERM, before it hands its chunk back", NULL},
    {"idle", DURATION, LOCAL, "never", "How long workers may have no work before they leave",
     "100ms.."},
    {"chunk_time", DURATION, 0, "20ms",
     "How long a chunk should run; longer chunks let one server feed more workers", "1ms..1h"},
    {"cache_dir", TEXT, LOCAL, "",
     "Where a host's workers keep large args; if empty, a private directory in TMPDIR", NULL},
    {"cache_size", PLAIT_SETTING_SIZE, LOCAL, "4GiB",
     "The most that cache_dir holds besides the latest arg", NULL},
    {"max_lease", DURATION, 0, "30s",
     "The longest lease of a lock, and so how long a server grants none after it starts",
     "50ms..24h"},
    {"new_server", PLAIT_SETTING_BOOLEAN, LOCAL, "false",
     "The server replaces no earlier one and is never restarted, so it may grant locks at once",
     NULL},
    {0},
};

int remote_config_text(const char *name, char *text, size_t size)
{
    plait_value value;
    const int code = remote_host->setting(name, &value);
    if (code != PLAIT_OK)
        return code;
    if (strlen(value.text) >= size)
        return remote_host->fail(PLAIT_ECONFIG, "%s (from %s) is longer than %zu bytes", name,
                                 value.origin, size - 1);
    memcpy(text, value.text, strlen(value.text) + 1);
    return PLAIT_OK;
}

static int read_url(remote_url *url)
{
    plait_value value;
    int code = remote_host->setting("remote.url", &value);
    if (code != PLAIT_OK)
        return code;
    if (value.text[0] == '\0')
        return remote_host->fail(PLAIT_ECONFIG,
                                 "remote.url is not set; name a Redis or Valkey server in "
                                 "PLAIT_REMOTE_URL, or run the program under `plait cluster`");
    const char *problem = remote_url_parse(url, value.text);
    if (problem != NULL)
        return remote_host->fail(PLAIT_ECONFIG, "remote.url (from %s) is not valid: %s",
                                 value.origin, problem);
    if (url->user[0] == '\0')
        code = remote_config_text("remote.user", url->user, sizeof url->user);
    if (code == PLAIT_OK && url->password[0] == '\0')
        code = remote_config_text("remote.password", url->password, sizeof url->password);
    return code;
}

static int read_server(remote_server *server)
{
    char prefix[65];
    const struct {
        const char *name;
        char *text;
        size_t size;
    } texts[] = {
        {"remote.password_file", server->password_file, sizeof server->password_file},
        {"remote.ca_file", server->ca_file, sizeof server->ca_file},
        {"remote.cert_file", server->cert_file, sizeof server->cert_file},
        {"remote.key_file", server->key_file, sizeof server->key_file},
        {"remote.prefix", prefix, sizeof prefix},
    };
    int code = read_url(&server->url);
    for (size_t i = 0; code == PLAIT_OK && i < sizeof texts / sizeof *texts; i++)
        code = remote_config_text(texts[i].name, texts[i].text, texts[i].size);
    if (code != PLAIT_OK)
        return code;
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    if (prefix[0] == '\0' || prefix[strspn(prefix, allowed)] != '\0')
        return remote_host->fail(
            PLAIT_ECONFIG, "remote.prefix \"%s\" must be letters, digits, -, _ and .", prefix);
    snprintf(server->root, sizeof server->root, "%s:%d:", prefix, REMOTE_VERSION);
    return PLAIT_OK;
}

static int read_times(remote_times *times)
{
    const struct {
        const char *name;
        double *seconds;
    } durations[] = {
        {"remote.timeout", &times->timeout},     {"remote.reconnect", &times->reconnect},
        {"remote.wait", &times->wait},           {"remote.lease", &times->lease},
        {"remote.expiry", &times->expiry},       {"remote.chunk_time", &times->chunk_time},
        {"remote.max_lease", &times->max_lease}, {"remote.drain_timeout", &times->drain},
        {"remote.idle", &times->idle},
    };
    plait_value value;
    for (size_t i = 0; i < sizeof durations / sizeof *durations; i++) {
        const int code = remote_host->setting(durations[i].name, &value);
        if (code != PLAIT_OK)
            return code;
        *durations[i].seconds = value.seconds;
    }
    const int code = remote_host->setting("remote.new_server", &value);
    times->quiet = code == PLAIT_OK && value.integer != 0 ? 0 : times->max_lease;
    return code;
}

int remote_config_read(remote_config *config)
{
    memset(config, 0, sizeof *config);
    const int code = read_server(&config->server);
    return code != PLAIT_OK ? code : read_times(&config->times);
}

const char *remote_config_password(const remote_server *server, char *password, size_t size)
{
    if (server->url.password[0] != '\0' || server->password_file[0] == '\0') {
        snprintf(password, size, "%s", server->url.password);
        return NULL;
    }
    /* Without O_NONBLOCK, a pipe that nobody writes to would hang us. */
    int fd = open(server->password_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    static const char mark[] = "\xef\xbb\xbf";
    struct stat info;
    const bool is_pipe = fd >= 0 && fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode);
    char start[sizeof mark - 1];
    if (fd >= 0 && pread(fd, start, sizeof start, 0) == sizeof start &&
        memcmp(start, mark, sizeof start) == 0)
        lseek(fd, sizeof start, SEEK_SET);
    const ssize_t length = fd < 0 ? -1 : read(fd, password, size);
    pl_close(&fd);
    if (length <= 0 && is_pipe)
        return "it is a pipe, but it is read for each connection; use a file, or remote.password";
    if (length < 0)
        return pl_strerror_into(errno, password, size);
    size_t end = 0;
    while (end < (size_t)length && password[end] != '\n' && password[end] != '\r')
        end++;
    if (end == size)
        return "its first line is longer than 1023 bytes";
    password[end] = '\0';
    if (strlen(password) != end)
        return "its first line holds a NUL, as UTF-16 does; save it as UTF-8";
    return end == 0 ? "its first line is empty" : NULL;
}

static const char *suspect(const remote_server *server, const char *password)
{
    const size_t size = strlen(password);
    if (size == 0)
        return server->url.user[0] == '\0'
                   ? ""
                   : ". There is a user but no password: in a URL, a password follows a colon, as "
                     "in redis://:PASSWORD@HOST";
    if (strchr(" \t\r\n", password[0]) != NULL || strchr(" \t\r\n", password[size - 1]) != NULL)
        return ". The password begins or ends with a space, a tab or a newline, which counts as "
               "part of it";
    if (strchr("\"'", password[0]) != NULL && password[size - 1] == password[0])
        return ". The password is in quotes, which count as part of it";
    if (password[0] == '#' || strcasestr(password, "password=") != NULL)
        return ". Give the password alone, with no comment or NAME= before it";
    return "";
}

const char *remote_config_login_advice(const remote_server *server)
{
    char password[sizeof server->url.password];
    const char *advice = remote_config_password(server, password, sizeof password) == NULL
                             ? suspect(server, password)
                             : "";
    explicit_bzero(password, sizeof password);
    return advice;
}
