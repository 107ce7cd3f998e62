/* A worker's desk, where its reply takes shape. At any moment the desk holds enough for another
 * process to finish the reply, should the worker die. Results grow up from a point, and records
 * grow down from it, so that nothing ever has to move. */
#ifndef PL_DESK_H
#define PL_DESK_H

#include "job/executor.h"
#include "worker/descendants.h"
#include "worker/guard.h"
#include "worker/wire.h"

#define PL_DESK_BYTES (PL_CHUNK_BYTES + ((size_t)128 << 10))

typedef struct pl_desk {
    pl_cursor cursor;
    _Atomic uint64_t stop_mark;
    _Atomic uint64_t ticket;
    atomic_size_t records_size;
    atomic_size_t reply_size; /* 0 until a whole reply lies here */
    atomic_size_t last_safe;  /* the highest call whose predecessors' results all lie here */
    size_t results_at;
    size_t out_step;
    double start;
    bool running;
    double timeout; /* the job's, while a chunk runs */
    pl_signal_plan signals;
    pl_descent descent;
    unsigned side; /* a worker may turn to the other while its reply is being read on this one */
    pl_last_words words;
    _Alignas(PL_CACHE_LINE) char sides[2][PL_DESK_BYTES];
} pl_desk;

/* A used desk is as good as new once so many of its first bytes are zeroed. */
#define PL_DESK_HEAD 4096

static inline char *pl_desk_bytes(pl_desk *desk)
{
    return desk->sides[desk->side % 2];
}

/* A reply that is being written: on the desk, or on the heap if it has outgrown that. */
typedef struct pl_draft {
    pl_desk *desk;
    char *results;
    size_t results_size; /* for the whole chunk */
    size_t records_size;
    size_t room; /* for records */
    void **heap; /* its owner frees it */
} pl_draft;

/* These two return false without memory. Once `*heap` is set, add no more calls. */
bool pl_draft_begin(pl_draft *draft, uint64_t ticket, size_t calls, size_t out_step,
                    size_t results_size);
bool pl_draft_add(pl_draft *draft, const pl_reply_record *record);
plait_bytes pl_draft_finish(pl_draft *draft, size_t done, size_t results_size, uint32_t flags);

/* For the transport host table. */
void pl_desk_stop(void *desk, uint64_t stop_mark);
int pl_desk_salvage(void *desk, uint64_t ticket, int status, plait_bytes *reply);

#endif
