#include "worker_slot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Records at a time, so that a huge message holds up neither other workers nor a cancellation. */
#define BURST 32
/* A worker whose messages take long to copy is given its next chunk ahead of time. Others are not:
 * a chunk that waits behind a slow item is of no use to an idle worker. */
#define BULKY ((size_t)64 << 10)

void slot_begin(worker_slot *slot, const plait_session *session)
{
    slot->count = slot->sent = 0;
    slot->closed = false;
    slot->failure = 0;
    slot->preamble = session->inherit ? 0 : 2;
    if (slot->shared != NULL)
        fork_host->transport->note(channel_desk(slot->shared), 0);
}

int slot_add(worker_slot *slot, const plait_chunk *chunk)
{
    if (slot->count == slot->capacity) {
        const size_t capacity = 2 * slot->capacity + 2;
        plait_chunk *chunks = realloc(slot->chunks, capacity * sizeof *chunks);
        if (chunks == NULL)
            return fork_fail_errno(ENOMEM, "queue a chunk for a worker");
        slot->chunks = chunks;
        slot->capacity = capacity;
    }
    slot->chunks[slot->count++] = *chunk;
    return PLAIT_OK;
}

bool slot_open_channel(worker_slot *slot, const plait_session *session, uint64_t stop_mark)
{
    slot->shared = channel_new();
    if (slot->shared == NULL) {
        slot->failure = errno;
        return false;
    }
    slot->end = channel_caller_end(slot->shared);
    slot->sent = 0;
    slot->preamble = session->inherit ? 0 : 2;
    slot->answered = false;
    if (stop_mark != 0)
        fork_host->transport->note(channel_desk(slot->shared), stop_mark);
    return true;
}

void slot_close_channel(worker_slot *slot, bool reusable)
{
    if (slot->shared == NULL)
        return;
    ring_free(&slot->end.in);
    channel_free(slot->shared, reusable);
    slot->shared = NULL;
}

static ring_message next_message(const worker_slot *slot, const plait_session *session)
{
    if (slot->preamble == 2)
        return (ring_message){.kind = MESSAGE_JOB, .head = session->job};
    if (slot->preamble == 1)
        return (ring_message){.kind = MESSAGE_ARG, .head = session->arg};
    const plait_chunk *chunk = &slot->chunks[slot->sent];
    return (ring_message){MESSAGE_CHUNK, chunk->head, chunk->body};
}

bool slot_send(worker_slot *slot, const plait_session *session)
{
    int records = 0;
    for (; records < BURST && slot->sent < slot->count; records++) {
        const ring_message message = next_message(slot, session);
        const ring_result result = ring_put(&slot->end.out, &message);
        if (result == RING_BLOCKED)
            break;
        if (result == RING_WHOLE && slot->preamble > 0)
            slot->preamble--;
        else if (result == RING_WHOLE)
            slot->sent++;
    }
    return records > 0;
}

/* A worker answers its chunks in order. */
static int deliver(worker_slot *slot, plait_session *session, plait_bytes reply)
{
    const plait_chunk chunk = slot->chunks[0];
    memmove(slot->chunks, slot->chunks + 1, --slot->count * sizeof chunk);
    slot->sent--;
    slot->answered = true;
    session->depth = chunk.head.size + chunk.body.size + reply.size >= BULKY ? 2 : 1;
    return fork_host->transport->deliver(session, chunk.worker, reply);
}

int slot_receive(worker_slot *slot, plait_session *session, bool *moved)
{
    for (int records = 0; records < BURST && slot->sent > 0; records++) {
        ring_message message;
        const ring_result result = ring_get(&slot->end.in, &message);
        if (result == RING_NO_MEMORY)
            return fork_host->fail(PLAIT_ENOMEM, "no memory for a worker's reply of %zu bytes",
                                   slot->end.in.total);
        if (result == RING_DAMAGED)
            return fork_host->fail(PLAIT_ECRASHED, "an item wrote over its worker's channel");
        if (result == RING_BLOCKED)
            break;
        *moved = true;
        if (result == RING_WHOLE) {
            const int code = deliver(slot, session, message.head);
            ring_release(&slot->end.in);
            if (code != PLAIT_OK)
                return code;
        }
    }
    return PLAIT_OK;
}

void slot_ask_wake(worker_slot *slot)
{
    if (slot->count > 0)
        ring_ask_wake(&slot->end.in);
    if (slot->sent < slot->count)
        ring_ask_wake(&slot->end.out);
}

int slot_salvage(worker_slot *slot, plait_session *session, int status)
{
    for (bool moved = true; moved;) {
        moved = false;
        const int code = slot_receive(slot, session, &moved);
        if (code != PLAIT_OK)
            return code;
    }
    /* Part of a reply counts for nothing: the desk says what was finished. */
    plait_bytes reply;
    if (slot->sent == 0 ||
        fork_host->transport->salvage(channel_desk(slot->shared), slot->chunks[0].ticket, status,
                                      &reply) == 0)
        return PLAIT_OK;
    return deliver(slot, session, reply);
}
