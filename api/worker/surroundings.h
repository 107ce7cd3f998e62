/* What a worker takes on of its job's caller, whichever transport brought the job. */
#ifndef PL_SURROUNDINGS_H
#define PL_SURROUNDINGS_H

#include "common/buffer.h"

#include <locale.h>

enum { PL_LOCALE_CATEGORIES = 6, PL_LOCALE_NAME = 64, PL_UMASK_UNKNOWN = 01000 };

typedef struct pl_surroundings {
    bool known;       /* not if the caller is of the first release */
    uint64_t blocked; /* signals, as pl_signal_bit has them */
    uint64_t ignored;
    uint64_t caught;
    uint64_t umask;
    char locale[PL_LOCALE_CATEGORIES][PL_LOCALE_NAME];
    uint64_t digest;     /* of what only a new worker can take on; it is not sent */
    locale_t own_locale; /* the calling thread's, which only a fork of the caller can use; or 0 */
} pl_surroundings;

void pl_surroundings_capture(pl_surroundings *callers);
void pl_surroundings_write(pl_buffer *out, const pl_surroundings *callers);
/* What it cannot read is not known. More may follow, for a later release to use. */
void pl_surroundings_read(pl_surroundings *callers, plait_bytes bytes);

/* What the worker had before a chunk. */
typedef struct pl_stay {
    const pl_surroundings *callers;
    bool isolated;
    uint64_t blocked;
    uint64_t defaulted; /* signals that had their default action, and are now ignored */
    uint64_t umask;
    locale_t locale;
    locale_t made;
    int cancel_state;
} pl_stay;

/* Around a chunk, on the thread that runs it. A process that is not an `isolated` worker keeps its
 * signal handlers and its global locale. `timed` is for a job with a timeout. */
void pl_surroundings_enter(pl_stay *stay, const pl_surroundings *callers, bool isolated,
                           bool timed);
void pl_surroundings_leave(const pl_stay *stay);

#endif
