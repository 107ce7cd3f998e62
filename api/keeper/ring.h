/* Messages of any size, from one process to another, through shared memory. Nothing here locks,
 * so either side may be killed at any moment; and neither side trusts what the other wrote. */
#ifndef PL_RING_H
#define PL_RING_H

#include <plait/base.h>

#include <stdatomic.h>
#include <stdbool.h>

/* Address space. Only as much is touched as the messages in flight need. */
#define PL_RING_SIZE ((size_t)8 << 20)
#define PL_RING_ALIGNMENT 64

/* In shared memory, zeroed at first. */
typedef struct pl_ring_side {
    _Alignas(PL_RING_ALIGNMENT) _Atomic uint64_t position;
    _Atomic uint32_t waiting; /* this side wants to be woken when the other moves */
} pl_ring_side;

/* One process's view of a ring, which it either writes or reads. */
typedef struct pl_ring {
    pl_ring_side *mine;
    pl_ring_side *theirs;
    char *data;
    int bell; /* an eventfd that wakes the other side; -1 if that side uses pl_ring_sleep */

    uint64_t position;
    size_t done;    /* bytes of the current message that have passed */
    size_t total;   /* the size of the message that is being assembled */
    char *assembly; /* for a message that comes in parts */
    size_t capacity;
} pl_ring;

typedef enum pl_ring_result {
    PL_RING_BLOCKED, /* no room, or nothing to read */
    PL_RING_PART,    /* call again */
    PL_RING_WHOLE,
    PL_RING_DAMAGED,
    PL_RING_NO_MEMORY
} pl_ring_result;

typedef struct pl_ring_message {
    uint32_t kind; /* from 1 to 65535 */
    plait_bytes head;
    plait_bytes body; /* the reader finds it at the end of `head` */
} pl_ring_message;

/* Repeat it with the same message until that is whole. */
pl_ring_result pl_ring_put(pl_ring *writer, const pl_ring_message *message);

/* A whole message is valid until pl_ring_release. */
pl_ring_result pl_ring_get(pl_ring *reader, pl_ring_message *message);
void pl_ring_release(pl_ring *reader);
/* The message's bytes in aligned memory, for the caller to free; NULL without memory. */
void *pl_ring_keep(pl_ring *reader, const pl_ring_message *message);

/* To wait: ask to be woken, try once more, and then sleep, or poll the other side's bell. */
void pl_ring_ask_wake(pl_ring *end);
void pl_ring_sleep(pl_ring *end);
void pl_ring_wake_other(pl_ring *end);

void pl_ring_free(pl_ring *end);

#endif
