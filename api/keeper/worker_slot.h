/* The parent's side of one worker: the chunks that it owes replies to, and its process, if it has
 * one just now. The chunks outlast the process, and go to its successor. */
#ifndef PL_WORKER_SLOT_H
#define PL_WORKER_SLOT_H

#include "keeper/channel.h"
#include "keeper/process.h"
#include "keeper/tap.h"

/* The job that a set of workers serves. */
typedef struct pl_order {
    plait_session *inherited; /* if workers are forked with the job in their memory; else NULL */
    plait_bytes unneeded;     /* the caller's memory that such workers can do without */
    plait_bytes job;
    plait_bytes arg;
    uint64_t arg_digest; /* never 0 */
    double timeout;
    uint64_t signals_taken; /* those that its caller blocks or catches */
    unsigned workers;
    /* Takes the reply to a chunk. The reply is valid during the call. */
    int (*deliver)(void *context, const plait_chunk *chunk, plait_bytes reply);
    pl_printed_fn *printed;
    void *context;
} pl_order;

typedef struct pl_worker_slot {
    plait_chunk *chunks; /* unanswered, oldest first */
    size_t count;
    size_t capacity;
    bool closed; /* no process could be started here in this job */

    pl_channel *shared; /* NULL while it has no channel */
    pl_channel_end end;
    plait_process process;
    pl_tap tap;
    double started_at;
    size_t sent;         /* how many of the chunks are in the channel */
    uint64_t arg_digest; /* of the argument that the worker has; 0 for none */
    bool has_job;
    bool answered; /* this process has replied at least once */
    int failure;   /* the errno value of a failed fork */
} pl_worker_slot;

static inline bool pl_slot_is_running(const pl_worker_slot *slot)
{
    return slot->process.child.pid != 0;
}

/* Readies it for a job. */
void pl_slot_begin(pl_worker_slot *slot);
int pl_slot_add(pl_worker_slot *slot, const plait_chunk *chunk);

/* Gives it a channel, ahead of its process; see pl_channel_new. False with errno set on failure. */
bool pl_slot_open_channel(pl_worker_slot *slot, int *fd);
/* Drops the channel, once there is no process. */
void pl_slot_close_channel(pl_worker_slot *slot, bool reusable);

/* Each moves a bounded amount, without waiting. Sending returns whether it moved any; receiving
 * sets `*moved` if it did. */
bool pl_slot_send(pl_worker_slot *slot, const pl_order *order);
int pl_slot_receive(pl_worker_slot *slot, const pl_order *order, bool *moved);
/* Passes on what its worker has printed, if it has a tap. */
int pl_slot_relay(pl_worker_slot *slot, const pl_order *order);
/* Has the worker ring the bell when there is more to send or receive. */
void pl_slot_ask_wake(pl_worker_slot *slot);
/* A number that changes while messages move. */
uint64_t pl_slot_traffic(const pl_worker_slot *slot);

/* After its process ended: delivers what that left. Sets `answered` if it had begun a chunk. */
int pl_slot_salvage(pl_worker_slot *slot, const pl_order *order, int status);

#endif
