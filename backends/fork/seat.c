#include "seat.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Records at a time, so that a huge message holds up neither other workers nor a cancellation. */
#define BURST 32
/* A worker whose messages take long to copy is given its next chunk ahead of time. Others are not:
 * a chunk that waits behind a slow item is of no use to an idle worker. */
#define BULKY ((size_t)64 << 10)

void seat_begin(seat *place, const plait_session *session)
{
    place->count = place->sent = 0;
    place->closed = false;
    place->failure = 0;
    place->briefing = session->inherit ? 0 : 2;
    if (place->shared != NULL)
        fork_host->transport->note(channel_desk(place->shared), 0);
}

int seat_add(seat *place, const plait_chunk *chunk)
{
    if (place->count == place->capacity) {
        const size_t capacity = 2 * place->capacity + 2;
        plait_chunk *chunks = realloc(place->chunks, capacity * sizeof *chunks);
        if (chunks == NULL)
            return fork_fail_errno(ENOMEM, "queue a chunk for a worker");
        place->chunks = chunks;
        place->capacity = capacity;
    }
    place->chunks[place->count++] = *chunk;
    return PLAIT_OK;
}

bool seat_furnish(seat *place, const plait_session *session, uint64_t note)
{
    place->shared = channel_new();
    if (place->shared == NULL) {
        place->failure = errno;
        return false;
    }
    place->end = channel_caller_end(place->shared);
    place->sent = 0;
    place->briefing = session->inherit ? 0 : 2;
    place->answered = false;
    if (note != 0)
        fork_host->transport->note(channel_desk(place->shared), note);
    return true;
}

void seat_vacate(seat *place, bool reusable)
{
    if (place->shared == NULL)
        return;
    ring_free(&place->end.in);
    channel_free(place->shared, reusable);
    place->shared = NULL;
}

static ring_message next_message(const seat *place, const plait_session *session)
{
    if (place->briefing == 2)
        return (ring_message){.kind = MESSAGE_JOB, .head = session->job};
    if (place->briefing == 1)
        return (ring_message){.kind = MESSAGE_ARG, .head = session->arg};
    const plait_chunk *chunk = &place->chunks[place->sent];
    return (ring_message){MESSAGE_CHUNK, chunk->head, chunk->body};
}

bool seat_send(seat *place, const plait_session *session)
{
    int records = 0;
    for (; records < BURST && place->sent < place->count; records++) {
        const ring_message message = next_message(place, session);
        const ring_result result = ring_put(&place->end.out, &message);
        if (result == RING_BLOCKED)
            break;
        if (result == RING_WHOLE && place->briefing > 0)
            place->briefing--;
        else if (result == RING_WHOLE)
            place->sent++;
    }
    return records > 0;
}

/* A worker answers its chunks in order. */
static int deliver(seat *place, plait_session *session, plait_bytes reply)
{
    const plait_chunk chunk = place->chunks[0];
    memmove(place->chunks, place->chunks + 1, --place->count * sizeof chunk);
    place->sent--;
    place->answered = true;
    session->depth = chunk.head.size + chunk.body.size + reply.size >= BULKY ? 2 : 1;
    return fork_host->transport->deliver(session, chunk.worker, reply);
}

int seat_receive(seat *place, plait_session *session, bool *moved)
{
    for (int records = 0; records < BURST && place->sent > 0; records++) {
        ring_message message;
        const ring_result result = ring_get(&place->end.in, &message);
        if (result == RING_NO_MEMORY)
            return fork_host->fail(PLAIT_ENOMEM, "no memory for a worker's reply of %zu bytes",
                                   place->end.in.total);
        if (result == RING_DAMAGED)
            return fork_host->fail(PLAIT_ECRASHED, "an item wrote over its worker's channel");
        if (result == RING_BLOCKED)
            break;
        *moved = true;
        if (result == RING_WHOLE) {
            const int code = deliver(place, session, message.head);
            ring_release(&place->end.in);
            if (code != PLAIT_OK)
                return code;
        }
    }
    return PLAIT_OK;
}

void seat_ask_wake(seat *place)
{
    if (place->count > 0)
        ring_ask_wake(&place->end.in);
    if (place->sent < place->count)
        ring_ask_wake(&place->end.out);
}

int seat_salvage(seat *place, plait_session *session, int status)
{
    for (bool moved = true; moved;) {
        moved = false;
        const int code = seat_receive(place, session, &moved);
        if (code != PLAIT_OK)
            return code;
    }
    /* Part of a reply counts for nothing: the desk says what was finished. */
    plait_bytes reply;
    if (place->sent == 0 ||
        fork_host->transport->salvage(channel_desk(place->shared), place->chunks[0].ticket, status,
                                      &reply) == 0)
        return PLAIT_OK;
    return deliver(place, session, reply);
}
