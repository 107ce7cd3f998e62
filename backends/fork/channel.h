/* The memory that one worker shares with the caller, and with no other process. It has no name
 * and no file, so it needs no room in /dev/shm and cannot be left behind. */
#ifndef FORK_CHANNEL_H
#define FORK_CHANNEL_H

#include "ring.h"

/* A warm worker gets a job and its argument ahead of that job's first chunk. */
enum { MESSAGE_JOB = 1, MESSAGE_ARG, MESSAGE_CHUNK, MESSAGE_REPLY };

typedef struct channel {
    ring_side request_writer, request_reader;
    ring_side reply_writer, reply_reader;
    atomic_bool stop;    /* the worker is to end once it has nothing to do */
    char complaint[256]; /* why the worker gave up, if it did */
} channel;

typedef struct channel_end {
    ring in;
    ring out;
} channel_end;

/* NULL, with errno set, on failure. */
channel *channel_new(void);
/* It is `reusable` if its worker has ended in good order. */
void channel_free(channel *shared, bool reusable);

/* Whether the next fork's child gets it. At first, none does. */
bool channel_set_inherited(channel *shared, bool inherited);

void *channel_desk(channel *shared);
channel_end channel_caller_end(channel *shared);
channel_end channel_worker_end(channel *shared, int bell);

#endif
