#include "journal/directory.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/futex.h"
#include "journal/scan.h"
#include "pool/background.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define SYNC_SECONDS 1.0
#define SYNCER_STACK (256U << 10)
/* How long the files of others are taken not to have changed, while the directory has not. */
#define TRUST_SECONDS 1.0
/* Two changes within a tick of the kernel's clock may leave the same ctime. */
#define TICK_NANOSECONDS 20000000U
#define MOST_IDLE 4U

/* No error: the index no longer fits the files. */
enum { STALE = -1 };

typedef struct file {
    char *path;
    dev_t device;
    ino_t inode;
    uint64_t size;
    uint64_t indexed; /* the end of its last sound record */
} file;

/* Under PL_GLOBAL_JOURNALS. The latest to be opened is first. */
static pl_journal *journals;
static uint64_t sync_rounds;
static atomic_bool syncer_runs;

static uint32_t file_count(const pl_journal *journal)
{
    return (uint32_t)(journal->files.size / sizeof(file));
}

static file *file_at(const pl_journal *journal, uint32_t id)
{
    return (file *)(void *)journal->files.data + (id - 1);
}

const char *pl_journal_path_of(const pl_journal *journal, uint32_t file_id)
{
    return file_at(journal, file_id)->path;
}

/* Returns its id, or 0 without memory. */
static uint32_t add_file(pl_journal *journal, const char *path, const struct stat *status)
{
    const file added = {.path = strdup(path), .device = status->st_dev, .inode = status->st_ino};
    if (added.path != NULL)
        pl_buffer_add(&journal->files, &added, sizeof added);
    if (added.path == NULL || journal->files.failed) {
        free(added.path);
        return 0;
    }
    pl_ids_set(&journal->file_ids, pl_hash_text(0, path), file_count(journal));
    return journal->file_ids.failed ? 0 : file_count(journal);
}

static bool is_same_file(const file *known, const struct stat *status)
{
    return known->device == status->st_dev && known->inode == status->st_ino;
}

/* A program may close every descriptor, and then open others. */
static bool has_own_fd(const pl_journal *journal, struct stat *status)
{
    return journal->own != 0 && fstat(journal->fd, status) == 0 &&
           is_same_file(file_at(journal, journal->own), status);
}

static void sync_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd); /* some file systems cannot */
    pl_close(&fd);
}

static void sync_journal(pl_journal *journal)
{
    const uint64_t end = journal->end;
    if (end == journal->synced)
        return;
    if (fdatasync(journal->fd) != 0 && errno != EINVAL)
        journal->fault = errno;
    if (journal->synced == 0) {
        pl_buffer parent = {0};
        pl_buffer_printf(&parent, "%s/..", journal->path);
        sync_directory(journal->path);
        if (!parent.failed)
            sync_directory(parent.data);
        pl_buffer_free(&parent);
    }
    journal->synced = end;
}

static void destroy(pl_journal *journal)
{
    struct stat status;
    if (has_own_fd(journal, &status)) {
        if (status.st_nlink > 0)
            sync_journal(journal);
        close(journal->fd);
    }
    for (uint32_t id = 1; id <= file_count(journal); id++)
        free(file_at(journal, id)->path);
    pl_buffer_free(&journal->files);
    pl_ids_free(&journal->file_ids);
    pl_index_free(&journal->index);
    pthread_mutex_destroy(&journal->mutex);
    free(journal->path);
    free(journal);
}

/* A forked child leaves its parent's journals alone: their mutexes may be held. */
static bool is_ours(const pl_journal *journal)
{
    return journal->stamp == pl_fork_stamp();
}

/* A few are kept open, so that a program of many jobs reads its journal once. */
static void release(pl_journal *journal, bool stale)
{
    pl_journal *unwanted = NULL;
    pl_global_lock(PL_GLOBAL_JOURNALS);
    journal->users--;
    journal->stale = journal->stale || stale;
    unsigned idle = 0;
    for (pl_journal **link = &journals, *other; (other = *link) != NULL;) {
        if (is_ours(other) && other->users == 0 && (other->stale || ++idle > MOST_IDLE)) {
            *link = other->next;
            other->next = unwanted;
            unwanted = other;
        } else {
            link = &other->next;
        }
    }
    pl_global_unlock(PL_GLOBAL_JOURNALS);
    for (pl_journal *next; unwanted != NULL; unwanted = next) {
        next = unwanted->next;
        destroy(unwanted);
    }
}

void pl_journal_release(pl_journal *journal)
{
    release(journal, journal->fault != 0);
}

/* With PL_GLOBAL_JOURNALS held: one that has more to sync, and was last synced before `round`. */
static pl_journal *unsynced(uint64_t round)
{
    pl_journal *journal = journals;
    while (journal != NULL &&
           (!is_ours(journal) || journal->end == journal->synced || journal->sync_round >= round))
        journal = journal->next;
    return journal;
}

