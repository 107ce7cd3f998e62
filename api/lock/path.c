#include "lock/path.h"

#include "base/error.h"
#include "common/acl.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40U
#define ROOM PLAIT_LOCK_NAME_MAX

static int too_long(const char *path)
{
    return pl_fail(PLAIT_ELIMIT, "the lock path \"%.60s...\" is too long for a file's name", path);
}

/* Of the first `length` bytes of `path`, where none stand for the root. */
static int stat_prefix(char *path, size_t length, struct stat *status)
{
    const char saved = path[length];
    path[length] = '\0';
    const int result = stat(length == 0 ? "/" : path, status);
    path[length] = saved;
    return result;
}

/* We follow links by hand, so the kernel's rule for the likes of /tmp is ours to keep. */
static bool planted(char *path, size_t parent_length, const struct stat *link)
{
    struct stat parent;
    return link->st_uid != geteuid() && stat_prefix(path, parent_length, &parent) == 0 &&
           (parent.st_mode & S_ISVTX) && (parent.st_mode & S_IWOTH) &&
           link->st_uid != parent.st_uid;
}

typedef struct walk {
    const char *given;
    char *done; /* resolved so far; "" is the root */
    size_t length;
    char rest[ROOM];
    size_t at;
    unsigned links;
} walk;

static void step_up(walk *w)
{
    while (w->length > 0 && w->done[--w->length] != '/')
        continue;
    w->done[w->length] = '\0';
}

/* Puts the target of the link at `done` in front of the rest. */
static int follow(walk *w)
{
    char target[ROOM];
    const ssize_t got = readlink(w->done, target, sizeof target);
    if (got <= 0 || ++w->links > MOST_LINKS)
        return pl_fail_errno(got < 0 ? errno : ELOOP, "cannot follow the link %s", w->done);
    const size_t size = (size_t)got;
    const size_t left = strlen(w->rest + w->at) + 1;
    if (size + left > ROOM)
        return too_long(w->given);
    memmove(w->rest + size, w->rest + w->at, left);
    memcpy(w->rest, target, size);
    w->at = 0;
    do
        step_up(w);
    while (target[0] == '/' && w->length > 0);
    return PLAIT_OK;
}

static int step_down(walk *w, const char *part, size_t size)
{
    const size_t parent_length = w->length;
    if (parent_length + size + 2 > ROOM || size > 255)
        return too_long(w->given);
    w->done[parent_length] = '/';
    memcpy(w->done + parent_length + 1, part, size);
    w->length += size + 1;
    w->done[w->length] = '\0';

    struct stat status;
    if (lstat(w->done, &status) != 0) {
        /* These cannot hide a link that would work; the backend has the last word on them. */
        if (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ESTALE)
            return PLAIT_OK;
        return pl_fail_errno(errno, "cannot look at %s", w->done);
    }
    if (!S_ISLNK(status.st_mode))
        return PLAIT_OK;
    if (planted(w->done, parent_length, &status))
        return pl_fail(PLAIT_ESYSTEM,
                       "%s is another user's symbolic link in a directory that anyone can write "
                       "to; name the lock by its real path",
                       w->done);
    return follow(w);
}

int pl_lock_path_resolve(char resolved[PLAIT_LOCK_NAME_MAX], const char *path)
{
    walk w = {.given = path, .done = resolved};
    if (snprintf(w.rest, sizeof w.rest, "%s", path) >= (int)sizeof w.rest)
        return too_long(path);
    resolved[0] = '\0';
    if (path[0] != '/') {
        if (getcwd(resolved, ROOM) == NULL)
            return pl_fail_errno(errno, "cannot find the current directory for \"%s\"", path);
        w.length = resolved[1] != '\0' ? strlen(resolved) : 0;
    }
    while (w.rest[w.at += strspn(w.rest + w.at, "/")] != '\0') {
        const char *part = w.rest + w.at;
        const size_t size = strcspn(part, "/");
        w.at += size;
        if (size == 2 && part[0] == '.' && part[1] == '.') {
            step_up(&w);
        } else if (size != 1 || part[0] != '.') {
            const int code = step_down(&w, part, size);
            if (code != PLAIT_OK)
                return code;
        }
    }
    if (w.length == 0)
        memcpy(resolved, "/", 2);
    return PLAIT_OK;
}

/* Not under XDG_RUNTIME_DIR or TMPDIR: a cron job and a login shell must agree on it. */
int pl_lock_path_private(char resolved[PLAIT_LOCK_NAME_MAX])
{
    const int code = pl_lock_path_resolve(resolved, "/tmp");
    if (code != PLAIT_OK)
        return code;
    const size_t length = strlen(resolved);
    snprintf(resolved + length, ROOM - length, "/plait-%lu", (unsigned long)geteuid());
    struct stat status;
    if (lstat(resolved, &status) != 0) {
        const bool made = mkdir(resolved, S_IRWXU) == 0;
        if ((made ? chmod(resolved, S_IRWXU) != 0 : errno != EEXIST) ||
            lstat(resolved, &status) != 0)
            return pl_fail_errno(errno, "set lock.dir, since %s cannot be created", resolved);
    }
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IWGRP | S_IWOTH)))
        return pl_fail(PLAIT_ECONFIG,
                       "%s is not a directory that only this user can write to; remove it, or set "
                       "lock.dir",
                       resolved);
    return PLAIT_OK;
}

/* Below a directory that users share, ours is shared too, whatever the umask. A sticky one is
 * public rather than shared. */
static int make_directory(char *path, size_t parent_length)
{
    struct stat status;
    if (mkdir(path, 0777) != 0) {
        const int number = errno;
        if (stat(path, &status) != 0)
            return pl_fail_errno(number, "cannot create the directory %s for a lock", path);
        return S_ISDIR(status.st_mode)
                   ? PLAIT_OK
                   : pl_fail(PLAIT_ESYSTEM, "%s is in the way of a lock's directory", path);
    }
    if (stat_prefix(path, parent_length, &status) != 0 || (status.st_mode & S_ISVTX) ||
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return PLAIT_OK;
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0) {
        char parent[ROOM];
        snprintf(parent, sizeof parent, "%.*s/", (int)parent_length, path);
        pl_acl_share(fd, parent, &status);
        (void)!fchown(fd, (uid_t)-1, status.st_gid);
        (void)fchmod(fd, status.st_mode & 07777);
        close(fd);
    }
    return PLAIT_OK;
}

int pl_lock_path_make_parents(const char *path)
{
    char parent[ROOM];
    char own[64];
    snprintf(own, sizeof own, "/tmp/plait-%lu/", (unsigned long)geteuid());
    /* A cleaner of /tmp may have removed it. */
    int code = strncmp(path, own, strlen(own)) == 0 ? pl_lock_path_private(parent) : PLAIT_OK;

    snprintf(parent, sizeof parent, "%s", path);
    size_t above = 0;
    for (char *slash = parent; code == PLAIT_OK && (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        code = make_directory(parent, above);
        *slash = '/';
        above = (size_t)(slash - parent);
    }
    return code;
}
