/* What readers and waiting writers tell each other: byte-range locks on the record, far past its
 * end. They die with their holder, and they never stand in the way of the lock itself.
 *
 *     4096                                  a reader is taking a token
 *     (SLOTS + 1) << 44 | PID << 22 | FD    a reader, or a holder of one of so many slots
 *     2048 << 44                            a writer waits for those */
#include "module.h"

#include "common/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define TOKEN_AT INT64_C(4096)
#define GROUP (INT64_C(1) << 44)
#define WRITER_AT (2048 * GROUP)
#define FIELD_BITS 22
#define FIELD_MASK ((1 << FIELD_BITS) - 1)

/* How long to wait for a reader that is taking a token, and may have been stopped. */
#define TRY_PATIENCE 1.0
#define PATIENCE 0.01

/* An `end` of 0 is none. */
static bool set(const record_file *file, short type, int64_t start, int64_t end)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = end != 0 ? end - start : 0};
    return fcntl(file->fd, F_OFD_SETLK, &range) == 0;
}

/* Where another has a lock in that range: 0 if nowhere, and -1 with errno set. */
static int64_t find(int fd, int64_t start, int64_t end)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
    if (start == end)
        return 0;
    if (fcntl(fd, F_OFD_GETLK, &range) != 0)
        return -1;
    return range.l_type == F_UNLCK ? 0 : range.l_start > start ? range.l_start : start;
}

static int take_turn(const record_file *file, const plait_lock_claim *claim)
{
    double end = 0;
    for (unsigned tries = 0; !set(file, F_WRLCK, TOKEN_AT, TOKEN_AT + 1); tries++) {
        if (errno != EAGAIN && errno != EACCES)
            return file_fail(errno, "lock the record of", claim->name);
        if (tries == 0)
            end = flock_host->now() + (claim->once ? TRY_PATIENCE : PATIENCE);
        else if (flock_host->now() > end)
            return PLAIT_ETIMEOUT;
        pl_back_off(tries * 8);
    }
    return PLAIT_OK;
}

static int join(const record_file *file, plait_lock_claim *claim)
{
    const int64_t group = (claim->slots + 1) * GROUP;
    int64_t other = find(file->fd, GROUP, group);
    if (other == 0)
        other = find(file->fd, group + GROUP, WRITER_AT + !claim->overtakes);
    if (other == WRITER_AT)
        return PLAIT_ETIMEOUT;
    if (other > 0) {
        claim->other_slots = (unsigned)(other / GROUP - 1);
        return PLAIT_EINVAL;
    }
    const int64_t own = group | (int64_t)getpid() << FIELD_BITS | (file->fd & FIELD_MASK);
    return other == 0 && set(file, F_RDLCK, own, own + 1)
               ? PLAIT_OK
               : file_fail(errno, "lock the record of", claim->name);
}

int readers_enter(record_file *file, plait_lock_claim *claim)
{
    int code = record_open(file, claim->name);
    if (code == PLAIT_OK && file->fd == 0)
        return record_advance(file, claim);
    if (code == PLAIT_OK)
        code = take_turn(file, claim);
    if (code != PLAIT_OK)
        return code;
    code = join(file, claim);
    if (code == PLAIT_OK)
        code = record_advance(file, claim);
    file->marked = code == PLAIT_OK;
    set(file, F_UNLCK, TOKEN_AT, file->marked ? TOKEN_AT + 1 : 0);
    return code;
}

void readers_bar(record_file *file, const char *lock_path)
{
    /* Were it to bar them while only writers hold the lock, those could starve the readers. */
    if (!file->marked && record_open(file, lock_path) == PLAIT_OK && file->fd != 0 &&
        find(file->fd, GROUP, WRITER_AT) > 0)
        file->marked = set(file, F_RDLCK, WRITER_AT, WRITER_AT + 1);
    if (!file->marked)
        record_close(file);
}

void readers_unmark(record_file *file)
{
    if (file->marked)
        set(file, F_UNLCK, TOKEN_AT, 0);
    file->marked = false;
}

static void list(int fd, int64_t start, int64_t end, void (*each)(long, void *), void *context)
{
    for (int64_t at; (at = find(fd, start, end)) > 0; start = at + 1) {
        list(fd, start, at, each, context);
        each((long)(at >> FIELD_BITS & FIELD_MASK), context);
    }
}

void readers_list(const char *lock_path, void (*each)(long pid, void *context), void *context)
{
    const int fd = record_open_to_read(lock_path);
    if (fd < 0)
        return;
    list(fd, GROUP, WRITER_AT, each, context);
    close(fd);
}
