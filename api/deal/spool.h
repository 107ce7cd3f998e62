/* Text that waits for its turn: a little in memory, and the rest in one temporary file. */
#ifndef PL_SPOOL_H
#define PL_SPOOL_H

#include "common/buffer.h"

#include <sys/types.h>

/* Starts zeroed, but for an `fd` of -1. */
typedef struct pl_spool {
    int fd;
    off_t end;
    size_t extents; /* that are in use */
    size_t memory;  /* that the tails of all texts take */
    char *scratch;
} pl_spool;

/* Starts zeroed. */
typedef struct pl_spooled {
    pl_buffer extents; /* where its start lies in the file */
    pl_buffer tail;
} pl_spooled;

static inline bool pl_spooled_is_empty(const pl_spooled *text)
{
    return text->extents.size == 0 && text->tail.size == 0;
}

int pl_spool_add(pl_spool *spool, pl_spooled *text, plait_bytes bytes);
/* The text is complete, and may have to wait long. */
int pl_spool_shelve(pl_spool *spool, pl_spooled *text);
/* Hands `put` the text in pieces, until that fails. */
int pl_spool_read(pl_spool *spool, const pl_spooled *text,
                  int (*put)(void *context, plait_bytes piece), void *context);
void pl_spool_drop(pl_spool *spool, pl_spooled *text);
void pl_spool_free(pl_spool *spool);

#endif
