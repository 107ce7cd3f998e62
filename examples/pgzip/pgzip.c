/* A parallel gzip on one stream: the source cuts the input into blocks, workers deflate them, and
 * the sink joins the results into one gzip member. The output is the same on every backend. */
#include <plait.h>

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

static const char usage[] =
    "usage: pgzip [-1..-9] [-f] [FILE] >FILE.gz\n"
    "Compresses FILE, or standard input, to standard output. `gzip -d` restores it.\n"
    "Set PLAIT_BACKEND and PLAIT_WORKERS to choose how it runs.\n"
    "  -1..-9  fastest to smallest; the default is -6\n"
    "  -f      write even to a terminal, such as the one that mpirun provides\n";

/* An item is a block, after the text that came before it, to which its matches may refer. */
enum { HISTORY_SIZE = 32 * 1024, BLOCK_SIZE = 256 * 1024 };

typedef struct gzip_stream {
    int input;
    bool input_ended;
    size_t filled; /* bytes in `item` */
    size_t given;  /* of those, how many were the previous item */
    uLong crc;
    uint64_t total;
    unsigned char item[HISTORY_SIZE + BLOCK_SIZE];
} gzip_stream;

static size_t history_size(size_t index)
{
    return index == 0 ? 0 : HISTORY_SIZE;
}

/* A sync flush ends the block on a byte boundary, so that blocks can simply be joined. */
static int emit_deflated(const plait_call *call, z_stream *zlib)
{
    unsigned char buffer[32 * 1024];
    int code = PLAIT_OK;
    do {
        zlib->next_out = buffer;
        zlib->avail_out = sizeof buffer;
        if (deflate(zlib, Z_SYNC_FLUSH) == Z_STREAM_ERROR)
            return plait_fail(call, "zlib cannot deflate the block");
        code = plait_emit(call, buffer, sizeof buffer - zlib->avail_out);
    } while (code == PLAIT_OK && zlib->avail_out == 0);
    return code;
}

/* Emits the deflated block, then its CRC. `arg` is the level. */
static int compress_block(const plait_call *call)
{
    const unsigned char *history = call->in;
    const size_t skip = history_size(call->index);
    z_stream zlib = {.next_in = history + skip, .avail_in = (uInt)(call->in_size - skip)};
    const uint32_t crc = (uint32_t)crc32(0, zlib.next_in, zlib.avail_in);

    int code =
        deflateInit2(&zlib, *(const int *)call->arg, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    if (code == Z_OK)
        code = deflateSetDictionary(&zlib, history, (uInt)skip);
    code = code == Z_OK ? emit_deflated(call, &zlib) : plait_fail(call, "zlib: %s", zError(code));
    deflateEnd(&zlib);
    return code == PLAIT_OK ? plait_emit(call, &crc, sizeof crc) : code;
}
PLAIT_TASK(compress_block);

/* Never blocks: while a pipe is slow, finished blocks still go out. */
static int read_block(plait_feed *feed, void *context)
{
    gzip_stream *stream = context;
    if (stream->given > 0 && !stream->input_ended) {
        memmove(stream->item, stream->item + stream->given - HISTORY_SIZE, HISTORY_SIZE);
        stream->filled = HISTORY_SIZE;
        stream->given = 0;
    }
    const size_t whole = history_size(feed->index) + BLOCK_SIZE;
    while (stream->filled < whole && !stream->input_ended) {
        struct pollfd input = {.fd = stream->input, .events = POLLIN};
        if (poll(&input, 1, 0) == 0) {
            feed->fd = stream->input;
            return PLAIT_AGAIN;
        }
        const ssize_t got =
            read(stream->input, stream->item + stream->filled, whole - stream->filled);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return plait_fail(NULL, "cannot read the input: %s", strerror(errno));
        stream->filled += got > 0 ? (size_t)got : 0;
        stream->input_ended = got == 0;
    }
    if (stream->given > 0 || stream->filled == history_size(feed->index))
        return PLAIT_END;
    feed->data = stream->item;
    feed->size = stream->given = stream->filled;
    return PLAIT_OK;
}

static bool write_all(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t wrote = write(STDOUT_FILENO, (const char *)bytes + done, size - done);
        if (wrote < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (wrote < 0 && errno != EINTR)
            return false;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

static int write_block(const plait_result *result, void *context)
{
    gzip_stream *stream = context;
    if (result->error != NULL)
        return 0; /* the stream ends with this error */

    uint32_t crc;
    const size_t deflated = result->out.size - sizeof crc;
    const size_t plain = result->in.size - history_size(result->index);
    memcpy(&crc, (const char *)result->out.data + deflated, sizeof crc);
    stream->crc = crc32_combine(stream->crc, crc, (z_off_t)plain);
    stream->total += plain;
    if (!write_all(result->out.data, deflated))
        return plait_fail(NULL, "cannot write the output: %s", strerror(errno));
    return 0;
}

/* An empty last block, then the CRC and the size, lowest byte first. */
static bool write_trailer(const gzip_stream *stream)
{
    unsigned char trailer[10] = {0x03, 0x00};
    for (int i = 0; i < 4; i++) {
        trailer[2 + i] = (unsigned char)(stream->crc >> (8 * i));
        trailer[6 + i] = (unsigned char)(stream->total >> (8 * i));
    }
    return write_all(trailer, sizeof trailer);
}

static int fail(const char *what, const char *why)
{
    fprintf(stderr, "pgzip: %s: %s\n", what, why);
    return 1;
}

static int compress_input(int input, int level)
{
    /* Deflate, with no name and no time, made on Unix. */
    static const unsigned char header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    static gzip_stream stream;
    stream.input = input;
    const plait_job job = {.fn = compress_block,
                           .arg = &level,
                           .arg_size = sizeof level,
                           .source = read_block,
                           .sink = write_block,
                           .context = &stream,
                           .label = "pgzip"};
    if (!write_all(header, sizeof header))
        return fail("cannot write the output", strerror(errno));
    if (plait_stream(&job) != PLAIT_OK)
        return fail("the output is incomplete", plait_last_error()->message);
    return write_trailer(&stream) ? 0 : fail("cannot write the output", strerror(errno));
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();

    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int level = 6;
    bool force = false;
    for (int option; (option = getopt_long(argc, argv, "123456789fh", options, NULL)) != -1;) {
        if (option >= '1' && option <= '9') {
            level = option - '0';
        } else if (option == 'f') {
            force = true;
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    if (argc - optind > 1) {
        fputs(usage, stderr);
        return 2;
    }
    if (!force && isatty(STDOUT_FILENO))
        return fail("the output is a terminal", "redirect it to a file, or give -f");
    if (optind == argc || strcmp(argv[optind], "-") == 0)
        return compress_input(STDIN_FILENO, level);

    const int input = open(argv[optind], O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return fail("cannot open the input", strerror(errno));
    const int status = compress_input(input, level);
    close(input);
    return status;
}
