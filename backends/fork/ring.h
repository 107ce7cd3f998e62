/* Messages of any size, from one process to another, through shared memory. Nothing here locks,
 * so either side may be killed at any moment; and neither side trusts what the other wrote. */
#ifndef FORK_RING_H
#define FORK_RING_H

#include <plait/base.h>

#include <stdatomic.h>
#include <stdbool.h>

/* Address space. Only as much is touched as the messages in flight need. */
#define RING_SIZE ((size_t)8 << 20)
#define RING_ALIGNMENT 64

/* In shared memory, zeroed at first. */
typedef struct ring_side {
    _Alignas(RING_ALIGNMENT) _Atomic uint64_t position;
    _Atomic uint32_t waiting; /* this side wants to be woken when the other moves */
} ring_side;

/* One process's view of a ring, which it either writes or reads. */
typedef struct ring {
    ring_side *mine;
    ring_side *theirs;
    char *data;
    int bell; /* an eventfd that wakes the other side; -1 if that side uses ring_sleep */

    uint64_t position;
    size_t done;    /* bytes of the current message that have passed */
    size_t total;   /* the size of the message that is being assembled */
    char *assembly; /* for a message that comes in parts */
    size_t capacity;
} ring;

typedef enum ring_result {
    RING_BLOCKED, /* no room, or nothing to read */
    RING_PART,    /* call again */
    RING_WHOLE,
    RING_DAMAGED,
    RING_NO_MEMORY
} ring_result;

typedef struct ring_message {
    uint32_t kind; /* not 0 */
    plait_bytes head;
    plait_bytes body; /* the reader finds it at the end of `head` */
} ring_message;

/* Repeat it with the same message until that is whole. */
ring_result ring_put(ring *writer, const ring_message *message);

/* A whole message is valid until ring_release. */
ring_result ring_get(ring *reader, ring_message *message);
void ring_release(ring *reader);
/* The message's bytes in aligned memory, for the caller to free; NULL without memory. */
void *ring_keep(ring *reader, const ring_message *message);

/* To wait: ask to be woken, try once more, and then sleep, or poll the other side's bell. */
void ring_ask_wake(ring *end);
void ring_sleep(ring *end);
void ring_wake_other(ring *end);

void ring_free(ring *end);

#endif
