/* The messages that cross the server. Each is a header, then `job`, `arg` and `body`:
 *
 *     0 "PLR"   3 version   4 kind       8 caller    16 session    24 ticket    32 value
 *    40 expiry  48 arg_size 56 job's size  60 arg's size here  64 body's size  72 end
 *
 * Numbers are little-endian. */
#ifndef RM_WIRE_H
#define RM_WIRE_H

#include <plait/base.h>

#include <stdbool.h>

/* Of messages and of keys. */
#define RM_VERSION 1

enum {
    RM_HEADER_SIZE = 72,
    RM_DIGEST_SIZE = 32,
    RM_INLINE_ARG_MAX = 8 << 10, /* a larger arg goes in pieces, and a chunk holds its SHA-256 */
    RM_PIECE_SIZE = 1 << 20,
    RM_MESSAGE_MAX = 256 << 20
};

typedef enum rm_kind {
    /* From callers. */
    RM_CHUNK = 1, /* `value` is the session's latest note */
    RM_NOTE,      /* `value` is the note */
    RM_STOP,      /* the session is over */
    /* From workers. */
    RM_REPLY,
    RM_RETURNED, /* not run: it was stopped, or its arg is not on the server */
    RM_LOST,     /* `body` says why */
    RM_REFUSED   /* the job cannot go on: `value` is a code, and `body` says why */
} rm_kind;

typedef struct rm_message {
    rm_kind kind;
    uint64_t caller;
    uint64_t session;
    uint64_t ticket;
    uint64_t value;
    uint64_t expiry; /* of the caller's keys, in milliseconds */
    uint64_t arg_size;
    plait_bytes job;
    plait_bytes arg;
    plait_bytes body;
} rm_message;

static inline bool rm_arg_is_inline(uint64_t arg_size)
{
    return arg_size <= RM_INLINE_ARG_MAX;
}

static inline uint64_t rm_piece_count(uint64_t arg_size)
{
    return (arg_size + RM_PIECE_SIZE - 1) / RM_PIECE_SIZE;
}

static inline size_t rm_piece_size(uint64_t arg_size, uint64_t piece)
{
    const uint64_t left = arg_size - piece * RM_PIECE_SIZE;
    return left < RM_PIECE_SIZE ? (size_t)left : RM_PIECE_SIZE;
}

static inline size_t rm_message_size(const rm_message *message)
{
    return RM_HEADER_SIZE + message->job.size + message->arg.size + message->body.size;
}

void rm_wire_header(unsigned char header[RM_HEADER_SIZE], const rm_message *message);

/* Returns NULL, or what is wrong. The message points into `bytes`. */
const char *rm_wire_parse(rm_message *message, plait_bytes bytes);

#endif
