#include "journal/scan.h"

#include "base/error.h"
#include "common/fd.h"
#include "common/size.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WINDOW ((size_t)128 << 10)

static int is_journal(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix != NULL && entry->d_name[0] != '.' && strcmp(suffix, PL_JOURNAL_SUFFIX) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int pl_journal_files(const char *directory, int (*each)(const char *path, void *context),
                     void *context)
{
    struct dirent **entries = NULL;
    const int count = scandir(directory, &entries, is_journal, by_name);
    if (count < 0)
        return pl_fail_errno(errno, "cannot read the journal \"%s\"", directory);
    int code = PLAIT_OK;
    pl_buffer path = {0};
    for (int i = 0; i < count; i++) {
        path.size = 0;
        pl_buffer_printf(&path, "%s/%s", directory, entries[i]->d_name);
        if (code == PLAIT_OK)
            code = path.failed ? pl_fail_memory() : each(path.data, context);
        free(entries[i]);
    }
    pl_buffer_free(&path);
    free((void *)entries);
    return code;
}

const char *pl_scan_bytes(pl_scan *scan, uint64_t offset, uint64_t size)
{
    pl_buffer *window = &scan->window;
    if (offset > scan->end || size > scan->end - offset || scan->error != 0)
        return NULL;
    if (offset >= scan->window_at && offset + size <= scan->window_at + window->size)
        return window->data + (offset - scan->window_at);
    const size_t wanted = pl_max(size, pl_min(WINDOW, scan->end - offset));
    scan->window_at = offset;
    window->size = 0;
    if (!pl_buffer_reserve(window, wanted))
        scan->error = ENOMEM;
    while (scan->error == 0 && window->size < size) {
        const ssize_t got = PL_RETRY(pread(scan->fd, window->data + window->size,
                                           wanted - window->size, (off_t)(offset + window->size)));
        if (got == 0)
            break;
        if (got < 0)
            scan->error = errno;
        else
            window->size += (size_t)got;
    }
    return window->size >= size ? window->data : NULL;
}

static bool is_newer(const char *header)
{
    const size_t magic = sizeof PL_JOURNAL_MAGIC - 1;
    const char *version = header + magic;
    return memcmp(header, PL_JOURNAL_MAGIC, magic) == 0 &&
           ((version[0] >= '2' && version[0] <= '9') ||
            (version[0] == '1' && version[1] >= '0' && version[1] <= '9'));
}

int pl_scan_open(pl_scan *scan, const char *path, struct stat *status)
{
    *status = (struct stat){0};
    *scan = (pl_scan){.fd = pl_fd_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY))};
    if (scan->fd < 0 || fstat(scan->fd, status) != 0)
        scan->error = errno == ENOENT ? 0 : errno;
    if (!S_ISREG(status->st_mode))
        status->st_size = 0;
    scan->end = pl_min(PL_JOURNAL_HEADER_SIZE, (size_t)status->st_size);
    const char *header = pl_scan_bytes(scan, 0, PL_JOURNAL_HEADER_SIZE);
    scan->at = PL_JOURNAL_HEADER_SIZE;
    scan->end = 0;
    if (header != NULL && is_newer(header))
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "the journal file \"%s\" has a newer format than version 1, which this "
                       "release reads; use a newer Plait, or another directory",
                       path);
    if (header != NULL && memcmp(header, PL_JOURNAL_HEADER, PL_JOURNAL_HEADER_SIZE) == 0)
        scan->end = (uint64_t)status->st_size;
    return pl_scan_check(scan, path);
}

bool pl_scan_next(pl_scan *scan, pl_journal_record *record)
{
    for (const char *head; (head = pl_scan_bytes(scan, scan->at, PL_HEAD_SIZE)) != NULL;) {
        uint64_t size = 0;
        if (!pl_head_read(record, &size, head, scan->at)) {
            scan->at++;
            continue;
        }
        if (size > scan->end || (head = pl_scan_bytes(scan, scan->at, PL_HEAD_SIZE + size)) == NULL)
            return false;
        scan->at += PL_HEAD_SIZE + size;
        record->body = (plait_bytes){head + PL_HEAD_SIZE, (size_t)size};
        if (pl_head_vouches(head, record->body))
            return true;
    }
    return false;
}

int pl_scan_check(const pl_scan *scan, const char *path)
{
    return scan->error == 0
               ? PLAIT_OK
               : pl_fail_errno(scan->error, "cannot read the journal file \"%s\"", path);
}

void pl_scan_close(pl_scan *scan)
{
    pl_close(&scan->fd);
    pl_buffer_free(&scan->window);
}
