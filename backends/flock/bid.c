/* flock has no timeout, and nothing but a signal interrupts it. So a helper thread blocks in it,
 * on the bid's own description, and a waiter that gives up leaves the helper behind. The next bid
 * for that path adopts it; if none comes, it lets go of the lock as soon as it has it.
 *
 * Opening a file costs more than locking it, so a few bids are set aside after a release too. */
#include "module.h"

#include "../common/forks.h"
#include "../common/timed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define MOST_ASIDE 16U

struct bid {
    int fd;
    struct stat file;
    record_file record;
    /* Under `mutex`. */
    bid *next;
    bid **link;
    bool wanted;
    bool reusable;
    bool helped; /* a helper is in flock, or about to be */
    int failure; /* the helper's errno */
    pthread_cond_t helper_done;
    char path[];
};

/* A forked child shares descriptions, and would keep a dead parent's locks alive. It closes all
 * that are listed here; `opening` keeps forks from coming between an open and the list. */
static pthread_rwlock_t opening = FORK_BAR_INITIALIZER;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bid *bids;
static size_t unwanted;
static bool watching;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&opening);
    pthread_mutex_lock(&mutex);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_unlock(&opening);
}

static void in_child(void)
{
    while (bids != NULL) {
        bid *b = bids;
        bids = b->next;
        close(b->fd);
        record_close(&b->record);
        free(b);
    }
    unwanted = 0;
    watching = true;
    pthread_mutex_unlock(&mutex);
    fork_bar_lift_in_child(&opening);
}

/* A child that is forked in the middle of this runs it again. */
static void watch_forks(void)
{
    watching = watching || pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool bids_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return watching;
}

/* Under `mutex`. */
static bid *find_aside(const char *path, bool with_helper)
{
    bid *b = unwanted != 0 ? bids : NULL;
    while (b != NULL &&
           (b->wanted || !b->reusable || b->helped != with_helper || strcmp(b->path, path) != 0))
        b = b->next;
    return b;
}

bid *bid_adopt(const char *path)
{
    pthread_mutex_lock(&mutex);
    /* A helper comes first: left alone, it would take the lock from under our try. */
    bid *b = find_aside(path, true);
    if (b == NULL)
        b = find_aside(path, false);
    if (b != NULL) {
        b->wanted = true;
        unwanted--;
    }
    pthread_mutex_unlock(&mutex);
    return b;
}

/* NFS wants a file that is open for writing; elsewhere reading will do. */
static int open_lock_file(const char *path, bool create)
{
    int fd = file_open(path, O_RDWR);
    if (fd < 0 && errno == ENOENT && create) {
        fd = file_create(path);
        if (fd >= 0 || errno != EEXIST)
            return fd;
        fd = file_open(path, O_RDWR);
    }
    if (fd < 0 && (errno == EACCES || errno == EPERM || errno == EROFS || errno == EISDIR ||
                   errno == ETXTBSY))
        fd = file_open(path, O_RDONLY);
    return fd;
}

static void enlist(bid *b)
{
    pthread_cond_init(&b->helper_done, NULL);
    pthread_mutex_lock(&mutex);
    b->wanted = true;
    b->next = bids;
    if (bids != NULL)
        bids->link = &b->next;
    b->link = &bids;
    bids = b;
    pthread_mutex_unlock(&mutex);
}

int bid_open(bid **made, const char *path, bool create)
{
    *made = NULL;
    const size_t size = strlen(path) + 1;
    bid *b = calloc(1, sizeof *b + size);
    if (b == NULL)
        return file_fail(ENOMEM, "lock", path);
    memcpy(b->path, path, size);

    pthread_rwlock_rdlock(&opening);
    b->fd = open_lock_file(path, create);
    const int number = errno;
    if (b->fd >= 0)
        enlist(b);
    pthread_rwlock_unlock(&opening);
    if (b->fd < 0) {
        free(b);
        return number == ENOENT && !create ? PLAIT_OK : file_open_fail(number, path);
    }

    int code = PLAIT_OK;
    if (fstat(b->fd, &b->file) != 0)
        code = file_fail(errno, "look at", path);
    else if (!S_ISREG(b->file.st_mode) && !S_ISDIR(b->file.st_mode))
        code =
            flock_host->fail(PLAIT_ESYSTEM, "cannot lock %s: a special file is in the way", path);
    if (code == PLAIT_OK)
        *made = b;
    else
        bid_close(b, false);
    return code;
}

