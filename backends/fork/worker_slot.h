/* The caller's side of one worker: the chunks that it owes replies to, and its process, if it has
 * one just now. The chunks outlast the process, and go to its successor. */
#ifndef FORK_WORKER_SLOT_H
#define FORK_WORKER_SLOT_H

#include "channel.h"
#include "common/child.h"
#include "fork.h"

typedef struct worker_slot {
    plait_chunk *chunks; /* unanswered, oldest first */
    size_t count;
    size_t capacity;
    bool closed; /* no process could be started here in this job */

    channel *shared; /* NULL while it has no channel */
    channel_end end;
    pl_child child;
    size_t sent;       /* how many of the chunks are in the channel */
    unsigned preamble; /* how many of the job's own messages are still to send */
    bool answered;     /* this process has replied at least once */
    int failure;       /* the errno value of a failed start */
} worker_slot;

/* Readies it for a job. */
void slot_begin(worker_slot *slot, const plait_session *session);
int slot_add(worker_slot *slot, const plait_chunk *chunk);

/* Gives it a channel, ahead of the fork; false with `failure` set if there is none to be had. */
bool slot_open_channel(worker_slot *slot, const plait_session *session, uint64_t stop_mark);
/* Drops the channel, once there is no process. */
void slot_close_channel(worker_slot *slot, bool reusable);

/* Each moves a bounded amount, without waiting. Sending returns whether it moved any; receiving
 * sets `*moved` if it did. */
bool slot_send(worker_slot *slot, const plait_session *session);
int slot_receive(worker_slot *slot, plait_session *session, bool *moved);
/* Has the worker ring the bell when there is more to send or receive. */
void slot_ask_wake(worker_slot *slot);

/* After its process ended: delivers what that left. Sets `answered` if it had begun a chunk. */
int slot_salvage(worker_slot *slot, plait_session *session, int status);

#endif
