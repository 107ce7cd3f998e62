/* The layout: the channel, the ring of requests, the ring of replies, and the desk. */
#include "channel.h"

#include "fork.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* Making and dropping the mappings is a tenth of a small job, so some are kept for the next. */
#define SPARES 16
/* One that has carried more than this would hold on to too much memory. */
#define LIGHT_USE ((uint64_t)64 << 10)
#define DESK_HEAD 4096

/* A child has none of its parent's mappings, so each address has a count of forks in its low bits.
 */
#define STAMP_MASK ((uintptr_t)4095)
static atomic_uintptr_t spares[SPARES];

static uintptr_t stamp(void)
{
    return *fork_host->forks & STAMP_MASK;
}

static size_t mapping_size(void)
{
    return sizeof(channel) + 2 * RING_SIZE + fork_host->transport->desk_size;
}

static char *requests_of(channel *shared)
{
    return (char *)(shared + 1);
}

static char *replies_of(channel *shared)
{
    return requests_of(shared) + RING_SIZE;
}

void *channel_desk(channel *shared)
{
    return replies_of(shared) + RING_SIZE;
}

channel *channel_new(void)
{
    for (size_t i = 0; i < SPARES; i++) {
        const uintptr_t spare = atomic_exchange(&spares[i], 0);
        if (spare != 0 && (spare & STAMP_MASK) == stamp())
            return (channel *)(spare & ~STAMP_MASK);
    }
    channel *shared = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return NULL;
    channel_set_inherited(shared, false);
    return shared;
}

static bool keep_as_spare(channel *shared)
{
    if (shared->request_writer.position > LIGHT_USE || shared->reply_writer.position > LIGHT_USE)
        return false;
    memset(shared, 0, sizeof *shared);
    memset(channel_desk(shared), 0, DESK_HEAD);
    for (size_t i = 0; i < SPARES; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(uintptr_t){0},
                                           (uintptr_t)shared | stamp()))
            return true;
    return false;
}

void channel_free(channel *shared, bool reusable)
{
    if (!reusable || !keep_as_spare(shared))
        munmap(shared, mapping_size());
}

bool channel_set_inherited(channel *shared, bool inherited)
{
    /* Where the call is refused, every child inherits it. */
    return madvise(shared, mapping_size(), inherited ? MADV_DOFORK : MADV_DONTFORK) == 0 ||
           errno == ENOSYS || errno == EPERM;
}

static ring ring_of(ring_side *mine, ring_side *theirs, char *data, int bell)
{
    return (ring){.mine = mine, .theirs = theirs, .data = data, .bell = bell};
}

channel_end channel_caller_end(channel *shared)
{
    return (channel_end){
        .in = ring_of(&shared->reply_reader, &shared->reply_writer, replies_of(shared), -1),
        .out = ring_of(&shared->request_writer, &shared->request_reader, requests_of(shared), -1)};
}

channel_end channel_worker_end(channel *shared, int bell)
{
    return (channel_end){
        .in = ring_of(&shared->request_reader, &shared->request_writer, requests_of(shared), bell),
        .out = ring_of(&shared->reply_writer, &shared->reply_reader, replies_of(shared), bell)};
}
