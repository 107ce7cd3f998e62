/* The ring alone, with both of its ends in one process. */
#include "keeper/ring.h"

#include <criterion/criterion.h>

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pl_ring_side sides[2];
static _Alignas(PL_RING_ALIGNMENT) char data[PL_RING_SIZE];
static pl_ring writer = {.mine = &sides[0], .theirs = &sides[1], .data = data, .bell = -1};
static pl_ring reader = {.mine = &sides[1], .theirs = &sides[0], .data = data, .bell = -1};

TestSuite(ring, .timeout = 120);

/* It does not divide 4 GiB, so an offset that was cut to 32 bits would show. */
#define PERIOD ((size_t)7 << 20)

/* `size` bytes of address space, in which the same memory repeats. */
static char *repeating(size_t size)
{
    const int fd = memfd_create("repeating", MFD_CLOEXEC);
    char *start = mmap(NULL, size + PERIOD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(fd >= 0 && ftruncate(fd, PERIOD) == 0 && start != MAP_FAILED);
    for (size_t at = 0; at < size; at += PERIOD)
        if (mmap(start + at, PERIOD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                 fd, 0) == MAP_FAILED)
            cr_assert_fail("mmap");
    close(fd);
    return start;
}

Test(ring, carries_a_message_past_4_gib)
{
    const size_t size = ((size_t)4 << 30) + PERIOD / 2;
    char *source = repeating(size);
    for (size_t i = 0; i < PERIOD; i++)
        source[i] = (char)(i % 251);
    reader.assembly = repeating(size);
    reader.capacity = size;

    const pl_ring_message sent = {1, {source, 100}, {source + 100, size - 100}};
    pl_ring_message got = {0};
    pl_ring_result put = PL_RING_PART;
    pl_ring_result result = PL_RING_PART;
    while (result == PL_RING_PART) {
        if (put != PL_RING_WHOLE)
            put = pl_ring_put(&writer, &sent);
        result = pl_ring_get(&reader, &got);
    }
    cr_assert(put == PL_RING_WHOLE && result == PL_RING_WHOLE);
    cr_assert_eq(got.head.size, size);
    cr_assert_eq(memcmp(got.head.data, source, PERIOD), 0);
}

Test(ring, keeps_order_however_full_it_gets)
{
    static char bytes[PL_RING_SIZE / 2];
    uint32_t sent = 1;
    uint32_t received = 1;
#define SIZE_OF(number) (1 + (number)*2654435761U % (sizeof bytes >> (number) % 16))
    for (size_t round = 0; round < 200; round++) {
        for (size_t i = 0; i < round % 40; i++) {
            bytes[SIZE_OF(sent) - 1] = (char)sent;
            if (pl_ring_put(&writer, &(pl_ring_message){sent, {bytes, SIZE_OF(sent)}, {0}}) !=
                PL_RING_WHOLE)
                break;
            sent++;
        }
        for (size_t i = 0; received < sent && (i < round % 20 || round == 199); i++, received++) {
            pl_ring_message got;
            pl_ring_result result = PL_RING_PART;
            while (result == PL_RING_PART)
                result = pl_ring_get(&reader, &got);
            cr_assert(result == PL_RING_WHOLE && got.kind == received &&
                      got.head.size == SIZE_OF(received) &&
                      ((const char *)got.head.data)[got.head.size - 1] == (char)received);
            pl_ring_release(&reader);
        }
    }
    cr_assert_gt(writer.position, 10 * PL_RING_SIZE);
}

Test(ring, refuses_what_was_written_over)
{
    pl_ring_message message = {1, {"text", 4}, {0}};
    cr_assert_eq(pl_ring_put(&writer, &message), PL_RING_WHOLE);
    sides[0].position += PL_RING_SIZE;
    cr_assert_eq(pl_ring_get(&reader, &message), PL_RING_DAMAGED);
    sides[0].position -= PL_RING_SIZE;
    memset(data, 0x7f, PL_RING_ALIGNMENT);
    cr_assert_eq(pl_ring_get(&reader, &message), PL_RING_DAMAGED);
}
