#include "config.h"

#include "count.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool wc_is_serving;

enum { IGNORED = 0, SPACE = 1, WORD = 2 };

/* Versions of wc disagree on bytes that cannot be printed, so configure asks the one at hand. */
#define KIND(c)                                                                                    \
    ((c) == ' ' || ((c) >= '\t' && (c) <= '\r') || (WC_SPLITS_AT_A0 && (c) == 0xa0) ? SPACE        \
     : WC_COUNTS_UNPRINTABLE || ((c) > ' ' && (c) < 0x7f)                           ? WORD         \
                                                                                    : IGNORED)
#define KINDS_4(c) KIND(c), KIND((c) + 1), KIND((c) + 2), KIND((c) + 3)
#define KINDS_16(c) KINDS_4(c), KINDS_4((c) + 4), KINDS_4((c) + 8), KINDS_4((c) + 12)
#define KINDS_64(c) KINDS_16(c), KINDS_16((c) + 16), KINDS_16((c) + 32), KINDS_16((c) + 48)
// NOLINTNEXTLINE(misc-redundant-expression): the operands are constants by design
static const unsigned char kinds[256] = {KINDS_64(0), KINDS_64(64), KINDS_64(128), KINDS_64(192)};

static wc_counts count_text(const unsigned char *text, size_t size)
{
    wc_counts counts = {.bytes = size};
    for (size_t i = 0; i < size && counts.first == IGNORED; i++)
        counts.first = kinds[text[i]];

    /* No branches: word boundaries are too frequent to predict. */
    unsigned in_word = 0;
    for (size_t i = 0; i < size; i++) {
        const unsigned kind = kinds[text[i]];
        const unsigned is_word = kind / WORD;
        counts.lines += text[i] == '\n';
        counts.words += is_word & ~in_word;
        in_word = is_word | (in_word & ~kind);
    }
    if (counts.first != IGNORED)
        counts.last = in_word ? WORD : SPACE;
    return counts;
}

void wc_append(wc_counts *counts, const wc_counts *next)
{
    const bool spans = counts->last == WORD && next->first == WORD;
    counts->lines += next->lines;
    counts->words += next->words - spans;
    counts->bytes += next->bytes;
    if (counts->first == IGNORED)
        counts->first = next->first;
    if (next->last != IGNORED)
        counts->last = next->last;
    if (counts->error == 0)
        counts->error = next->error;
}

wc_counts wc_count_fd(int fd, int64_t length)
{
    unsigned char buffer[32 * 1024];
    wc_counts counts = {0};
    for (;;) {
        const uint64_t left = length < 0 ? UINT64_MAX : (uint64_t)length - counts.bytes;
        const ssize_t got = read(fd, buffer, left < sizeof buffer ? (size_t)left : sizeof buffer);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0) {
            counts.error = got < 0 ? errno : 0;
            return counts;
        }
        const wc_counts more = count_text(buffer, (size_t)got);
        wc_append(&counts, &more);
    }
}

/* Another machine may have another file at the same path, or none. */
static bool is_callers_file(const wc_piece *piece, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == piece->file_size &&
           status.st_mtime == piece->file_time;
}

int wc_count_piece(const plait_call *call)
{
    wc_piece piece; /* copied, since an item of any size may sit at any address */
    memcpy(&piece, call->in, sizeof piece);
    const char *path = (const char *)call->in + offsetof(wc_piece, path);
    if (wc_is_serving && !is_callers_file(&piece, path))
        return plait_fail(call, "%s has changed, or the workers do not share its file system",
                          path);

    wc_counts *counts = call->out;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (piece.offset > 0 && lseek(fd, piece.offset, SEEK_SET) < 0))
        *counts = (wc_counts){.error = errno};
    else
        *counts = wc_count_fd(fd, piece.length);
    if (fd >= 0)
        close(fd);
    return 0;
}
PLAIT_TASK(wc_count_piece);
