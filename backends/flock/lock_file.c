/* flock has no timeout, and nothing but a signal interrupts it. So a helper thread blocks in it,
 * on the waiter's own open file, and a waiter that gives up leaves the helper behind. The next
 * waiter for that path adopts both; if none comes, the helper lets go as soon as it has the lock.
 *
 * Opening a file costs more than locking it, so a few stay open and idle after a release too. */
#include "module.h"

#include "common/clock.h"
#include "common/errors.h"
#include "common/fork_bar.h"
#include "common/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define MOST_IDLE 16U

struct lock_file {
    int fd;
    struct stat status;
    mount_kind mount;
    record_file record;
    /* Under `mutex`. */
    lock_file *next;
    lock_file **link;
    bool wanted;
    bool reusable;
    bool helped; /* a helper is in flock, or about to be */
    int mode;    /* what the helper asks for: LOCK_EX or LOCK_SH */
    int failure; /* the helper's errno */
    pthread_cond_t helper_done;
    char path[];
};

/* A forked child shares descriptions, and would keep a dead parent's locks alive. It closes all
 * that are listed here; `opening` keeps forks from coming between an open and the list. */
static pl_fork_bar opening;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static lock_file *open_files;
static size_t unwanted;
static atomic_size_t left_behind; /* those of them with a helper */
static bool watching;

static void before_fork(void)
{
    pl_fork_bar_close(&opening);
    pthread_mutex_lock(&mutex);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&mutex);
    pl_fork_bar_open(&opening);
}

static void in_child(void)
{
    while (open_files != NULL) {
        lock_file *file = open_files;
        open_files = file->next;
        close(file->fd);
        record_close(&file->record);
        free(file);
    }
    unwanted = 0;
    left_behind = 0;
    watching = true;
    after_fork();
}

/* A child that is forked in the middle of this runs it again. */
static void watch_forks(void)
{
    watching = watching || pthread_atfork(before_fork, after_fork, in_child) == 0;
}

bool lock_files_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return watching;
}

static int mode_for(bool shared)
{
    return shared ? LOCK_SH : LOCK_EX;
}

/* Under `mutex`. It has a helper of that mode, or for 0 none. */
static lock_file *find_idle(const char *path, int helper)
{
    lock_file *file = unwanted != 0 ? open_files : NULL;
    while (file != NULL &&
           (file->wanted || !file->reusable || (file->helped ? file->mode : 0) != helper ||
            strcmp(file->path, path) != 0))
        file = file->next;
    return file;
}

lock_file *lock_file_adopt(const char *path, bool shared)
{
    pthread_mutex_lock(&mutex);
    /* A helper comes first: left alone, it would take the lock from under our try. */
    lock_file *file = find_idle(path, mode_for(shared));
    if (file == NULL)
        file = find_idle(path, 0);
    if (file != NULL) {
        file->wanted = true;
        unwanted--;
        left_behind -= file->helped;
    }
    pthread_mutex_unlock(&mutex);
    return file;
}

/* Only to read: a file that is open for writing cannot be run, and its watchers see a change. */
static int open_or_create(const char *path, bool create)
{
    int fd = file_open(path, O_RDONLY);
    if (fd < 0 && errno == ENOENT && create && (fd = file_create(path)) < 0 && errno == EEXIST)
        fd = file_open(path, O_RDONLY);
    return fd;
}

/* If this fails, the kernel says later whether it matters. */
static void reopen_to_write(lock_file *file)
{
    pl_fork_bar_enter(&opening);
    const int fd = file_open(file->path, O_RDWR);
    if (fd >= 0) {
        close(file->fd);
        file->fd = fd;
        (void)fstat(fd, &file->status);
    }
    pl_fork_bar_leave(&opening);
}

static int examine(lock_file *file)
{
    if (fstat(file->fd, &file->status) != 0)
        return file_fail(errno, "look at", file->path);
    if (S_ISFIFO(file->status.st_mode))
        return flock_host->fail(PLAIT_ESYSTEM, "cannot lock %s: a special file is in the way",
                                file->path);
    file->record.none = S_ISCHR(file->status.st_mode) || S_ISBLK(file->status.st_mode);
    file->mount = mount_examine(file->fd, file->path, file->status.st_dev);
    if (file->mount != MOUNT_PLAIN)
        reopen_to_write(file);
    return PLAIT_OK;
}

static void enlist(lock_file *file)
{
    pl_cond_init(&file->helper_done);
    pthread_mutex_lock(&mutex);
    file->wanted = true;
    file->next = open_files;
    if (open_files != NULL)
        open_files->link = &file->next;
    file->link = &open_files;
    open_files = file;
    pthread_mutex_unlock(&mutex);
}

int lock_file_open(lock_file **made, const char *path, bool create)
{
    *made = NULL;
    const size_t size = strlen(path) + 1;
    lock_file *file = calloc(1, sizeof *file + size);
    if (file == NULL)
        return file_fail(ENOMEM, "lock", path);
    memcpy(file->path, path, size);

    pl_fork_bar_enter(&opening);
    file->fd = open_or_create(path, create);
    const int number = errno;
    if (file->fd >= 0)
        enlist(file);
    pl_fork_bar_leave(&opening);
    if (file->fd < 0) {
        free(file);
        return number == ENOENT && !create ? PLAIT_OK : file_open_fail(number, path);
    }

    const int code = examine(file);
    if (code == PLAIT_OK && create)
        file_protect(file->fd, &file->status);
    if (code == PLAIT_OK)
        *made = file;
    else
        lock_file_close(file, false);
    return code;
}

