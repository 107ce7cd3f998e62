/* The layout: the channel, the ring of requests, the ring of replies, and the desk. */
#include "channel.h"

#include "fork.h"

#include <sys/mman.h>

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
    channel *shared = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return NULL;
    channel_bequeath(shared, false);
    return shared;
}

void channel_free(channel *shared)
{
    munmap(shared, mapping_size());
}

bool channel_bequeath(channel *shared, bool inherited)
{
    return madvise(shared, mapping_size(), inherited ? MADV_DOFORK : MADV_DONTFORK) == 0;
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
