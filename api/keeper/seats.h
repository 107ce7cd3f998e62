/* A job's workers are the seats of the hosts that are ready. A chunk is held here until it is
 * answered, so that it can go to another seat if its host is lost. */
#ifndef PL_SEATS_H
#define PL_SEATS_H

#include "keeper/peer.h"

/* How many chunks a seat has at most. */
#define PL_SEAT_DEPTH 2U

/* Zeroed between jobs. */
typedef struct pl_seats {
    plait_session *session;
    pl_peer *peers;
    size_t peer_count;
    uint64_t arg_digest;
    uint64_t note;
    struct seat *all; /* room for session->most */
    unsigned count;
    pl_buffer held; /* oldest first */
} pl_seats;

/* End it even after a failure. That marks the hosts that still have chunks as `ending`. */
int pl_seats_begin(pl_seats *self, plait_session *session, pl_peer *peers, size_t peer_count);
void pl_seats_end(pl_seats *self);

/* After a host has become ready, or has ceased to be. It sets the session's `workers`. */
void pl_seats_arrange(pl_seats *self);

int pl_seats_add(pl_seats *self, const plait_chunk *chunk);
/* Sends the chunks that wait to the seats that have room. */
int pl_seats_place(pl_seats *self);
void pl_seats_note(pl_seats *self, uint64_t note);
int pl_seats_take_reply(pl_seats *self, pl_peer *peer, const pl_link_message *message);
/* The chunks of a host that is lost wait for another seat. */
int pl_seats_take_back(pl_seats *self, const pl_peer *peer);

#endif
