/* Deals a job out in chunks from the calling thread, which runs the job's callbacks in between.
 * This is how every stream runs, and every job on a transport. */
#ifndef PL_DEALER_H
#define PL_DEALER_H

#include "deal/source.h"
#include "worker/wire.h"

/* The calls of a block from `from` to `to`: waiting, or with a worker. */
typedef struct pl_chunk {
    struct pl_chunk *next;
    pl_block *block;
    size_t from;
    size_t to;
    unsigned attempt;
    unsigned losses;
    unsigned worker;
    bool pinned;
    bool recorded;                /* the journal has its calls, and `body` their results */
    uint64_t ticket;              /* names this sending of it */
    struct pl_printout *printout; /* what it has printed so far, if that is captured */
    /* The carrier's. */
    pl_buffer head;
    pl_buffer body;
    struct pl_chunk *queued;
    size_t done;
    double seconds;
} pl_chunk;

/* A ticket's lowest bits are its worker's number. */
#define PL_WORKER_BITS 12
_Static_assert(PL_MAX_WORKERS <= 1U << PL_WORKER_BITS, "a ticket holds its worker's number");

typedef struct pl_outstanding {
    pl_chunk *chunks;
    unsigned count;
} pl_outstanding;

typedef struct pl_dealer pl_dealer;

/* What takes chunks to workers. The members mean what a transport's do, but `open` and `close`
 * may be NULL. */
typedef struct pl_carrier {
    bool one_queue; /* no chunk waits behind a busy worker while another is idle */
    int (*open)(pl_dealer *dealer);
    int (*send)(pl_dealer *dealer, pl_chunk *chunk);
    int (*wait)(pl_dealer *dealer);
    void (*close)(pl_dealer *dealer);
} pl_carrier;

extern const pl_carrier pl_carrier_inline, pl_carrier_team, pl_carrier_transport;

struct pl_dealer {
    pl_session shared; /* every carrier uses its counts of workers */
    const pl_carrier *carrier;
    void *state; /* the carrier's */
    struct pl_stream *stream;
    pl_source source;         /* all zeros, and so never asleep, unless there is a stream */
    struct pl_output *output; /* NULL unless what items print is captured */
    struct pl_outstanding *outstanding; /* the chunks that each worker has */
    pl_chunk *waiting;                  /* lowest first */
    size_t waiting_calls;
    size_t sent;
    size_t chunk_calls;  /* how many make a chunk of the right length */
    size_t turn_items;   /* about how many a source gives before the sink has its turn */
    double call_seconds; /* negative until one has run */
    size_t recorded;     /* the calls in a row that the journal has just had */
    uint64_t serial;
    unsigned fruitless; /* chunks in a row that came back untouched */
    bool open;
    bool active; /* there may be something to do, so do not sleep */
    bool looked; /* for replies, since the stream's source began to rest */
    double wake_in;
    pl_buffer fds;
    struct {
        unsigned stamp;
        unsigned count;
        int fds[2]; /* of the job's token, and of its parent */
    } tokens;
};

static inline size_t pl_chunk_index(const pl_job *job, const pl_chunk *chunk)
{
    return chunk->block->index + pl_items_before(job, chunk->block, chunk->from);
}

/* Runs the job, with `job->workers` at first and never more than `most`. `started` is called once
 * the workers are known. */
void pl_deal(pl_job *job, const pl_carrier *carrier, unsigned most, void (*started)(pl_job *job));

/* For carriers. */

/* NULL if no worker has that ticket. */
static inline pl_chunk *pl_dealer_find(const pl_dealer *dealer, uint64_t ticket)
{
    const uint64_t worker = ticket & ((1U << PL_WORKER_BITS) - 1);
    pl_chunk *chunk =
        worker < dealer->shared.session.most ? dealer->outstanding[worker].chunks : NULL;
    while (chunk != NULL && chunk->ticket != ticket)
        chunk = chunk->next;
    return chunk;
}

/* Takes a chunk from its worker. Its first `done` calls have their outcome, after `seconds`, and
 * the rest wait for another turn. This frees the chunk. */
int pl_dealer_settle(pl_dealer *dealer, pl_chunk *chunk, size_t done, double seconds,
                     const char *why);
/* Has one call of a sent chunk wait on its own, with other counts. Settle the chunk as if that call
 * were done. */
void pl_dealer_repeat(pl_dealer *dealer, const pl_chunk *chunk, size_t call, unsigned attempt,
                      unsigned losses);

/* poll.c: the transport host table's `poll`, which the other carriers sleep in too. */
int pl_dealer_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout);
void pl_dealer_stop_polling(pl_dealer *dealer);

#endif
