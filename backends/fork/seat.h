/* The caller's side of one worker: the chunks that it owes replies to, and its process, if it has
 * one just now. The chunks outlast the process, and go to its successor. */
#ifndef FORK_SEAT_H
#define FORK_SEAT_H

#include "channel.h"
#include "fork.h"
#include "process.h"

typedef struct seat {
    plait_chunk *chunks; /* unanswered, oldest first */
    size_t count;
    size_t capacity;
    bool closed; /* no process could be started here in this job */

    channel *shared; /* NULL while it is vacant */
    channel_end end;
    process child;
    size_t sent;       /* how many of the chunks are in the channel */
    unsigned briefing; /* how many of the job's own messages are still to send */
    bool answered;     /* this process has replied at least once */
    int failure;       /* the errno value of a failed start */
} seat;

/* Readies it for a job. */
void seat_begin(seat *place, const plait_session *session);
int seat_add(seat *place, const plait_chunk *chunk);

/* Gives it a channel, ahead of the fork; false with `failure` set if there is none to be had. */
bool seat_furnish(seat *place, const plait_session *session, uint64_t note);
/* Drops the channel, once there is no process. */
void seat_vacate(seat *place, bool reusable);

/* Each moves a bounded amount, without waiting. The first returns whether it moved any, and the
 * second sets `*moved` if so. */
bool seat_send(seat *place, const plait_session *session);
int seat_receive(seat *place, plait_session *session, bool *moved);
/* Has the worker ring the bell when either can go on. */
void seat_ask_wake(seat *place);

/* After its process ended: delivers what that left. Sets `answered` if it had begun a chunk. */
int seat_salvage(seat *place, plait_session *session, int status);

#endif
