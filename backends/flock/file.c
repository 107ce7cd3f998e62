#include "module.h"

#include "common/acl.h"
#include "common/errors.h"
#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

int file_fail(int number, const char *doing, const char *path)
{
    const char *why = number == ELOOP ? "a symbolic link is in the way" : pl_strerror(number);
    int code = PLAIT_ESYSTEM;
    if (number == ESTALE || number == EINTR || number == EAGAIN || number == EIO ||
        number == EEXIST)
        code = PLAIT_AGAIN;
    else if (number == ENOENT)
        code = PLAIT_ENOTFOUND;
    else if (number == ENOMEM)
        code = PLAIT_ENOMEM;
    return flock_host->fail(code, "cannot %s %s: %s", doing, path, why);
}

int file_open_fail(int number, const char *path)
{
    /* Another user may be between creating the file and sharing it. */
    struct stat status;
    if (number == EACCES && lstat(path, &status) == 0 && status.st_size == 0)
        return flock_host->fail(PLAIT_AGAIN,
                                "cannot open %s: its owner, uid %lu, does not share it", path,
                                (unsigned long)status.st_uid);
    return file_fail(number, "open", path);
}

int file_open(const char *path, int access)
{
    return pl_fd_lift(open(path, access | OPEN_FLAGS));
}

bool file_is_closed_to_us(int number)
{
    return number == EACCES || number == EPERM || number == EROFS;
}

/* systemd-tmpfiles spares files with the sticky bit. One with contents is more than a lock. */
void file_protect(int fd, const struct stat *status)
{
    if (S_ISREG(status->st_mode) && status->st_size == 0 && !(status->st_mode & S_ISVTX))
        (void)fchmod(fd, (status->st_mode & 07777) | S_ISVTX);
}

/* The umask must not lock out a user who shares the directory. */
static void share(int fd, const char *path)
{
    char parent[PLAIT_LOCK_NAME_MAX];
    snprintf(parent, sizeof parent, "%.*s/", (int)(strrchr(path, '/') - path), path);
    struct stat directory;
    if (stat(parent, &directory) != 0)
        return;
    mode_t mode = S_IRUSR | S_IWUSR;
    if (directory.st_mode & S_IWOTH)
        mode = 0666;
    else if (pl_acl_share(fd, parent, &directory) ||
             ((directory.st_mode & S_IWGRP) && fchown(fd, (uid_t)-1, directory.st_gid) == 0))
        mode = 0660;
    /* Nor may root lock a user out of the user's own directory. */
    if (geteuid() == 0 && directory.st_uid != 0)
        (void)!fchown(fd, directory.st_uid, (gid_t)-1);
    (void)fchmod(fd, mode | S_ISVTX);
}

int file_create(const char *path)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, S_IRUSR | S_IWUSR);
    if (fd >= 0)
        share(fd, path);
    return pl_fd_lift(fd);
}
