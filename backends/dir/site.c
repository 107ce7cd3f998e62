/* File-system calls beside a lock, and their errors. No descriptor outlives a call of the host's:
 * NFS would keep a deleted file in the lock's directory for as long as it is open. */
#include "module.h"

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

/* Keeps off 0, 1 and 2, which the program may have closed and may still write to. */
static int open_at(int directory, const char *path, int flags)
{
    const int fd = openat(directory, path, flags, 0644);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(fd);
    errno = error;
    return lifted;
}

bool dir_site_open(dir_site *site, dir_lock *lock)
{
    site->lock = lock;
    site->code = PLAIT_OK;
    site->fd = open_at(AT_FDCWD, lock->parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (site->fd >= 0 && fstat(site->fd, &site->info) == 0)
        return true;
    if (errno == ENOENT)
        dir_site_refuse(site, PLAIT_ENOTFOUND, "the directory %s does not exist", lock->parent);
    else
        dir_site_fail(site, errno, "open", "");
    return false;
}

int dir_site_close(dir_site *site, int otherwise)
{
    if (site->fd >= 0)
        close(site->fd);
    return site->code != PLAIT_OK ? dir_host->fail(site->code, "%s", site->message) : otherwise;
}

dir_outcome dir_site_refuse(dir_site *site, int code, const char *format, ...)
{
    if (site->code == PLAIT_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(site->message, sizeof site->message, format, arguments);
        va_end(arguments);
        site->code = code;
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

dir_outcome dir_site_fail(dir_site *site, int error, const char *verb, const char *path)
{
    char text[128];
    return dir_site_refuse(site, code_of(error), "cannot %s %s%s: %s%s", verb, site->lock->parent,
                           path, strerror_r(error, text, sizeof text), advice_for(error));
}

dir_outcome dir_site_miss(dir_site *site, int error, const char *verb, const char *path)
{
    if (error == 0)
        return DIR_DONE;
    return error == ENOENT ? DIR_RACED : dir_site_fail(site, error, verb, path);
}

int dir_site_list(const dir_site *site, const char *path,
                  void (*each)(const char *name, void *context), void *context)
{
    const int fd = open_at(site->fd, path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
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

int dir_site_read(const dir_site *site, const char *path, dir_record *record)
{
    record->size = 0;
    record->text[0] = '\0';
    const int fd = open_at(site->fd, path, O_RDONLY | OPEN_FLAGS);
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

int dir_site_write(const dir_site *site, const char *path, const dir_record *record, bool create)
{
    const int fd = open_at(site->fd, path, O_WRONLY | OPEN_FLAGS | (create ? O_CREAT | O_EXCL : 0));
    if (fd < 0)
        return errno;
    /* A file system without modes refuses this, and has no need of it. */
    if (create)
        (void)fchmod(fd, 0644);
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
static int share(const dir_site *site, const char *path, mode_t mode)
{
    struct stat info;
    const int fd = open_at(site->fd, path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    if (fd < 0)
        return errno;
    int error = fstat(fd, &info) == 0 ? 0 : errno;
    if (error == 0) {
        const uid_t owner = info.st_uid == 0 ? site->info.st_uid : info.st_uid;
        if ((owner != info.st_uid || info.st_gid != site->info.st_gid) &&
            fchown(fd, owner, site->info.st_gid) != 0 && info.st_gid != site->info.st_gid)
            mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3; /* not the parent's group */
        if ((info.st_mode & 07777) != mode && fchmod(fd, mode) != 0 && errno != EPERM &&
            errno != EOPNOTSUPP)
            error = errno;
    }
    close(fd);
    return error;
}

int dir_site_mkdir(const dir_site *site, const char *path)
{
    const mode_t mode = (site->info.st_mode & (S_ISGID | S_IRWXG | S_IRWXO)) | S_IRWXU;
    return mkdirat(site->fd, path, mode) == 0 ? share(site, path, mode) : errno;
}

int dir_site_rename(const dir_site *site, const char *from, const char *to)
{
    return renameat(site->fd, from, site->fd, to) == 0 ? 0 : errno;
}

int dir_site_unlink(const dir_site *site, const char *path)
{
    return unlinkat(site->fd, path, 0) == 0 ? 0 : errno;
}

int dir_site_rmdir(const dir_site *site, const char *path)
{
    if (unlinkat(site->fd, path, AT_REMOVEDIR) == 0)
        return 0;
    return errno == EEXIST ? ENOTEMPTY : errno;
}

int dir_site_stat(const dir_site *site, const char *path, struct stat *info)
{
    return fstatat(site->fd, path, info, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
}
