/* Messages between a caller and an agent, over two streams that others may print into.
 *
 * A message goes in packets of at most PIPE_BUF bytes, so no other writer can split one. Each has a
 * magic number, a checksum and a serial number. The reader skips whatever is no packet, and takes a
 * missing one for damage. Nothing here waits. */
#ifndef PL_LINK_H
#define PL_LINK_H

#include <plait/base.h>

#include <limits.h>
#include <stdbool.h>

#define PL_LINK_VERSION 1U

typedef enum pl_link_kind {
    PL_LINK_BEAT = 1, /* either way; the reader only notes the time */
    /* From the agent. */
    PL_LINK_HELLO,  /* `number` is the version. The caller sends nothing before this. */
    PL_LINK_READY,  /* `number` is how many workers it has */
    PL_LINK_FAILED, /* why it ends */
    PL_LINK_REPLY,  /* `number` is the ticket */
    PL_LINK_OUTPUT, /* what items wrote to descriptor `number` */
    PL_LINK_ENDED,  /* answers PL_LINK_END */
    /* What the chunk with the ticket `number` wrote to descriptor `worker`. `seat` is 1 for the
     * first of it. */
    PL_LINK_PRINTED,
    /* From the caller. */
    PL_LINK_TERMS, /* see agent.h */
    PL_LINK_ARG,   /* for the jobs that follow; `number` is its digest */
    PL_LINK_JOB,
    PL_LINK_CHUNK, /* `number` is the ticket */
    PL_LINK_NOTE,  /* in `number` */
    PL_LINK_END,   /* stop the workers that are busy */
    PL_LINK_QUIT
} pl_link_kind;

typedef struct pl_link_message {
    pl_link_kind kind;
    uint16_t worker; /* a chunk's, among those of the host */
    uint16_t seat;   /* and among those of the job */
    uint64_t number;
    plait_bytes head;
    plait_bytes body; /* the reader finds it at the end of `head` */
} pl_link_message;

/* The last of some text, to explain a failure by. Starts zeroed. */
typedef struct pl_tail {
    char text[400];
    size_t size;
} pl_tail;

void pl_tail_add(pl_tail *tail, const char *text, size_t size);

/* One thread may write while another reads. */
typedef struct pl_link {
    int to;
    struct pl_posted *first, *last;
    size_t backlog; /* bytes that are posted and not yet written */
    size_t packed;  /* of the first message */
    char packet[PIPE_BUF];
    size_t packet_size, written;
    uint32_t next_out;

    int from;
    char *input;
    size_t input_at, input_size;
    uint32_t next_in;
    char *assembly;
    size_t total, assembled;
    double heard_at;
    pl_tail noise;
} pl_link;

/* Takes over the descriptors, even on failure, after which it must still be closed. */
int pl_link_open(pl_link *link, int to, int from);
void pl_link_close(pl_link *link);

/* Queues a message, whose bytes are borrowed until it is written unless `copy` is set. */
int pl_link_post(pl_link *link, const pl_link_message *message, bool copy);
/* Forgets what is queued, even a message that is half written. */
void pl_link_withdraw(pl_link *link);
/* Writes what can be written. False once the other side no longer reads. */
bool pl_link_flush(pl_link *link);
/* Queues a beat, unless something else waits, and flushes. */
void pl_link_beat(pl_link *link);

static inline bool pl_link_has_output(const pl_link *link)
{
    return link->first != NULL || link->written < link->packet_size;
}

/* Reads once. False when the stream has ended. Take all its messages before the next read. */
bool pl_link_read(pl_link *link);
/* PLAIT_OK with a message, which is valid until the next call; PLAIT_AGAIN for none; or an error.
 */
int pl_link_get(pl_link *link, pl_link_message *message);
/* Takes over the bytes of the latest message, to free them. They are aligned. */
void *pl_link_keep(pl_link *link);

#endif
