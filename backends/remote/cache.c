/* The directory in which a host keeps large args. */
#include "args.h"

#include "common/futex.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CLAIM_PAUSE 0.005
/* A file that is being fetched is written to far more often than this. */
enum { ABANDONED_SECONDS = 3600 };

int remote_cache_open(void)
{
    char path[PATH_MAX];
    if (remote_config_text("remote.cache_dir", path, sizeof path) != PLAIT_OK)
        return -1;
    /* The default's name is easy to guess, and anyone could have put a link there. */
    const int flags = path[0] == '\0' ? O_NOFOLLOW : 0;
    const char *temporary = secure_getenv("TMPDIR");
    if (path[0] == '\0')
        snprintf(path, sizeof path, "%s/plait-args-%lu",
                 temporary != NULL && temporary[0] == '/' ? temporary : "/tmp",
                 (unsigned long)geteuid());
    (void)mkdir(path, S_IRWXU);
    int fd = pl_fd_lift(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
    struct stat status;
    char reason[128];
    const char *problem = NULL;
    if (fd < 0 || fstat(fd, &status) != 0)
        problem = pl_strerror_into(errno, reason, sizeof reason);
    else if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        problem = "it is another user's, or others may write to it";
    if (problem == NULL)
        return fd;
    remote_host->log(PLAIT_LOG_WARNING, "cannot cache args in %s (remote.cache_dir): %s", path,
                     problem);
    pl_close(&fd);
    return -1;
}

static bool lock_patiently(int fd, double patience)
{
    off_t size = -1;
    double deadline = 0;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        struct stat status;
        if (errno != EWOULDBLOCK || fstat(fd, &status) != 0)
            return false;
        const double now = remote_host->now();
        if (status.st_size != size)
            deadline = now + patience;
        size = status.st_size;
        if (now >= deadline)
            return false;
        pl_sleep(CLAIM_PAUSE);
    }
    return true;
}

int remote_cache_claim(int directory, const char *part, double patience)
{
    for (;;) {
        const int fd = pl_fd_lift(
            openat(directory, part, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
        if (fd < 0)
            return -1;
        struct stat ours;
        struct stat named;
        const bool locked = lock_patiently(fd, patience) && fstat(fd, &ours) == 0;
        /* Whoever had it before has renamed or removed it, unless that worker was killed. */
        const bool moved = locked && (fstatat(directory, part, &named, AT_SYMLINK_NOFOLLOW) != 0
                                          ? errno == ENOENT
                                          : named.st_ino != ours.st_ino);
        if (locked && !moved && ftruncate(fd, 0) == 0)
            return fd;
        close(fd);
        if (!moved)
            return -1;
    }
}

typedef struct cached {
    char name[REMOTE_DIGEST_TEXT_MAX];
    struct timespec used;
    int64_t size;
} cached;

static int latest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const cached *)left)->used;
    const struct timespec *b = &((const cached *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return a->tv_nsec > b->tv_nsec ? -1 : a->tv_nsec < b->tv_nsec;
}

/* Lists the whole args, and removes abandoned parts. Any other file is not ours. */
static size_t list_files(DIR *listing, cached **files)
{
    size_t count = 0;
    size_t capacity = 0;
    const size_t length = REMOTE_DIGEST_TEXT_MAX - 1;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const char *name = entry->d_name;
        struct stat status;
        if (strspn(name, "0123456789abcdef") != length ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (strcmp(name + length, ".part") == 0 && time(NULL) - status.st_mtime > ABANDONED_SECONDS)
            unlinkat(dirfd(listing), name, 0);
        if (name[length] == '\0' && remote_grow(files, count, &capacity, sizeof **files)) {
            (*files)[count] = (cached){.used = status.st_mtim, .size = status.st_size};
            memcpy((*files)[count++].name, name, length);
        }
    }
    return count;
}

void remote_cache_trim(int directory, const char *latest)
{
    plait_value limit;
    if (remote_host->setting("remote.cache_size", &limit) != PLAIT_OK)
        return;
    int fd = pl_fd_lift(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing == NULL) {
        pl_close(&fd);
        return;
    }
    cached *files = NULL;
    const size_t count = list_files(listing, &files);
    closedir(listing);
    if (files == NULL)
        return;
    qsort(files, count, sizeof *files, latest_first);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(files[i].name, latest) != 0 && (total += files[i].size) > limit.integer)
            unlinkat(directory, files[i].name, 0);
    free(files);
}
