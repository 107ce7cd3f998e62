/* Chunks on a transport: transport.c sends them, and replies.c takes in what comes back. */
#ifndef PL_DEAL_TRANSPORT_H
#define PL_DEAL_TRANSPORT_H

#include "deal/dealer.h"
#include "job/inner.h"

/* The carrier's state. */
typedef struct pl_transport_state {
    pl_task_name task;
    pl_buffer job;
    pl_buffer records;
    uint64_t notified;
    double first_sent_at; /* until a call is answered; then negative */
    double spin_until;    /* when a reply that should be quick is overdue */
    pl_inner_limit inner; /* for workers that are forked to inherit */
} pl_transport_state;

/* Whether the job can run on a worker that is no copy of the caller. `task` may be NULL. */
bool pl_self_contained(const pl_job *job, pl_task_name *task);

/* Whether a reply is due sooner than a sleeping thread wakes. If so it has yielded the CPU, and the
 * transport is to look for replies without sleeping. */
bool pl_session_spins(plait_session *session);

/* For the transport host table. */
int pl_session_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout);
void pl_describe_chunk(plait_bytes job, plait_bytes chunk, plait_chunk_info *info);
unsigned pl_session_workers(plait_session *session, unsigned present);
int pl_deliver(plait_session *session, unsigned worker, plait_bytes reply);
int pl_lost(plait_session *session, uint64_t ticket, int started, const char *why);

#endif
