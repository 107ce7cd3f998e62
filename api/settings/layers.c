/* Where a process's own settings come from. A setuid program reads only the system's file. */
#include "settings/assignment.h"

#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_MAX (1U << 20)
#define FILE_NAME "plait/plait.conf"
#define PREFIX "PLAIT_"

/* Returns 0 or an errno value. */
static int read_whole(const char *path, pl_buffer *out)
{
    /* Opening a FIFO that nobody writes must not block; reading a pipe must. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return errno;
    int number = fcntl(fd, F_SETFL, 0) == 0 ? 0 : errno;
    const size_t step = 16384;
    for (ssize_t got = (ssize_t)step; number == 0 && got == (ssize_t)step;) {
        if (!pl_buffer_reserve(out, step))
            number = ENOMEM;
        else if ((got = pl_read_all(fd, out->data + out->size, step)) < 0)
            number = errno;
        else if ((out->size += (size_t)got) > FILE_MAX)
            number = EFBIG;
    }
    close(fd);
    return number;
}

/* Behind a directory that we may not search, as after sudo, nothing says that there is a file. */
static bool is_absent(const char *path, int number)
{
    struct stat info;
    return number == ENOENT || number == ENOTDIR || (number == EACCES && stat(path, &info) != 0);
}

/* A file that a variable names must exist. */
static const plait_error *read_file(pl_assignment **list, const char *path, bool named)
{
    pl_buffer bytes = {0};
    const int number = read_whole(path, &bytes);
    const plait_error *error = NULL;
    if (number == 0)
        error = pl_parse_ini(list, (pl_span){bytes.data, bytes.data + bytes.size}, path);
    else if (number == ENOMEM)
        error = pl_error_no_memory();
    else if (number == EMFILE || number == ENFILE)
        error = pl_error_plain(PLAIT_ESYSTEM, "no descriptor is left to read %s", path);
    else if (named || !is_absent(path, number))
        error = pl_config_error("cannot read the config file %s%s: %s", path,
                                named ? " (from PLAIT_CONFIG)" : "",
                                number == EFBIG ? "it is larger than 1 MiB" : pl_strerror(number));
    pl_buffer_free(&bytes);
    return error;
}

static const plait_error *read_user_file(pl_assignment **list)
{
    const char *base = secure_getenv("XDG_CONFIG_HOME");
    const char *below = "";
    if (base == NULL || *base != '/') {
        base = secure_getenv("HOME");
        below = "/.config";
    }
    if (base == NULL || *base != '/')
        return NULL;
    pl_buffer path = {0};
    pl_buffer_printf(&path, "%s%s/" FILE_NAME, base, below);
    const plait_error *error =
        path.failed ? pl_error_no_memory() : read_file(list, path.data, false);
    pl_buffer_free(&path);
    return error;
}

/* These variables tell a process its role. */
static bool is_reserved(const char *key)
{
    return strcmp(key, "CONFIG") == 0 || strcmp(key, "LOCK_TOKEN") == 0 ||
           strcmp(key, "LOCK_SLOT") == 0 || strcmp(key, "SERVE") == 0 ||
           strncmp(key, "SERVE_", strlen("SERVE_")) == 0;
}

/* All are kept, since the plugin that declares one may not be loaded yet. */
static const plait_error *read_environment(pl_assignment **list)
{
    const plait_error *error = NULL;
    for (char **at = environ; error == NULL && at != NULL && *at != NULL; at++) {
        char name[sizeof PREFIX + PL_KEY_MAX] = {0};
        if (strncmp(*at, PREFIX, strlen(PREFIX)) != 0 || strcspn(*at, "=") >= sizeof name)
            continue;
        memcpy(name, *at, strcspn(*at, "="));
        const char *key = name + strlen(PREFIX);
        const char *text = secure_getenv(name);
        if (text != NULL && *text != '\0' && !is_reserved(key))
            error = pl_assignment_add(list, pl_span_of(key), pl_span_of(text), name, 0);
    }
    return error;
}

const plait_error *pl_read_layers(pl_assignment **list)
{
    const char *named = secure_getenv("PLAIT_CONFIG");
    const plait_error *first = read_file(list, PL_SYSCONFDIR "/" FILE_NAME, false);
    pl_error_keep_first(&first, read_user_file(list));
    if (named != NULL && *named != '\0')
        pl_error_keep_first(&first, read_file(list, named, true));
    pl_error_keep_first(&first, read_environment(list));
    return first;
}