/* Under `mutex`, which it unlocks. A child that is being spawned may still have the description,
 * so closing would not be enough. */
static void destroy(lock_file *file)
{
    flock(file->fd, LOCK_UN);
    close(file->fd);
    record_close(&file->record);
    *file->link = file->next;
    if (file->next != NULL)
        file->next->link = file->link;
    pthread_mutex_unlock(&mutex);
    pthread_cond_destroy(&file->helper_done);
    free(file);
}

void lock_file_close(lock_file *file, bool reusable)
{
    readers_unmark(&file->record);
    if (file->mount != MOUNT_PLAIN)
        record_close(&file->record);
    pthread_mutex_lock(&mutex);
    if (!file->helped && (!reusable || unwanted >= MOST_IDLE)) {
        destroy(file);
        return;
    }
    flock(file->fd, LOCK_UN);
    file->wanted = false;
    file->reusable = reusable;
    unwanted++;
    left_behind += file->helped;
    pthread_mutex_unlock(&mutex);
}

void lock_files_forget(const char *path)
{
    pthread_mutex_lock(&mutex);
    for (lock_file *file; (file = find_idle(path, 0)) != NULL; pthread_mutex_lock(&mutex)) {
        unwanted--;
        destroy(file);
    }
    pthread_mutex_unlock(&mutex);
}

static void *help(void *argument)
{
    lock_file *file = argument;
    const int failure = flock(file->fd, file->mode) == 0 ? 0 : errno;
    pthread_mutex_lock(&mutex);
    file->helped = false;
    file->failure = failure;
    if (file->wanted) {
        pthread_cond_signal(&file->helper_done);
        pthread_mutex_unlock(&mutex);
    } else {
        flock(file->fd, LOCK_UN);
        unwanted--;
        left_behind--;
        destroy(file);
    }
    return NULL;
}

/* Returns the helper's errno. Without a thread it returns at once, and the host polls. */
static int await_helper(lock_file *file, int mode, double timeout)
{
    const double end = pl_now() + timeout;
    pthread_mutex_lock(&mutex);
    const bool start = !file->helped;
    if (start)
        file->mode = mode;
    file->helped = true;
    file->failure = 0;
    pthread_mutex_unlock(&mutex);

    pthread_t thread;
    const bool failed = start && flock_host->thread_start(&thread, help, file) != PLAIT_OK;
    if (start && !failed)
        pthread_detach(thread);

    pthread_mutex_lock(&mutex);
    if (failed)
        file->helped = false;
    while (file->helped && pl_cond_wait_until(&file->helper_done, &mutex, end))
        continue;
    const int failure = file->failure;
    pthread_mutex_unlock(&mutex);
    return failure;
}

static int try_lock(const lock_file *file, int mode)
{
    if (flock(file->fd, mode | LOCK_NB) == 0)
        return 0;
    return errno == EACCES && file->mount == MOUNT_SMB ? EWOULDBLOCK : errno;
}

/* A helper that was left behind in the other mode may have the lock just now, or get it at any
 * moment, but only once. */
static int try_past_helpers(const lock_file *file, int mode)
{
    pthread_mutex_lock(&mutex);
    int number = try_lock(file, mode);
    for (int round = 0; round < 2 && number == EWOULDBLOCK; round++) {
        for (const lock_file *idle = open_files; idle != NULL; idle = idle->next)
            if (idle->helped && !idle->wanted && strcmp(idle->path, file->path) == 0)
                flock(idle->fd, LOCK_UN);
        number = try_lock(file, mode);
    }
    pthread_mutex_unlock(&mutex);
    return number;
}

int lock_file_lock(lock_file *file, bool shared, double timeout)
{
    const int mode = mode_for(shared);
    int number = left_behind != 0 ? try_past_helpers(file, mode) : try_lock(file, mode);
    /* The lock may have been released since the helper got it, so only our own call counts. */
    if (number == EWOULDBLOCK && timeout > 0) {
        if (!shared)
            readers_bar(&file->record, file->path);
        if (file->mount != MOUNT_SMB && (number = await_helper(file, mode, timeout)) == 0)
            number = try_lock(file, mode);
    }
    if (number == 0 || number == EWOULDBLOCK)
        return number == 0 ? PLAIT_OK : PLAIT_ETIMEOUT;
    if (number == EBADF)
        return flock_host->fail(PLAIT_ESYSTEM,
                                "cannot lock %s: on its file system, only a user who can write to "
                                "a file can lock it",
                                file->path);
    if (number == ENOSYS || number == ENOLCK || number == EOPNOTSUPP)
        return flock_host->fail(PLAIT_EUNSUPPORTED,
                                "the file system of %s does not grant flock locks (%s); move the "
                                "lock, or have every program that shares it set lock.host=dir",
                                file->path, pl_strerror(number));
    return file_fail(number, "lock", file->path);
}

int lock_file_verify(const lock_file *file)
{
    struct stat named;
    if (lstat(file->path, &named) != 0)
        return errno == ENOENT ? PLAIT_ELOST : file_fail(errno, "look at", file->path);
    return named.st_ino == file->status.st_ino && named.st_dev == file->status.st_dev ? PLAIT_OK
                                                                                      : PLAIT_ELOST;
}

record_file *lock_file_record(lock_file *file)
{
    return &file->record;
}
