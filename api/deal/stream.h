/* A stream's window: makes blocks of the source's items, and gives their results to the sink. */
#ifndef PL_STREAM_H
#define PL_STREAM_H

#include "deal/source.h"

typedef struct pl_stream pl_stream;

pl_stream *pl_stream_new(pl_source *source);
void pl_stream_free(pl_stream *stream);

/* A block of at most `calls` calls; NULL if the source or the window gives none now. */
pl_block *pl_stream_pull(pl_stream *stream, size_t calls, unsigned workers);
/* How many calls from the item `index` on may be sent now, since their results need room too. */
size_t pl_stream_room(const pl_stream *stream, size_t index, unsigned workers);

/* Those calls have their outcome. The block may be a map's too, and `stream` is then NULL. */
void pl_stream_finished(pl_stream *stream, pl_block *block, size_t from, size_t to);
/* Gives the sink what it may have by now; true if there was any. */
bool pl_stream_drain(pl_stream *stream);

#endif
