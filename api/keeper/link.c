#include "keeper/link.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/hash.h"
#include "common/memory.h"
#include "common/size.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* In the machine's byte order. It is no text, in any encoding. */
#define MAGIC UINT64_C(0xfe007469616c50f7)
#define INPUT_SIZE ((size_t)128 << 10)
/* Packets at a time, so that a huge message does not hold up all else. */
#define WRITE_BURST 512

/* Every version keeps this layout, so that two of them can at least tell each other so. */
typedef struct packet_head {
    uint64_t magic;
    uint64_t checksum; /* of all that follows */
    uint64_t number;
    uint64_t total; /* the message's size */
    uint32_t serial;
    uint32_t size; /* of the bytes that follow */
    uint16_t kind;
    uint16_t first; /* it begins a message, even if the one before is not whole */
    uint16_t worker;
    uint16_t seat;
} packet_head;

#define CHECKED_FROM offsetof(packet_head, number)
#define LARGEST_PART (PIPE_BUF - sizeof(packet_head))

typedef struct pl_posted {
    struct pl_posted *next;
    pl_link_message message;
    char bytes[];
} pl_posted;

void pl_tail_add(pl_tail *tail, const char *text, size_t size)
{
    const size_t added = pl_min(size, sizeof tail->text);
    const size_t kept = pl_min(tail->size, sizeof tail->text - added);
    memmove(tail->text, tail->text + tail->size - kept, kept);
    memcpy(tail->text + kept, text + size - added, added);
    tail->size = kept + added;
}

static bool set_nonblocking(int fd)
{
    const int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

int pl_link_open(pl_link *link, int to, int from)
{
    *link = (pl_link){.to = to, .from = from, .input = malloc(INPUT_SIZE), .heard_at = pl_now()};
    if (link->input == NULL)
        return pl_fail_memory();
    if (!set_nonblocking(to) || !set_nonblocking(from))
        return pl_fail_errno(errno, "cannot use the streams between a caller and its workers");
    return PLAIT_OK;
}

void pl_link_close(pl_link *link)
{
    pl_link_withdraw(link);
    pl_close(&link->to);
    pl_close(&link->from);
    free(link->input);
    free(link->assembly);
    link->input = link->assembly = NULL;
    link->packet_size = link->written = 0;
}

static void copy_part(char *to, const pl_link_message *message, size_t from, size_t size)
{
    const size_t of_head = pl_min(size, pl_excess(message->head.size, from));
    if (of_head > 0 && message->head.data != NULL)
        memcpy(to, (const char *)message->head.data + from, of_head);
    if (size > of_head && message->body.data != NULL)
        memcpy(to + of_head,
               (const char *)message->body.data + (from + of_head - message->head.size),
               size - of_head);
}

int pl_link_post(pl_link *link, const pl_link_message *message, bool copy)
{
    const size_t total = message->head.size + message->body.size;
    pl_posted *posted = malloc(sizeof *posted + (copy ? total : 0));
    if (posted == NULL)
        return pl_fail_memory();
    posted->next = NULL;
    posted->message = *message;
    if (copy) {
        copy_part(posted->bytes, message, 0, total);
        posted->message.head = (plait_bytes){posted->bytes, total};
        posted->message.body = (plait_bytes){0};
    }
    *(link->first != NULL ? &link->last->next : &link->first) = posted;
    link->last = posted;
    link->backlog += total;
    return PLAIT_OK;
}

static void drop_first(pl_link *link)
{
    pl_posted *posted = link->first;
    link->first = posted->next;
    link->packed = 0;
    free(posted);
}

void pl_link_withdraw(pl_link *link)
{
    while (link->first != NULL)
        drop_first(link);
    link->backlog = 0;
}

static void pack(pl_link *link)
{
    const pl_link_message *message = &link->first->message;
    const size_t total = message->head.size + message->body.size;
    const size_t size = pl_min(total - link->packed, LARGEST_PART);
    packet_head head = {.magic = MAGIC,
                        .number = message->number,
                        .total = total,
                        .serial = link->next_out++,
                        .size = (uint32_t)size,
                        .kind = (uint16_t)message->kind,
                        .first = link->packed == 0,
                        .worker = message->worker,
                        .seat = message->seat};
    memcpy(link->packet, &head, sizeof head);
    copy_part(link->packet + sizeof head, message, link->packed, size);
    link->packet_size = sizeof head + size;
    link->written = 0;
    head.checksum = pl_hash(0, link->packet + CHECKED_FROM, link->packet_size - CHECKED_FROM);
    memcpy(link->packet, &head, CHECKED_FROM);
    link->backlog -= size;
    link->packed += size;
    if (link->packed == total)
        drop_first(link);
}

/* Returns 0 or an errno value. */
static int write_packets(pl_link *link)
{
    for (int packets = 0; packets < WRITE_BURST && pl_link_has_output(link); packets++) {
        if (link->written == link->packet_size)
            pack(link);
        const ssize_t size = PL_RETRY(
            write(link->to, link->packet + link->written, link->packet_size - link->written));
        if (size < 0)
            return errno == EAGAIN ? 0 : errno;
        link->written += (size_t)size;
    }
    return 0;
}

bool pl_link_flush(pl_link *link)
{
    if (!pl_link_has_output(link))
        return true;
    /* The program must not hear of our broken pipe. */
    sigset_t broken;
    sigset_t before;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    const int number = write_packets(link);
    if (number == EPIPE)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number != 0) {
        pl_link_withdraw(link);
        link->written = link->packet_size;
    }
    return number == 0;
}

