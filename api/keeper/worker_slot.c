#include "keeper/worker_slot.h"

#include "base/error.h"
#include "common/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Records at a time, so that a huge message holds up neither other workers nor a cancellation. */
#define BURST 32

void pl_slot_begin(pl_worker_slot *slot)
{
    slot->count = slot->sent = 0;
    slot->closed = slot->has_job = false;
    slot->failure = 0;
    slot->process.stalled = 0;
    slot->process.progress = 0;
    if (slot->shared != NULL)
        pl_desk_stop(slot->process.desk, 0);
}

int pl_slot_add(pl_worker_slot *slot, const plait_chunk *chunk)
{
    if (slot->count == slot->capacity) {
        const size_t capacity = 2 * slot->capacity + 2;
        plait_chunk *chunks = realloc(slot->chunks, capacity * sizeof *chunks);
        if (chunks == NULL)
            return pl_fail_errno(ENOMEM, "cannot queue a chunk for a worker");
        slot->chunks = chunks;
        slot->capacity = capacity;
    }
    slot->chunks[slot->count++] = *chunk;
    return PLAIT_OK;
}

bool pl_slot_open_channel(pl_worker_slot *slot, int *fd)
{
    slot->shared = pl_channel_new(fd);
    if (slot->shared == NULL)
        return false;
    slot->end = pl_channel_caller_end(slot->shared);
    slot->process = (plait_process){.desk = pl_channel_desk(slot->shared)};
    slot->started_at = pl_now();
    slot->sent = 0;
    slot->arg_digest = 0;
    slot->has_job = slot->answered = false;
    return true;
}

void pl_slot_close_channel(pl_worker_slot *slot, bool reusable)
{
    if (slot->shared == NULL)
        return;
    pl_ring_free(&slot->end.in);
    pl_tap_close(&slot->tap);
    pl_channel_free(slot->shared, reusable);
    slot->shared = NULL;
}

static bool has_more_to_send(const pl_worker_slot *slot)
{
    /* What comes through a tap must be of one chunk. */
    return slot->sent < pl_min(slot->count, slot->tap.buffer != NULL ? 1 : PL_MOST_SENT);
}

static pl_ring_message next_message(const pl_worker_slot *slot, const pl_order *order)
{
    if (order->inherited == NULL && slot->arg_digest != order->arg_digest)
        return (pl_ring_message){.kind = PL_SEND_ARG, .head = order->arg};
    if (order->inherited == NULL && !slot->has_job)
        return (pl_ring_message){.kind = PL_SEND_JOB, .head = order->job};
    const plait_chunk *chunk = &slot->chunks[slot->sent];
    return (pl_ring_message){PL_SEND_CHUNK, chunk->head, chunk->body};
}

bool pl_slot_send(pl_worker_slot *slot, const pl_order *order)
{
    int records = 0;
    for (; records < BURST && has_more_to_send(slot); records++) {
        const pl_ring_message message = next_message(slot, order);
        const pl_ring_result result = pl_ring_put(&slot->end.out, &message);
        if (result == PL_RING_BLOCKED)
            break;
        if (result != PL_RING_WHOLE)
            continue;
        if (message.kind == PL_SEND_ARG)
            slot->arg_digest = order->arg_digest;
        else if (message.kind == PL_SEND_JOB)
            slot->has_job = true;
        else
            slot->sent++;
    }
    return records > 0;
}

int pl_slot_relay(pl_worker_slot *slot, const pl_order *order)
{
    const uint64_t ticket = slot->count > 0 ? slot->chunks[0].ticket : 0;
    return pl_tap_relay(&slot->tap, ticket, order->printed, order->context);
}

/* A worker answers its chunks in order. */
static int deliver(pl_worker_slot *slot, const pl_order *order, plait_bytes reply)
{
    const int code = pl_slot_relay(slot, order);
    if (code != PLAIT_OK)
        return code;
    const plait_chunk chunk = slot->chunks[0];
    memmove(slot->chunks, slot->chunks + 1, --slot->count * sizeof chunk);
    slot->sent--;
    slot->answered = true;
    return order->deliver(order->context, &chunk, reply);
}

static int fail_damaged(void)
{
    return pl_fail(PLAIT_ECRASHED, "an item wrote over its worker's channel");
}

static int take_reply(pl_worker_slot *slot, const pl_order *order, const pl_ring_message *message)
{
    if (message->kind == PL_SEND_REPLY)
        return deliver(slot, order, message->head);
    const pl_desk *desk = slot->process.desk;
    pl_reply_place place;
    if (message->head.size != sizeof place)
        return fail_damaged();
    memcpy(&place, message->head.data, sizeof place);
    if (place.offset > sizeof desk->sides || place.size > sizeof desk->sides - place.offset)
        return fail_damaged();
    return deliver(slot, order,
                   (plait_bytes){(const char *)desk->sides + place.offset, place.size});
}

int pl_slot_receive(pl_worker_slot *slot, const pl_order *order, bool *moved)
{
    for (int records = 0; records < BURST && slot->sent > 0; records++) {
        pl_ring_message message;
        const pl_ring_result result = pl_ring_get(&slot->end.in, &message);
        if (result == PL_RING_NO_MEMORY)
            return pl_fail(PLAIT_ENOMEM, "no memory for a worker's reply of %zu bytes",
                           slot->end.in.total);
        if (result == PL_RING_DAMAGED)
            return fail_damaged();
        if (result == PL_RING_BLOCKED)
            break;
        *moved = true;
        if (result == PL_RING_WHOLE) {
            const int code = take_reply(slot, order, &message);
            pl_ring_release(&slot->end.in);
            if (code != PLAIT_OK)
                return code;
        }
    }
    return PLAIT_OK;
}

void pl_slot_ask_wake(pl_worker_slot *slot)
{
    if (slot->count > 0)
        pl_ring_ask_wake(&slot->end.in);
    if (has_more_to_send(slot))
        pl_ring_ask_wake(&slot->end.out);
}

uint64_t pl_slot_traffic(const pl_worker_slot *slot)
{
    return slot->end.in.position + slot->end.out.position + slot->shared->request_reader.position;
}

int pl_slot_salvage(pl_worker_slot *slot, const pl_order *order, int status)
{
    for (bool moved = true; moved;) {
        moved = false;
        const int code = pl_slot_receive(slot, order, &moved);
        if (code != PLAIT_OK)
            return code;
    }
    /* Part of a reply counts for nothing: the desk says what was finished. */
    plait_bytes reply;
    if (slot->sent == 0 ||
        pl_desk_salvage(slot->process.desk, slot->chunks[0].ticket, status, &reply) == 0)
        return PLAIT_OK;
    return deliver(slot, order, reply);
}
