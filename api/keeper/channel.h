/* The memory that one worker shares with its parent, and with no other process. It has no name, so
 * it needs no room in /dev/shm and cannot be left behind. */
#ifndef PL_CHANNEL_H
#define PL_CHANNEL_H

#include "keeper/ring.h"
#include "worker/desk.h"

/* A warm worker gets an argument, unless it has that one, and a job ahead of that job's chunks. */
enum { PL_SEND_ARG = 1, PL_SEND_JOB, PL_SEND_CHUNK, PL_SEND_REPLY, PL_SEND_PLACE };

/* A message this large is worth the trouble of not copying it. */
#define PL_BULKY ((size_t)64 << 10)
/* A worker has at most so many chunks in its channel: one for each side of its desk. */
#define PL_MOST_SENT 2

/* The message that stands for a bulky reply: where that lies in the desk's sides. */
typedef struct pl_reply_place {
    size_t offset;
    size_t size;
} pl_reply_place;

/* What all workers of a set have in common. */
typedef struct pl_worker_terms {
    uint64_t stack_size;
    uint64_t max_items; /* 0 for no limit */
    uint64_t max_memory;
    uint64_t captures; /* 1 if each has a tap for its standard output and error */
} pl_worker_terms;

typedef struct pl_channel {
    pl_ring_side request_writer, request_reader;
    pl_ring_side reply_writer, reply_reader;
    pl_worker_terms terms;
    uint64_t family_key;
    atomic_bool ready;      /* the worker has reached its loop */
    atomic_bool stop;       /* it is to end once it has nothing to do */
    atomic_bool inspecting; /* its inspector holds up a reply */
    bool bulky;             /* its desk has held a large reply */
    char complaint[256];    /* why it gave up, if it did */
} pl_channel;

typedef struct pl_channel_end {
    pl_ring in;
    pl_ring out;
} pl_channel_end;

/* For a worker that is forked, or with `fd` for one that is given that descriptor and maps it.
 * NULL, with errno set, on failure. */
pl_channel *pl_channel_new(int *fd);
pl_channel *pl_channel_map(int fd);
/* It is `reusable` if its worker was forked, and has ended in good order. */
void pl_channel_free(pl_channel *shared, bool reusable);

/* Whether the next fork's child gets it. At first, none does. */
bool pl_channel_set_inherited(pl_channel *shared, bool inherited);

pl_desk *pl_channel_desk(pl_channel *shared);
pl_channel_end pl_channel_caller_end(pl_channel *shared);
pl_channel_end pl_channel_worker_end(pl_channel *shared, int bell);

#endif
