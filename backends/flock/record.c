/* The record is one line of a fixed size, padded with spaces:
 *
 *     plait-flock-1 held 00001766640000000000 pid 7 (make) on ash
 *
 * It has a file of its own, because other programs truncate the lock file. */
#include "module.h"

#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAMILY "plait-flock-"
#define MAGIC FAMILY "1 "
/* How long an open record is trusted to be the one at its path. */
#define TRUSTED 0.1
/* No honest count gets this high, so a record past it is garbled. */
#define HIGHEST_TOKEN ((uint64_t)INT64_MAX)
#define PATH_ROOM (PLAIT_LOCK_NAME_MAX + sizeof RECORD_SUFFIX)

enum { STATE_AT = sizeof MAGIC - 1, TOKEN_AT = STATE_AT + 5, WHO_AT = TOKEN_AT + 21, SIZE = 256 };

static const char *path_of(char path[PATH_ROOM], const char *lock_path)
{
    memcpy(stpcpy(path, lock_path), RECORD_SUFFIX, sizeof RECORD_SUFFIX);
    return path;
}

static bool parse(const char line[SIZE], ssize_t size, record *found)
{
    if (size != SIZE || line[SIZE - 1] != '\n' || memcmp(line, MAGIC, STATE_AT) != 0 ||
        strspn(line + TOKEN_AT, "0123456789") != 20)
        return false;
    found->held = memcmp(line + STATE_AT, "held", 4) == 0;
    found->token = strtoull(line + TOKEN_AT, NULL, 10);
    size_t length = SIZE - 1 - WHO_AT;
    while (length > 0 && line[WHO_AT + length - 1] == ' ')
        length--;
    memcpy(found->who, line + WHO_AT, length);
    found->who[length] = '\0';
    return found->token <= HIGHEST_TOKEN;
}

int record_open_to_read(const char *lock_path)
{
    char path[PATH_ROOM];
    return file_open(path_of(path, lock_path), O_RDONLY);
}

bool record_peek(const char *lock_path, record *found)
{
    const int fd = record_open_to_read(lock_path);
    if (fd < 0)
        return false;
    char line[SIZE + 1];
    const bool parsed = parse(line, pread(fd, line, sizeof line, 0), found);
    close(fd);
    return parsed;
}

/* The clock keeps tokens rising when the record is lost, or is older than a power cut. */
static uint64_t next_token(uint64_t last)
{
    const uint64_t microseconds = pl_nanoseconds(CLOCK_REALTIME) / 1000;
    return microseconds > last ? microseconds : last + 1;
}

/* A garbled record is replaced; what cannot be one of ours is left alone. */
static int check_garbled(int fd, const char *path, const char *line, ssize_t size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return file_fail(errno, "look at", path);
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || status.st_size > SIZE)
        return flock_host->fail(PLAIT_ESYSTEM, "%s is in the way of the lock's record; move it",
                                path);
    const size_t family = sizeof FAMILY - 1;
    if (size > STATE_AT && memcmp(line, FAMILY, family) == 0 && line[family] > '1' &&
        line[family] <= '9')
        return flock_host->fail(PLAIT_EUNSUPPORTED, "%s was written by a newer Plait; upgrade",
                                path);
    if (size != 0)
        flock_host->log(PLAIT_LOG_WARNING, "replacing the garbled lock record %s", path);
    return PLAIT_OK;
}

/* Without a record of its own, a token rests on the clock. */
static void advance_unrecorded(plait_lock_claim *claim)
{
    static _Atomic uint64_t highest;
    record last = {0};
    const uint64_t recorded = record_peek(claim->name, &last) ? last.token : 0;
    uint64_t before = atomic_load(&highest);
    do
        claim->token = next_token(before);
    while (!atomic_compare_exchange_weak(&highest, &before, claim->token));
    if (claim->token <= recorded)
        claim->token = recorded + 1;
}

int record_advance(const record_file *file, plait_lock_claim *claim)
{
    const int fd = file->fd;
    if (fd == 0) {
        advance_unrecorded(claim);
        return PLAIT_OK;
    }
    char path[PATH_ROOM];
    path_of(path, claim->name);
    char line[SIZE + 1]; /* one more, to see that the file ends there */
    const ssize_t size = pread(fd, line, sizeof line, 0);
    if (size < 0)
        return file_fail(errno, "read", path);
    record last;
    if (!parse(line, size, &last)) {
        const int code = check_garbled(fd, path, line, size);
        if (code != PLAIT_OK)
            return code;
        last = (record){0};
    }
    if (last.token == HIGHEST_TOKEN)
        return flock_host->fail(PLAIT_ELIMIT, "%s has run out of tokens; delete %s", claim->name,
                                path);
    claim->token = next_token(last.token);
    /* A reader that dies leaves nothing to repair. */
    const int length =
        snprintf(line, SIZE, MAGIC "%s %020" PRIu64 " %.*s", claim->shared ? "free" : "held",
                 claim->token, SIZE - 1 - WHO_AT, claim->who);
    memset(line + length, ' ', (size_t)(SIZE - length));
    line[SIZE - 1] = '\n';
    const ssize_t written = pwrite(fd, line, SIZE, 0);
    if (written != SIZE)
        return file_fail(written < 0 ? errno : ENOSPC, "write", path);
    if (last.held)
        snprintf(claim->takeover, sizeof claim->takeover,
                 "%.180s died while holding it, or lost the lock file", last.who);
    return PLAIT_OK;
}

void record_close(record_file *file)
{
    const int fd = atomic_exchange(&file->fd, 0);
    if (fd != 0)
        close(fd);
}

int record_open(record_file *file, const char *lock_path)
{
    const double now = flock_host->now();
    if (!file->none && (file->fd == 0 || now > file->opened + TRUSTED)) {
        char path[PATH_ROOM];
        path_of(path, lock_path);
        record_close(file);
        int fd = file_open(path, O_RDWR);
        if (fd < 0 && errno == ENOENT)
            fd = file_create(path);
        if (fd < 0)
            return file_is_closed_to_us(errno) ? PLAIT_OK : file_fail(errno, "open", path);
        file->fd = fd;
        file->opened = now;
    }
    return PLAIT_OK;
}

int record_begin(record_file *file, plait_lock_claim *claim)
{
    const int code = record_open(file, claim->name);
    return code == PLAIT_OK ? record_advance(file, claim) : code;
}

/* If this write fails, the next holder is only told of a death that did not happen. */
void record_end(const record_file *file)
{
    if (file->fd != 0)
        (void)!pwrite(file->fd, "free", 4, STATE_AT);
}