static void sync_all(void)
{
    pl_global_lock(PL_GLOBAL_JOURNALS);
    const uint64_t round = ++sync_rounds;
    for (pl_journal *journal; (journal = unsynced(round)) != NULL;) {
        journal->sync_round = round;
        journal->users++;
        pl_global_unlock(PL_GLOBAL_JOURNALS);
        sync_journal(journal);
        release(journal, false);
        pl_global_lock(PL_GLOBAL_JOURNALS);
    }
    pl_global_unlock(PL_GLOBAL_JOURNALS);
}

__attribute__((destructor)) static void sync_at_exit(void)
{
    if (syncer_runs)
        sync_all();
}

/* On a thread of its own, so that no job waits for the disk. */
static void keep_syncing(void *unused)
{
    (void)unused;
    for (bool more = true; more;) {
        _Atomic uint32_t never = 0;
        pl_futex_wait(&never, 0, SYNC_SECONDS);
        sync_all();
        pl_global_lock(PL_GLOBAL_JOURNALS);
        syncer_runs = false; /* first, so that a record is either seen here or starts another */
        more = unsynced(UINT64_MAX) != NULL;
        syncer_runs = more;
        pl_global_unlock(PL_GLOBAL_JOURNALS);
    }
}

static int start_syncer(void)
{
    if (syncer_runs)
        return PLAIT_OK;
    pl_global_lock(PL_GLOBAL_JOURNALS);
    const int code =
        syncer_runs ? PLAIT_OK : pl_background_start(NULL, SYNCER_STACK, keep_syncing, NULL);
    syncer_runs = code == PLAIT_OK;
    pl_global_unlock(PL_GLOBAL_JOURNALS);
    return code;
}

static void in_child(void)
{
    syncer_runs = false;
}

/* Returns 0 or an errno value. After a failure the file is as it was. */
static int write_at_end(pl_journal *journal, const char *bytes, size_t size)
{
    /* Writing past the limit would kill the program with SIGXFSZ. */
    if (journal->end + size > journal->size_limit)
        return EFBIG;
    for (size_t done = 0; done < size;) {
        const ssize_t step =
            PL_RETRY(pwrite(journal->fd, bytes + done, size - done, (off_t)(journal->end + done)));
        if (step <= 0) {
            const int number = step < 0 ? errno : ENOSPC;
            (void)!ftruncate(journal->fd, (off_t)journal->end);
            return number;
        }
        done += (size_t)step;
    }
    journal->end += size;
    return 0;
}

