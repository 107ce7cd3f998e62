/* Calls a stream's source, and gathers the items that are in no block yet. */
#ifndef PL_SOURCE_H
#define PL_SOURCE_H

#include "job/job.h"

typedef struct pl_source {
    pl_job *job;
    bool paced;   /* it may have the pacer started, which is a thread */
    size_t index; /* of the next item */
    size_t count; /* of those that are gathered */
    pl_buffer gathered;
    pl_buffer sizes; /* if they vary; each item is then padded */
    bool ended;
    const plait_error *failure;
    bool asleep; /* after PLAIT_AGAIN */
    int fd;
    double ask_at;
    bool resting;
    double rest_until;
    unsigned pauses; /* since it last filled a call */
} pl_source;

/* Gathers up to `wanted` items, those that it has among them. Returns how many may go on now. */
size_t pl_source_read(pl_source *source, size_t wanted);
/* The bytes that the first `count` items take in a block. */
size_t pl_source_bytes(const pl_source *source, size_t count);
/* Makes them the input of a block that has that count, and puts them at `place`, which is aligned.
 */
void pl_source_move(pl_source *source, pl_block *block, char *place);
/* Also makes a failure of the source the job's. */
void pl_source_end(pl_source *source);

/* True once there will be no more items. */
static inline bool pl_source_dry(const pl_source *source)
{
    return source->job->stop_mark != 0 || (source->ended && source->count == 0);
}

/* A source that has kept the thread for a while rests until it is resumed, so that results do not
 * wait for later items. `seconds` is how much longer results are worth waiting for. */
bool pl_source_resting(const pl_source *source, double *seconds);
void pl_source_resume(pl_source *source);

/* After PLAIT_AGAIN: the descriptor to wait for, or -1 and perhaps a time. Then what poll said. */
int pl_source_awaits(const pl_source *source, double *seconds);
void pl_source_woke(pl_source *source, int revents);

/* The error of a source or a sink that has returned `value`, with `mark` from before its call. */
const plait_error *pl_callback_error(uint64_t mark, int value, const char *what, size_t index);

#endif
