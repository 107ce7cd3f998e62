/* The layout: the channel, the ring of requests, the ring of replies, and the desk. */
#include "keeper/channel.h"

#include "base/global.h"
#include "base/shared.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* Making and dropping the mappings is a tenth of a small job, so some are kept for the next. */
#define SPARES 16
/* One that has carried more than this would hold on to too much memory. */
#define LIGHT_USE ((uint64_t)64 << 10)

/* A child has none of its parent's mappings, so each address has a count of forks in its low bits.
 */
#define STAMP_MASK ((uintptr_t)4095)
static atomic_uintptr_t spares[SPARES];

static uintptr_t stamp(void)
{
    return pl_forks & STAMP_MASK;
}

static size_t mapping_size(void)
{
    return sizeof(pl_channel) + 2 * PL_RING_SIZE + sizeof(pl_desk);
}

static char *requests_of(pl_channel *shared)
{
    return (char *)(shared + 1);
}

static char *replies_of(pl_channel *shared)
{
    return requests_of(shared) + PL_RING_SIZE;
}

pl_desk *pl_channel_desk(pl_channel *shared)
{
    return (pl_desk *)(void *)(replies_of(shared) + PL_RING_SIZE);
}

static pl_channel *kept_from_forks(void *mapping)
{
    if (mapping == NULL || mapping == MAP_FAILED)
        return NULL;
    pl_channel_set_inherited(mapping, false);
    return mapping;
}

pl_channel *pl_channel_new(int *fd)
{
    if (fd != NULL)
        return kept_from_forks(pl_shared_map(mapping_size(), fd));
    for (size_t i = 0; i < SPARES; i++) {
        const uintptr_t spare = atomic_exchange(&spares[i], 0);
        if (spare != 0 && (spare & STAMP_MASK) == stamp())
            return (pl_channel *)(spare & ~STAMP_MASK);
    }
    return kept_from_forks(mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

pl_channel *pl_channel_map(int fd)
{
    void *mapping = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return mapping != MAP_FAILED ? mapping : NULL;
}

static bool keep_as_spare(pl_channel *shared)
{
    if (shared->bulky || shared->request_writer.position > LIGHT_USE ||
        shared->reply_writer.position > LIGHT_USE)
        return false;
    memset(shared, 0, sizeof *shared);
    memset(pl_channel_desk(shared), 0, PL_DESK_HEAD);
    for (size_t i = 0; i < SPARES; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(uintptr_t){0},
                                           (uintptr_t)shared | stamp()))
            return true;
    return false;
}

void pl_channel_free(pl_channel *shared, bool reusable)
{
    if (!reusable || !keep_as_spare(shared))
        munmap(shared, mapping_size());
}

bool pl_channel_set_inherited(pl_channel *shared, bool inherited)
{
    /* Where the call is refused, every child inherits it. */
    return madvise(shared, mapping_size(), inherited ? MADV_DOFORK : MADV_DONTFORK) == 0 ||
           errno == ENOSYS || errno == EPERM;
}

static pl_ring ring_of(pl_ring_side *mine, pl_ring_side *theirs, char *data, int bell)
{
    return (pl_ring){.mine = mine, .theirs = theirs, .data = data, .bell = bell};
}

pl_channel_end pl_channel_caller_end(pl_channel *shared)
{
    return (pl_channel_end){
        .in = ring_of(&shared->reply_reader, &shared->reply_writer, replies_of(shared), -1),
        .out = ring_of(&shared->request_writer, &shared->request_reader, requests_of(shared), -1)};
}

pl_channel_end pl_channel_worker_end(pl_channel *shared, int bell)
{
    return (pl_channel_end){
        .in = ring_of(&shared->request_reader, &shared->request_writer, requests_of(shared), bell),
        .out = ring_of(&shared->reply_writer, &shared->reply_reader, replies_of(shared), bell)};
}