/* Returns 0 or an errno value. */
static int create_own_file(pl_journal *journal)
{
    pl_buffer path = {0};
    pl_buffer_printf(&path, "%s/%016" PRIx64 "-%08" PRIx32 PL_JOURNAL_SUFFIX, journal->path,
                     pl_nanoseconds(CLOCK_REALTIME), (uint32_t)pl_random());
    if (path.failed) {
        pl_buffer_free(&path);
        return ENOMEM;
    }
    journal->fd = pl_fd_lift(open(path.data, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    struct stat status;
    int number = 0;
    if (journal->fd < 0 || fstat(journal->fd, &status) != 0)
        number = errno;
    else if ((journal->own = add_file(journal, path.data, &status)) == 0)
        number = ENOMEM;
    else
        number = write_at_end(journal, PL_JOURNAL_HEADER, PL_JOURNAL_HEADER_SIZE);
    if (number != 0 && journal->fd >= 0) {
        unlink(path.data);
        pl_close(&journal->fd);
        journal->own = 0;
    }
    pl_buffer_free(&path);
    return number;
}

int pl_journal_append(pl_journal *journal, pl_buffer *record, uint64_t *offset)
{
    if (!is_ours(journal))
        return pl_fail(PLAIT_ESTATE, "a forked child cannot go on with its parent's journal");
    pthread_mutex_lock(&journal->mutex);
    int number = record->failed ? ENOMEM : journal->fault;
    if (number == 0 && journal->own == 0)
        number = create_own_file(journal);
    if (number == 0) {
        *offset = journal->end;
        const pl_journal_record placed = pl_record_place(record, *offset);
        number = write_at_end(journal, record->data, record->size);
        if (number == 0 && !pl_index_add(&journal->index, journal->own, &placed)) {
            number = ENOMEM;
            journal->fault = ENOMEM;
        }
    }
    pthread_mutex_unlock(&journal->mutex);
    return number == 0 ? start_syncer()
                       : pl_fail_errno(number,
                                       "cannot write to the journal \"%s\", which keeps what was "
                                       "recorded so far",
                                       journal->path);
}

typedef struct listing {
    pl_journal *journal;
    uint32_t seen;
} listing;

static int index_rest(pl_journal *journal, uint32_t id, pl_scan *scan)
{
    file *known = file_at(journal, id);
    scan->at = known->indexed > 0 ? known->indexed : scan->at;
    for (pl_journal_record record; pl_scan_next(scan, &record); known->indexed = scan->at)
        if (!pl_index_add(&journal->index, id, &record))
            return pl_fail_memory();
    return pl_scan_check(scan, known->path);
}

static int read_file(const char *path, void *context)
{
    listing *list = context;
    pl_journal *journal = list->journal;
    pl_scan scan;
    struct stat status;
    int code = pl_scan_open(&scan, path, &status);
    const uint64_t size = (uint64_t)status.st_size;
    uint32_t id = pl_ids_get(&journal->file_ids, pl_hash_text(0, path));
    if (code == PLAIT_OK && id == 0 && (id = add_file(journal, path, &status)) == 0)
        code = pl_fail_memory();
    if (code == PLAIT_OK && id != journal->own) {
        file *known = file_at(journal, id);
        if (!is_same_file(known, &status) || size < known->size)
            code = STALE;
        else if (size > known->size)
            code = index_rest(journal, id, &scan);
        known->size = size;
    }
    list->seen++;
    pl_scan_close(&scan);
    return code;
}

static bool own_file_is_sound(const pl_journal *journal)
{
    struct stat status;
    char header[PL_JOURNAL_HEADER_SIZE];
    return has_own_fd(journal, &status) && status.st_nlink > 0 &&
           (uint64_t)status.st_size == journal->end &&
           pread(journal->fd, header, sizeof header, 0) == (ssize_t)sizeof header &&
           memcmp(header, PL_JOURNAL_HEADER, sizeof header) == 0;
}

/* With its parents. */
static bool make_directory(const char *path, struct stat *status)
{
    char *parent = strdup(path);
    if (parent == NULL)
        return false;
    for (char *slash = parent; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        (void)mkdir(parent, 0777);
    }
    free(parent);
    return (mkdir(path, 0777) == 0 || errno == EEXIST) && stat(path, status) == 0;
}

static int refresh(pl_journal *journal)
{
    struct stat status;
    if (stat(journal->path, &status) != 0 && !make_directory(journal->path, &status))
        return pl_fail_errno(errno, "cannot make the journal \"%s\"", journal->path);
    struct rlimit limit;
    journal->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    if (journal->fault != 0 || (journal->own != 0 && !own_file_is_sound(journal)))
        return STALE;

    const uint64_t change =
        (uint64_t)status.st_ctim.tv_sec * 1000000000U + (uint64_t)status.st_ctim.tv_nsec;
    if (change == journal->listed_change && pl_now() < journal->listed_at + TRUST_SECONDS)
        return PLAIT_OK;
    journal->listed_at = pl_now();
    journal->listed_change =
        pl_nanoseconds(CLOCK_REALTIME) - change > TICK_NANOSECONDS ? change : 0;
    listing list = {journal, 0};
    const int code = pl_journal_files(journal->path, read_file, &list);
    return code == PLAIT_OK && list.seen != file_count(journal) ? STALE : code;
}

static pl_journal *journal_new(const char *path)
{
    pl_journal *journal = malloc(sizeof *journal);
    char *copy = strdup(path);
    if (journal == NULL || copy == NULL) {
        free(journal);
        free(copy);
        return NULL;
    }
    *journal = (pl_journal){
        .path = copy, .stamp = pl_fork_stamp(), .mutex = PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    return journal;
}

static pl_journal *acquire(const char *path)
{
    pl_global_lock(PL_GLOBAL_JOURNALS);
    pl_global_on_fork(PL_GLOBAL_JOURNALS, in_child);
    pl_journal **link = &journals;
    while (*link != NULL && (!is_ours(*link) || (*link)->stale || strcmp((*link)->path, path) != 0))
        link = &(*link)->next;
    pl_journal *journal = *link;
    if (journal != NULL)
        *link = journal->next;
    else
        journal = journal_new(path);
    if (journal != NULL) {
        journal->users++;
        journal->next = journals;
        journals = journal;
    }
    pl_global_unlock(PL_GLOBAL_JOURNALS);
    return journal;
}

int pl_journal_open(pl_journal **opened, const char *directory)
{
    char here[PATH_MAX];
    const bool relative = directory[0] != '/';
    if (relative && getcwd(here, sizeof here) == NULL)
        return pl_fail_errno(errno, "cannot find the journal \"%s\"", directory);
    pl_buffer path = {0};
    pl_buffer_printf(&path, "%s%s%s", relative ? here : "", relative ? "/" : "", directory);
    int code = STALE;
    while (code == STALE) {
        pl_journal *journal = path.failed ? NULL : acquire(path.data);
        if (journal == NULL) {
            code = pl_fail_memory();
            break;
        }
        pthread_mutex_lock(&journal->mutex);
        code = refresh(journal);
        if (code != PLAIT_OK)
            journal->listed_change = 0;
        pthread_mutex_unlock(&journal->mutex);
        if (code == PLAIT_OK)
            *opened = journal;
        else
            release(journal, true);
    }
    pl_buffer_free(&path);
    return code;
}
