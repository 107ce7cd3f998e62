/* File-system calls beside a lock, and their errors. No descriptor stays open between calls:
 * NFS would keep a deleted file in the lock's directory for as long as it is open. */
#include "module.h"

#include "common/acl.h"
#include "common/errors.h"
#include "common/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

dir_path dir_path_join(const char *directory, const char *name)
{
    dir_path path;
    snprintf(path.text, sizeof path.text, "%s%s%s", directory, *name != '\0' ? "/" : "", name);
    return path;
}

static int open_at(int directory, const char *path, int flags)
{
    return pl_fd_lift(openat(directory, path, flags, 0644));
}

bool dir_parent_open(dir_parent *parent, dir_lock *lock)
{
    parent->lock = lock;
    parent->code = PLAIT_OK;
    parent->fd = open_at(AT_FDCWD, lock->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent->fd >= 0 && fstat(parent->fd, &parent->info) == 0)
        return true;
    if (errno == ENOENT)
        dir_parent_refuse(parent, PLAIT_ENOTFOUND, "the directory %s does not exist",
                          lock->directory);
    else
        dir_parent_fail(parent, errno, "open", "");
    return false;
}

int dir_parent_close(dir_parent *parent, int otherwise)
{
    if (parent->fd >= 0)
        close(parent->fd);
    return parent->code != PLAIT_OK ? dir_host->fail(parent->code, "%s", parent->message)
                                    : otherwise;
}

dir_outcome dir_parent_refuse(dir_parent *parent, int code, const char *format, ...)
{
    if (parent->code == PLAIT_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(parent->message, sizeof parent->message, format, arguments);
        va_end(arguments);
        parent->code = code;
    }
    return DIR_FAILED;
}

static int code_of(int error)
{
    switch (error) {
    case ESTALE:
    case EIO:
    case EINTR:
    case EAGAIN:
    case EBUSY:
    case ETIMEDOUT:
        return PLAIT_AGAIN;
    case ENOMEM:
        return PLAIT_ENOMEM;
    case ENOSYS:
    case EOPNOTSUPP:
        return PLAIT_EUNSUPPORTED;
    default:
        return PLAIT_ESYSTEM;
    }
}

static const char *advice_for(int error)
{
    switch (error) {
    case EACCES:
    case EROFS:
        return "; keep the lock in a directory that all its users can write to";
    case EPERM:
    case ENOSYS:
    case EOPNOTSUPP:
        return "; the lock needs a directory where its users can rename files and make hard links";
    case ENOSPC:
    case EDQUOT:
        return "; make room there, or keep the lock elsewhere";
    case ENOTDIR:
    case ELOOP:
        return "; move the file that is in the way, or choose another name";
    default:
        return "";
    }
}

dir_outcome dir_parent_fail(dir_parent *parent, int error, const char *verb, const char *path)
{
    return dir_parent_refuse(parent, code_of(error), "cannot %s %s%s: %s%s", verb,
                             parent->lock->directory, path, pl_strerror(error), advice_for(error));
}

dir_outcome dir_parent_outcome(dir_parent *parent, int error, const char *verb, const char *path)
{
    if (error == 0)
        return DIR_DONE;
    return error == ENOENT ? DIR_RACED : dir_parent_fail(parent, error, verb, path);
}

int dir_parent_list(const dir_parent *parent, const char *path,
                    void (*each)(const char *name, void *context), void *context)
{
    const int fd = open_at(parent->fd, path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    DIR *directory = fdopendir(fd);
    if (directory == NULL) {
        const int error = errno;
        close(fd);
        return error;
    }
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (entry == NULL)
            break;
        /* NFS renames a deleted file that is still open, and removes it later. */
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            strncmp(entry->d_name, ".nfs", 4) != 0)
            each(entry->d_name, context);
    }
    const int error = errno;
    closedir(directory);
    return error;
}

int dir_parent_read(const dir_parent *parent, const char *path, dir_record *record)
{
    record->size = 0;
    record->text[0] = '\0';
    const int fd = open_at(parent->fd, path, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    ssize_t got = 1;
    while (got > 0 && record->size < DIR_RECORD_MAX) {
        got = read(fd, record->text + record->size, DIR_RECORD_MAX - record->size);
        record->size += got > 0 ? (size_t)got : 0;
    }
    const int error = got < 0 ? errno : 0;
    record->text[record->size] = '\0';
    close(fd);
    return error;
}

int dir_parent_write(const dir_parent *parent, const char *path, const dir_record *record,
                     bool create)
{
    const int fd =
        open_at(parent->fd, path, O_WRONLY | OPEN_FLAGS | (create ? O_CREAT | O_EXCL : 0));
    if (fd < 0)
        return errno;
    /* A file system without modes refuses this, and has no need of it. systemd-tmpfiles spares
     * files with the sticky bit. */
    if (create)
        (void)fchmod(fd, S_ISVTX | 0644);
    int error = 0;
    for (size_t done = 0; done < record->size && error == 0;) {
        const ssize_t wrote = write(fd, record->text + done, record->size - done);
        if (wrote > 0)
            done += (size_t)wrote;
        else
            error = wrote < 0 ? errno : ENOSPC;
    }
    /* NFS reports a full disk only now. */
    if (close(fd) != 0 && error == 0)
        error = errno;
    return error;
}

/* As far as we may: only root can give a directory away, and only a member to a group. */
static int share(const dir_parent *parent, const char *path, mode_t mode)
{
    struct stat info;
    const int fd = open_at(parent->fd, path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    int error = fstat(fd, &info) == 0 ? 0 : errno;
    if (error == 0) {
        const uid_t owner = info.st_uid == 0 ? parent->info.st_uid : info.st_uid;
        const bool listed =
            (mode & S_IWGRP) && pl_acl_share(fd, parent->lock->directory, &parent->info);
        if ((owner != info.st_uid || info.st_gid != parent->info.st_gid) &&
            fchown(fd, owner, parent->info.st_gid) != 0 && info.st_gid != parent->info.st_gid &&
            !listed)
            mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3; /* not the parent's group */
        if ((info.st_mode & 07777) != mode && fchmod(fd, mode) != 0 && errno != EPERM &&
            errno != EOPNOTSUPP)
            error = errno;
    }
    close(fd);
    return error;
}

int dir_parent_mkdir(const dir_parent *parent, const char *path)
{
    const mode_t mode = (parent->info.st_mode & (S_ISGID | S_IRWXG | S_IRWXO)) | S_IRWXU;
    return mkdirat(parent->fd, path, mode) == 0 ? share(parent, path, mode) : errno;
}

int dir_parent_rename(const dir_parent *parent, const char *from, const char *to)
{
    return renameat(parent->fd, from, parent->fd, to) == 0 ? 0 : errno;
}

int dir_parent_unlink(const dir_parent *parent, const char *path)
{
    return unlinkat(parent->fd, path, 0) == 0 ? 0 : errno;
}

int dir_parent_rmdir(const dir_parent *parent, const char *path)
{
    if (unlinkat(parent->fd, path, AT_REMOVEDIR) == 0)
        return 0;
    return errno == EEXIST ? ENOTEMPTY : errno;
}

int dir_parent_stat(const dir_parent *parent, const char *path, struct stat *info)
{
    return fstatat(parent->fd, path, info, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
}
