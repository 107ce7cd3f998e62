/* The caller's side of one host: the connection to its agent, from the start to the loss. */
#ifndef PL_PEER_H
#define PL_PEER_H

#include "common/buffer.h"
#include "keeper/agent.h"
#include "keeper/launch.h"
#include "keeper/link.h"

#include <poll.h>

/* From GREETED on, the agent gets beats. */
typedef enum pl_peer_state {
    PL_PEER_DOWN,
    PL_PEER_STARTED,
    PL_PEER_GREETED,
    PL_PEER_READY
} pl_peer_state;

/* What the hosts of a group have in common. */
typedef struct pl_peer_terms {
    pl_launcher launcher;
    pl_forker *forker;
    pl_agent_terms agent;
    pl_buffer fields; /* that follow those in the message */
    /* Guards the hosts' states and what they write, since the forker's thread sends their beats. */
    pthread_mutex_t mutex;
} pl_peer_terms;

typedef struct pl_peer {
    pl_peer_terms *terms;
    const char *name;
    unsigned wanted;  /* workers; 0 for one on each CPU */
    unsigned workers; /* once it is ready */
    pl_peer_state state;
    pl_link link;
    pl_child child;
    int errors;    /* the launcher's standard error, or -1 */
    pl_tail said;  /* there */
    double due_at; /* of its answer while it starts, or of the next start while it is down */
    double pause;  /* between starts that fail */
    double read_at;
    bool late;              /* a job has started without waiting for it */
    bool leaving;           /* it was told to quit */
    bool proven;            /* this connection has answered a chunk */
    const plait_error *why; /* it is down; NULL before its first start */
    uint64_t arg_digest;

    /* For the job. */
    bool has_job;
    bool warned;
    bool ending; /* it has yet to answer PL_LINK_END */
} pl_peer;

#define PL_PEER_FDS 3

void pl_peer_start(pl_peer *peer);
/* Posts a message and begins to write it. Its bytes are borrowed. */
int pl_peer_send(pl_peer *peer, const pl_link_message *message);
void pl_peer_withdraw(pl_peer *peer);
/* From the forker's thread. */
void pl_peer_beat(pl_peer *peer);

/* Fills in its descriptors for a poll, and returns the time by which it must be looked at anyway.
 */
double pl_peer_watch(pl_peer *peer, struct pollfd *fds);
/* After the poll: writes and reads. Then receive until there is no more. Either may leave the host
 * down, and the second may leave it ready. */
void pl_peer_pump(pl_peer *peer, const struct pollfd *fds);
/* True with a reply, PL_LINK_PRINTED or PL_LINK_ENDED. It deals with other messages itself. */
bool pl_peer_receive(pl_peer *peer, pl_link_message *message);

/* Takes it down for this thread's error, with a warning. */
void pl_peer_lose(pl_peer *peer);
/* Takes it down in silence. Unless its process has ended by `deadline`, it is killed. */
void pl_peer_close(pl_peer *peer, double deadline);

#endif
