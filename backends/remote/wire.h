/* The messages that cross the server. Each is a header, then `job`, `arg` and `body`:
 *
 *     0 "PLR"   3 version   4 kind       8 caller    16 session    24 ticket    32 value
 *    40 expiry  48 arg_size 56 job's size  60 arg's size here  64 body's size  72 end
 *
 * Numbers are little-endian. */
#ifndef REMOTE_WIRE_H
#define REMOTE_WIRE_H

#include <plait/base.h>

#include <stdbool.h>

/* Of messages and of keys. */
#define REMOTE_VERSION 1

enum {
    REMOTE_HEADER_SIZE = 72,
    REMOTE_DIGEST_SIZE = 32,
    /* A larger arg goes in segments, and a chunk holds its SHA-256. */
    REMOTE_INLINE_ARG_MAX = 8 << 10,
    REMOTE_SEGMENT_SIZE = 1 << 20,
    REMOTE_MESSAGE_MAX = 256 << 20
};

typedef enum remote_kind {
    /* From callers. */
    REMOTE_CHUNK = 1, /* `value` is the session's latest note */
    REMOTE_NOTE,      /* `value` is the note */
    REMOTE_STOP,      /* the session is over */
    /* From workers. */
    REMOTE_REPLY,
    REMOTE_RETURNED, /* not run: it was stopped, or its arg is not on the server */
    REMOTE_LOST,     /* `body` says why */
    REMOTE_REFUSED,  /* the job cannot go on: `value` is a code, and `body` says why */
    REMOTE_PRINTED   /* ahead of a reply, and only if the job captures: `body` is text */
} remote_kind;

/* The `value` of a REMOTE_PRINTED. */
enum { REMOTE_PRINTED_ERRORS = 0x1, REMOTE_PRINTED_FIRST = 0x2 };

typedef struct remote_message {
    remote_kind kind;
    uint64_t caller;
    uint64_t session;
    uint64_t ticket;
    uint64_t value;
    uint64_t expiry; /* of the caller's keys, in milliseconds */
    uint64_t arg_size;
    plait_bytes job;
    plait_bytes arg;
    plait_bytes body;
} remote_message;

static inline bool remote_arg_is_inline(uint64_t arg_size)
{
    return arg_size <= REMOTE_INLINE_ARG_MAX;
}

static inline uint64_t remote_segment_count(uint64_t arg_size)
{
    return (arg_size + REMOTE_SEGMENT_SIZE - 1) / REMOTE_SEGMENT_SIZE;
}

static inline size_t remote_segment_size(uint64_t arg_size, uint64_t segment)
{
    const uint64_t left = arg_size - segment * REMOTE_SEGMENT_SIZE;
    return left < REMOTE_SEGMENT_SIZE ? (size_t)left : REMOTE_SEGMENT_SIZE;
}

static inline size_t remote_message_size(const remote_message *message)
{
    return REMOTE_HEADER_SIZE + message->job.size + message->arg.size + message->body.size;
}

void remote_wire_header(unsigned char header[REMOTE_HEADER_SIZE], const remote_message *message);

/* Returns NULL, or what is wrong. The message points into `bytes`. */
const char *remote_wire_parse(remote_message *message, plait_bytes bytes);

#endif