void pl_link_beat(pl_link *link)
{
    /* Without memory, the next one will do. */
    if (!pl_link_has_output(link))
        pl_link_post(link, &(pl_link_message){.kind = PL_LINK_BEAT}, false);
    pl_link_flush(link);
}

static void skip_noise(pl_link *link, size_t size)
{
    pl_tail_add(&link->noise, link->input + link->input_at, size);
    link->input_at += size;
}

/* Moves past the next whole packet that was read, and returns its bytes; or NULL. */
static const char *next_packet(pl_link *link, packet_head *head)
{
    static const uint64_t magic = MAGIC;
    for (;; skip_noise(link, 1)) {
        const char *const end = link->input + link->input_size;
        const char *const at = link->input + link->input_at;
        const char *start = memchr(at, *(const unsigned char *)&magic, (size_t)(end - at));
        start = start != NULL ? start : end;
        skip_noise(link, (size_t)(start - at));
        const size_t left = (size_t)(end - start);
        if (memcmp(start, &magic, pl_min(left, sizeof magic)) != 0)
            continue;
        if (left < sizeof *head)
            return NULL;
        memcpy(head, start, sizeof *head);
        if (head->size > LARGEST_PART)
            continue;
        const size_t size = sizeof *head + head->size;
        if (left < size)
            return NULL;
        if (head->checksum == pl_hash(0, start + CHECKED_FROM, size - CHECKED_FROM)) {
            link->input_at += size;
            return start + sizeof *head;
        }
    }
}

static int fail_damaged(void)
{
    return pl_fail(PLAIT_EBACKEND, "the stream was damaged on its way: a launcher must carry every "
                                   "byte unchanged, and so use no terminal");
}

/* PLAIT_OK once the message is whole. */
static int assemble(pl_link *link, const packet_head *head, const char *bytes)
{
    if (head->serial != link->next_in++)
        return fail_damaged();
    link->heard_at = pl_now();
    if (head->first) {
        free(link->assembly);
        link->assembly =
            head->total < PTRDIFF_MAX ? pl_malloc_aligned((size_t)head->total + 1) : NULL;
        if (link->assembly == NULL)
            return pl_fail(PLAIT_ENOMEM, "no memory for a message of %zu bytes",
                           (size_t)head->total);
        link->total = (size_t)head->total;
        link->assembled = 0;
    }
    if (link->assembly == NULL || head->total != link->total ||
        head->size > link->total - link->assembled)
        return fail_damaged();
    memcpy(link->assembly + link->assembled, bytes, head->size);
    link->assembled += head->size;
    return link->assembled == link->total && head->kind != PL_LINK_BEAT ? PLAIT_OK : PLAIT_AGAIN;
}

bool pl_link_read(pl_link *link)
{
    link->input_size -= link->input_at;
    memmove(link->input, link->input + link->input_at, link->input_size);
    link->input_at = 0;
    const ssize_t size =
        PL_RETRY(read(link->from, link->input + link->input_size, INPUT_SIZE - link->input_size));
    link->input_size += size > 0 ? (size_t)size : 0;
    return size > 0 || (size < 0 && errno == EAGAIN);
}

int pl_link_get(pl_link *link, pl_link_message *message)
{
    packet_head head;
    int code = PLAIT_AGAIN;
    for (const char *bytes; code == PLAIT_AGAIN && (bytes = next_packet(link, &head)) != NULL;)
        code = assemble(link, &head, bytes);
    if (code == PLAIT_OK)
        *message = (pl_link_message){.kind = (pl_link_kind)head.kind,
                                     .worker = head.worker,
                                     .seat = head.seat,
                                     .number = head.number,
                                     .head = {link->assembly, link->total}};
    return code;
}

void *pl_link_keep(pl_link *link)
{
    void *bytes = link->assembly;
    link->assembly = NULL;
    return bytes;
}
