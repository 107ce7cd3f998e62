/* A ring holds records, each in one piece. A message that fits a record is read where it lies. */
#include "keeper/ring.h"

#include "common/fd.h"
#include "common/futex.h"
#include "common/size.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct record {
    uint16_t kind;
    uint16_t gap;   /* before the bytes, so that a message's body is aligned where it lies */
    uint32_t size;  /* of the bytes */
    uint64_t total; /* of the message */
} record;

/* The kind of a record that says: go on at the ring's start. */
#define WRAP 0U
/* An empty ring has this much in one piece, wherever its position is. */
#define LARGEST_WHOLE (PL_RING_SIZE / 2 - sizeof(record) - PL_RING_ALIGNMENT)
#define PART_SIZE (((size_t)256 << 10) - sizeof(record))
/* New shared pages are slow, so from here on the writer goes back to used ones when it can. */
#define EARLY_WRAP ((size_t)16 << 10)
#define LARGEST_KEPT ((size_t)64 << 20)
#define HUGE_PAGE ((size_t)2 << 20)

static size_t span_of(size_t size)
{
    return pl_round_up(sizeof(record) + size, PL_RING_ALIGNMENT);
}

void pl_ring_ask_wake(pl_ring *end)
{
    atomic_store(&end->mine->waiting, 1);
}

void pl_ring_sleep(pl_ring *end)
{
    pl_futex_wait_shared(&end->mine->waiting, 1, PLAIT_FOREVER);
}

void pl_ring_wake_other(pl_ring *end)
{
    if (atomic_exchange(&end->theirs->waiting, 0) == 0)
        return;
    if (end->bell >= 0)
        pl_bell_ring(end->bell);
    else
        pl_futex_wake_shared(&end->theirs->waiting, 1);
}

static void publish(pl_ring *end)
{
    atomic_store(&end->mine->position, end->position);
    pl_ring_wake_other(end);
}

/* Moves the writer to where `span` bytes are free, if there is such a place. */
static bool make_room(pl_ring *writer, size_t span)
{
    const uint64_t used = writer->position - atomic_load(&writer->theirs->position);
    const size_t unused = used < PL_RING_SIZE ? PL_RING_SIZE - (size_t)used : 0;
    const size_t offset = writer->position % PL_RING_SIZE;
    const size_t to_end = PL_RING_SIZE - offset;
    const bool early = offset >= EARLY_WRAP && unused >= to_end + 2 * span;
    if (span <= to_end && !early)
        return span <= unused;
    if (unused < to_end + span)
        return false;
    memcpy(writer->data + offset, &(record){.kind = WRAP}, sizeof(record));
    writer->position += to_end;
    return true;
}

static void copy_part(char *to, const pl_ring_message *message, size_t from, size_t size)
{
    const size_t of_head = from < message->head.size ? pl_min(size, message->head.size - from) : 0;
    if (of_head > 0)
        memcpy(to, (const char *)message->head.data + from, of_head);
    if (size > of_head)
        memcpy(to + of_head,
               (const char *)message->body.data + (from + of_head - message->head.size),
               size - of_head);
}

pl_ring_result pl_ring_put(pl_ring *writer, const pl_ring_message *message)
{
    const size_t total = message->head.size + message->body.size;
    const size_t size = total <= LARGEST_WHOLE ? total : pl_min(total - writer->done, PART_SIZE);
    const size_t gap =
        size == total ? -(sizeof(record) + message->head.size) % PL_RING_ALIGNMENT : 0;
    if (!make_room(writer, span_of(gap + size)))
        return PL_RING_BLOCKED;

    char *at = writer->data + writer->position % PL_RING_SIZE;
    memcpy(at, &(record){(uint16_t)message->kind, (uint16_t)gap, (uint32_t)size, total},
           sizeof(record));
    copy_part(at + sizeof(record) + gap, message, writer->done, size);
    writer->position += span_of(gap + size);
    publish(writer);

    writer->done += size;
    if (writer->done < total)
        return PL_RING_PART;
    writer->done = 0;
    return PL_RING_WHOLE;
}

static void *allocate(size_t size)
{
    void *memory = NULL;
    const bool huge = size >= 2 * HUGE_PAGE;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : PL_RING_ALIGNMENT, size > 0 ? size : 1) != 0)
        return NULL;
    if (huge)
        madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static pl_ring_result assemble(pl_ring *reader, const record *part, const char *bytes)
{
    if (reader->done == 0) {
        reader->total = (size_t)part->total;
        if (reader->capacity < reader->total) {
            pl_ring_free(reader);
            reader->assembly = allocate(reader->total);
            if (reader->assembly == NULL)
                return PL_RING_NO_MEMORY;
            reader->capacity = reader->total;
        }
    }
    if (part->total != reader->total || part->size == 0 ||
        part->size > reader->total - reader->done)
        return PL_RING_DAMAGED;
    memcpy(reader->assembly + reader->done, bytes, part->size);
    publish(reader);
    reader->done += part->size;
    return reader->done < reader->total ? PL_RING_PART : PL_RING_WHOLE;
}

pl_ring_result pl_ring_get(pl_ring *reader, pl_ring_message *message)
{
    const uint64_t ready = atomic_load(&reader->theirs->position) - reader->position;
    if (ready == 0)
        return PL_RING_BLOCKED;
    const size_t offset = reader->position % PL_RING_SIZE;
    record next;
    memcpy(&next, reader->data + offset, sizeof next);
    const size_t span =
        next.kind == WRAP ? PL_RING_SIZE - offset : span_of((size_t)next.gap + next.size);
    if (ready > PL_RING_SIZE || span > ready || span > PL_RING_SIZE - offset)
        return PL_RING_DAMAGED;
    reader->position += span;
    if (next.kind == WRAP) {
        publish(reader);
        return PL_RING_PART;
    }

    const char *bytes = reader->data + offset + sizeof next + next.gap;
    if (reader->done == 0 && next.size == next.total) {
        *message = (pl_ring_message){.kind = next.kind, .head = {bytes, next.size}};
        return PL_RING_WHOLE;
    }
    const pl_ring_result result = assemble(reader, &next, bytes);
    *message = (pl_ring_message){.kind = next.kind, .head = {reader->assembly, reader->done}};
    return result;
}

void pl_ring_release(pl_ring *reader)
{
    reader->done = 0;
    publish(reader);
    if (reader->capacity > LARGEST_KEPT)
        pl_ring_free(reader);
}

void *pl_ring_keep(pl_ring *reader, const pl_ring_message *message)
{
    if (message->head.data == reader->assembly) {
        void *assembled = reader->assembly;
        reader->assembly = NULL;
        reader->capacity = 0;
        return assembled;
    }
    void *copy = allocate(message->head.size);
    return copy != NULL ? memcpy(copy, message->head.data, message->head.size) : NULL;
}

void pl_ring_free(pl_ring *end)
{
    free(end->assembly);
    end->assembly = NULL;
    end->capacity = 0;
}
