#include "keeper/seats.h"

#include "base/error.h"
#include "deal/transport.h"
#include "worker/digest.h"

#include <stdlib.h>
#include <string.h>

typedef struct seat {
    pl_peer *peer;
    unsigned worker; /* among the host's */
    unsigned load;
} seat;

typedef struct held_chunk {
    plait_chunk chunk;
    pl_peer *peer; /* NULL while it waits for a seat */
    unsigned worker;
    unsigned seat; /* UINT_MAX if its worker has none any more */
    size_t losses;
} held_chunk;

static held_chunk *held_of(const pl_seats *self, size_t *count)
{
    *count = self->held.size / sizeof(held_chunk);
    return (held_chunk *)(void *)self->held.data;
}

static void let_go(pl_seats *self, held_chunk *held)
{
    if (held->peer != NULL && held->seat < self->count)
        self->all[held->seat].load--;
    self->held.size -= sizeof *held;
    memmove(held, held + 1, (size_t)(self->held.data + self->held.size - (char *)held));
}

/* Takes workers from each host in turn, so that a job that may use only some spreads out. */
void pl_seats_arrange(pl_seats *self)
{
    size_t present = 0;
    for (size_t i = 0; i < self->peer_count; i++)
        present += self->peers[i].state == PL_PEER_READY ? self->peers[i].workers : 0;
    plait_session *session = self->session;
    session->workers = pl_session_workers(session, (unsigned)pl_min(present, PL_MAX_WORKERS));
    const size_t wanted = pl_min(present, session->workers);
    size_t count = 0;
    held_chunk *held = held_of(self, &count);
    for (size_t k = 0; k < count; k++)
        held[k].seat = UINT_MAX;
    self->count = 0;
    for (unsigned worker = 0; self->count < wanted; worker++) {
        for (size_t i = 0; i < self->peer_count && self->count < wanted; i++) {
            pl_peer *peer = &self->peers[i];
            if (peer->state != PL_PEER_READY || worker >= peer->workers)
                continue;
            seat *next = &self->all[self->count];
            *next = (seat){peer, worker, 0};
            for (size_t k = 0; k < count; k++) {
                if (held[k].peer == peer && held[k].worker == worker) {
                    held[k].seat = self->count;
                    next->load++;
                }
            }
            self->count++;
        }
    }
}

/* The seat of the chunk's own worker, unless another is less busy. NULL if there is no room. */
static seat *seat_for(const pl_seats *self, const plait_chunk *chunk)
{
    seat *best = &self->all[chunk->worker % self->count];
    for (unsigned i = 0; !(chunk->flags & PLAIT_CHUNK_PINNED) && best->load > 0 && i < self->count;
         i++)
        if (self->all[i].load < best->load)
            best = &self->all[i];
    return best->load < PL_SEAT_DEPTH ? best : NULL;
}

static int send_note(const pl_seats *self, pl_peer *peer)
{
    return pl_peer_send(peer, &(pl_link_message){.kind = PL_LINK_NOTE, .number = self->note});
}

static int send_job(const pl_seats *self, pl_peer *peer)
{
    const plait_session *session = self->session;
    int code = PLAIT_OK;
    if (peer->arg_digest != self->arg_digest)
        code = pl_peer_send(peer, &(pl_link_message){.kind = PL_LINK_ARG,
                                                     .number = self->arg_digest,
                                                     .head = session->arg});
    if (code != PLAIT_OK)
        return code;
    peer->arg_digest = self->arg_digest;
    peer->has_job = true;
    code = pl_peer_send(peer, &(pl_link_message){.kind = PL_LINK_JOB, .head = session->job});
    return code == PLAIT_OK && self->note != 0 ? send_note(self, peer) : code;
}

static int place(pl_seats *self, held_chunk *held)
{
    seat *chosen = self->count > 0 ? seat_for(self, &held->chunk) : NULL;
    if (chosen == NULL)
        return PLAIT_OK;
    held->peer = chosen->peer;
    held->worker = chosen->worker;
    held->seat = (unsigned)(chosen - self->all);
    chosen->load++;
    const int code = held->peer->has_job ? PLAIT_OK : send_job(self, held->peer);
    const pl_link_message message = {PL_LINK_CHUNK,        (uint16_t)held->worker,
                                     (uint16_t)held->seat, held->chunk.ticket,
                                     held->chunk.head,     held->chunk.body};
    return code == PLAIT_OK ? pl_peer_send(held->peer, &message) : code;
}

int pl_seats_place(pl_seats *self)
{
    size_t count = 0;
    held_chunk *held = held_of(self, &count);
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < count; i++)
        if (held[i].peer == NULL)
            code = place(self, &held[i]);
    return code;
}

int pl_seats_take_reply(pl_seats *self, pl_peer *peer, const pl_link_message *message)
{
    size_t count = 0;
    held_chunk *held = held_of(self, &count);
    for (size_t i = 0; i < count; i++) {
        if (held[i].peer == peer && held[i].chunk.ticket == message->number) {
            const unsigned number = held[i].seat;
            let_go(self, &held[i]);
            peer->proven = true;
            return pl_deliver(self->session, number, message->head);
        }
    }
    return PLAIT_OK;
}

/* A chunk counts as lost only once it may be what takes the hosts down. */
int pl_seats_take_back(pl_seats *self, const pl_peer *peer)
{
    size_t count = 0;
    held_chunk *held = held_of(self, &count);
    int code = PLAIT_OK;
    for (size_t i = count; i-- > 0;) {
        if (held[i].peer != peer)
            continue;
        held[i].peer = NULL;
        if (++held[i].losses > self->peer_count && code == PLAIT_OK) {
            const uint64_t ticket = held[i].chunk.ticket;
            let_go(self, &held[i]);
            code = pl_lost(self->session, ticket, 1, peer->why->message);
        }
    }
    return code;
}

int pl_seats_add(pl_seats *self, const plait_chunk *chunk)
{
    pl_buffer_add(&self->held, &(held_chunk){.chunk = *chunk}, sizeof(held_chunk));
    return self->held.failed ? pl_fail_memory() : pl_seats_place(self);
}

/* Without memory for a note, workers only run items that are not needed. */
void pl_seats_note(pl_seats *self, uint64_t note)
{
    self->note = note;
    for (size_t i = 0; i < self->peer_count; i++)
        if (self->peers[i].has_job)
            send_note(self, &self->peers[i]);
}

int pl_seats_begin(pl_seats *self, plait_session *session, pl_peer *peers, size_t peer_count)
{
    *self = (pl_seats){.session = session,
                       .peers = peers,
                       .peer_count = peer_count,
                       .arg_digest = pl_arg_digest(session->arg),
                       .all = calloc(session->most, sizeof *self->all)};
    return self->all != NULL ? PLAIT_OK : pl_fail_memory();
}

void pl_seats_end(pl_seats *self)
{
    size_t count = 0;
    const held_chunk *held = held_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (held[i].peer != NULL)
            held[i].peer->ending = true;
    pl_buffer_free(&self->held);
    free(self->all);
    *self = (pl_seats){0};
}
