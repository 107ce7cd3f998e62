#include "deal/spool.h"

#include "base/error.h"
#include "common/fd.h"
#include "common/size.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECE ((size_t)64 << 10)
#define MOST_MEMORY ((size_t)512 << 10)

typedef struct extent {
    off_t start;
    off_t end;
} extent;

static extent *extents_of(const pl_spooled *text, size_t *count)
{
    *count = text->extents.size / sizeof(extent);
    return (extent *)(void *)text->extents.data;
}

static int fail_file(void)
{
    return pl_fail_errno(errno, "cannot keep what items printed in a file in \"%s\" (TMPDIR)",
                         pl_temporary_directory());
}

static int store(pl_spool *spool, pl_spooled *text, plait_bytes bytes)
{
    if (bytes.size == 0)
        return PLAIT_OK;
    if (spool->fd < 0 && (spool->fd = pl_temporary_file()) < 0)
        return fail_file();
    if (lseek(spool->fd, spool->end, SEEK_SET) < 0 ||
        !pl_write_all(spool->fd, bytes.data, bytes.size))
        return fail_file();
    const extent added = {spool->end, spool->end + (off_t)bytes.size};
    spool->end = added.end;
    size_t count = 0;
    extent *all = extents_of(text, &count);
    if (count > 0 && all[count - 1].end == added.start) {
        all[count - 1].end = added.end;
        return PLAIT_OK;
    }
    pl_buffer_add(&text->extents, &added, sizeof added);
    if (text->extents.failed)
        return pl_fail_memory();
    spool->extents++;
    return PLAIT_OK;
}

static void drop_tail(pl_spool *spool, pl_spooled *text)
{
    spool->memory -= text->tail.capacity;
    pl_buffer_free(&text->tail);
}

static int store_tail(pl_spool *spool, pl_spooled *text)
{
    const int code = store(spool, text, (plait_bytes){text->tail.data, text->tail.size});
    drop_tail(spool, text);
    return code;
}

int pl_spool_add(pl_spool *spool, pl_spooled *text, plait_bytes bytes)
{
    if (text->tail.size + bytes.size >= PIECE) {
        const int code = store_tail(spool, text);
        return code == PLAIT_OK ? store(spool, text, bytes) : code;
    }
    spool->memory -= text->tail.capacity;
    pl_buffer_add(&text->tail, bytes.data, bytes.size);
    spool->memory += text->tail.capacity;
    return text->tail.failed ? pl_fail_memory() : PLAIT_OK;
}

int pl_spool_shelve(pl_spool *spool, pl_spooled *text)
{
    return spool->memory > MOST_MEMORY ? store_tail(spool, text) : PLAIT_OK;
}

int pl_spool_read(pl_spool *spool, const pl_spooled *text,
                  int (*put)(void *context, plait_bytes piece), void *context)
{
    size_t count = 0;
    const extent *all = extents_of(text, &count);
    if (count > 0 && spool->scratch == NULL && (spool->scratch = malloc(PIECE)) == NULL)
        return pl_fail_memory();
    for (size_t i = 0; i < count; i++) {
        for (off_t at = all[i].start; at < all[i].end;) {
            const size_t wanted = pl_min(PIECE, (size_t)(all[i].end - at));
            const ssize_t size = PL_RETRY(pread(spool->fd, spool->scratch, wanted, at));
            if (size == 0)
                errno = EIO;
            const int code =
                size > 0 ? put(context, (plait_bytes){spool->scratch, (size_t)size}) : fail_file();
            if (code != PLAIT_OK)
                return code;
            at += size;
        }
    }
    return text->tail.size > 0 ? put(context, (plait_bytes){text->tail.data, text->tail.size})
                               : PLAIT_OK;
}

void pl_spool_drop(pl_spool *spool, pl_spooled *text)
{
    size_t count = 0;
    const extent *all = extents_of(text, &count);
    spool->extents -= count;
    if (count > 0 && spool->extents == 0 && ftruncate(spool->fd, 0) == 0)
        spool->end = 0;
    /* Where the file system cannot, the room is free again once nothing waits. */
    for (size_t i = 0; spool->end > 0 && i < count; i++)
        (void)fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, all[i].start,
                        all[i].end - all[i].start);
    pl_buffer_free(&text->extents);
    drop_tail(spool, text);
}

void pl_spool_free(pl_spool *spool)
{
    pl_close(&spool->fd);
    free(spool->scratch);
}
