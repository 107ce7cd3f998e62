/* A stream's two ends: makes blocks of the source's items, and gives their results to the sink. */
#ifndef PL_STREAM_H
#define PL_STREAM_H

#include "job/job.h"

typedef struct pl_stream pl_stream;

pl_stream *pl_stream_new(pl_job *job);
/* Also makes a failure of the source the job's. */
void pl_stream_free(pl_stream *stream);

/* A block of at most `calls` calls; NULL if the source or the window gives none now. */
pl_block *pl_stream_pull(pl_stream *stream, size_t calls, unsigned workers);
/* How many calls from the item `index` on may be sent now, since their results need room too. */
size_t pl_stream_room(const pl_stream *stream, size_t index, unsigned workers);
/* True once there will be no more blocks. */
bool pl_stream_dry(const pl_stream *stream);

/* Those calls have their outcome. The block may be a map's too, and `stream` is then NULL. */
void pl_stream_finished(pl_stream *stream, pl_block *block, size_t from, size_t to);
/* Gives the sink what it may have by now; true if there was any. */
bool pl_stream_drain(pl_stream *stream);

/* A source that has kept the thread for a while rests until it is resumed, so that results do not
 * wait for later items. `seconds` is how much longer results are worth waiting for. */
bool pl_stream_resting(const pl_stream *stream, double *seconds);
void pl_stream_resume(pl_stream *stream);

/* After PLAIT_AGAIN: the descriptor to wait for, or -1 and perhaps a time. Then what poll said. */
bool pl_stream_asleep(const pl_stream *stream);
int pl_stream_awaits(const pl_stream *stream, double *seconds);
void pl_stream_woke(pl_stream *stream, int revents);

#endif
