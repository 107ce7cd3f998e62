/* Runs a chunk's calls in stretches, and looks at the clock between them. */
#ifndef PL_PACE_H
#define PL_PACE_H

#include "job/executor.h"

typedef struct pl_pace {
    double start;
    double budget; /* seconds */
    bool alone;    /* no other worker could take the calls that this one gives back */
    size_t stretch;
    double now; /* when the stretch began */
    struct pl_paced *paced;
} pl_pace;

/* Sets the cursor's limit for the next stretch. False at `end`, or well over the budget. The limit
 * may fall to 0 during the stretch. */
bool pl_pace_next(pl_pace *pace, pl_cursor *cursor, size_t at, size_t end);
/* The same for whoever reads a clock itself: returns `calls`, or 1 if a stretch that lasts would
 * not be ended. */
size_t pl_pace_stretch(pl_pace *pace, pl_cursor *cursor, size_t at, size_t calls);
/* Must follow either, while the cursor is still there. */
void pl_pace_end(pl_pace *pace);

#endif