/* Under `mutex`, which it unlocks. A child that is being spawned may still have the description,
 * so closing would not be enough. */
static void destroy(bid *b)
{
    flock(b->fd, LOCK_UN);
    close(b->fd);
    record_close(&b->record);
    *b->link = b->next;
    if (b->next != NULL)
        b->next->link = b->link;
    pthread_mutex_unlock(&mutex);
    pthread_cond_destroy(&b->helper_done);
    free(b);
}

void bid_close(bid *b, bool reusable)
{
    pthread_mutex_lock(&mutex);
    if (!b->helped && (!reusable || unwanted >= MOST_ASIDE)) {
        destroy(b);
        return;
    }
    flock(b->fd, LOCK_UN);
    b->wanted = false;
    b->reusable = reusable;
    unwanted++;
    pthread_mutex_unlock(&mutex);
}

void bids_forget(const char *path)
{
    pthread_mutex_lock(&mutex);
    for (bid *b; (b = find_aside(path, false)) != NULL; pthread_mutex_lock(&mutex)) {
        unwanted--;
        destroy(b);
    }
    pthread_mutex_unlock(&mutex);
}

static void *help(void *argument)
{
    bid *b = argument;
    const int failure = flock(b->fd, LOCK_EX) == 0 ? 0 : errno;
    pthread_mutex_lock(&mutex);
    b->helped = false;
    b->failure = failure;
    if (b->wanted) {
        pthread_cond_signal(&b->helper_done);
        pthread_mutex_unlock(&mutex);
    } else {
        unwanted--;
        destroy(b);
    }
    return NULL;
}

/* Returns the helper's errno. Without a thread it returns at once, and the host polls. */
static int await_helper(bid *b, double timeout)
{
    const struct timespec end = timed_end(timeout);
    pthread_mutex_lock(&mutex);
    const bool start = !b->helped;
    b->helped = true;
    b->failure = 0;
    pthread_mutex_unlock(&mutex);

    pthread_t thread;
    const bool failed = start && flock_host->thread_start(&thread, help, b) != PLAIT_OK;
    if (start && !failed)
        pthread_detach(thread);

    pthread_mutex_lock(&mutex);
    if (failed)
        b->helped = false;
    while (b->helped && timed_wait(&b->helper_done, &mutex, &end) == 0)
        continue;
    const int failure = b->failure;
    pthread_mutex_unlock(&mutex);
    return failure;
}

static int try_lock(const bid *b)
{
    return flock(b->fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
}

int bid_lock(bid *b, double timeout)
{
    int number = try_lock(b);
    /* The helper's success may predate a release, so only our own call counts. */
    if (number == EWOULDBLOCK && timeout > 0 && (number = await_helper(b, timeout)) == 0)
        number = try_lock(b);
    if (number == 0 || number == EWOULDBLOCK)
        return number == 0 ? PLAIT_OK : PLAIT_ETIMEOUT;
    if (number == ENOSYS || number == ENOLCK || number == EOPNOTSUPP)
        return flock_host->fail(PLAIT_EUNSUPPORTED,
                                "the file system of %s does not grant flock locks (%s); move the "
                                "lock, or have every program that shares it set lock.host=dir",
                                b->path, strerror(number));
    return file_fail(number, "lock", b->path);
}

int bid_verify(const bid *b)
{
    struct stat named;
    if (lstat(b->path, &named) != 0)
        return errno == ENOENT ? PLAIT_ELOST : file_fail(errno, "look at", b->path);
    return named.st_ino == b->file.st_ino && named.st_dev == b->file.st_dev ? PLAIT_OK
                                                                            : PLAIT_ELOST;
}

record_file *bid_record(bid *b)
{
    return &b->record;
}
