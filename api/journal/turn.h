/* One run of one job in a journal, and the writing of its records. */
#ifndef PL_JOURNAL_TURN_H
#define PL_JOURNAL_TURN_H

#include "journal/directory.h"

#include "common/futex.h"

typedef struct pl_turn {
    pl_journal *journal;
    pl_job_record job;
    uint64_t salt;   /* a second hash of what the key is made of */
    uint64_t offset; /* of the job's record; 0 until pl_turn_begin */
} pl_turn;

/* What identifies a unit, given its place: `count` items whose bytes are `in`. */
static inline uint64_t pl_turn_digest(const pl_turn *turn, size_t count, plait_bytes in)
{
    return pl_hash(turn->salt + count, in.data, in.size);
}

/* Must come before the first unit. A job that only takes up results writes nothing. */
int pl_turn_begin(pl_turn *turn);

/* Gathers one thread's neighbouring units into a record. Starts zeroed, but for the first two. */
typedef struct pl_pen {
    _Alignas(PL_CACHE_LINE) const pl_turn *turn;
    uint32_t kind;
    pl_buffer record;
    size_t index;
    size_t count;
    size_t room; /* units that are left in the group */
} pl_pen;

int pl_pen_add(pl_pen *pen, size_t index, size_t count, plait_bytes in, plait_bytes result);
int pl_pen_flush(pl_pen *pen);
/* Flushes, unless units come so fast that a write for each would show. */
int pl_pen_pace(pl_pen *pen);

#endif
