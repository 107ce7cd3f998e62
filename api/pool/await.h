/* Waiting for threads that run parts of one's own work. */
#ifndef PL_AWAIT_H
#define PL_AWAIT_H

#include "pool/board.h"

typedef struct pl_awaited {
    /* Reads with sequential consistency. Whoever makes it true then calls pl_budget_wake. */
    bool (*done)(void *argument);
    void *argument;
    pl_budget *budget;
    const pl_frame *frame;    /* that the others run in */
    pl_board *_Atomic *board; /* optional: where their postings most likely are */
    unsigned stamp;           /* pl_fork_stamp from before they came */
} pl_awaited;

/* Meanwhile it helps with work that descends from the frame. It may hold locks, but that work must
 * end before this wait does in any case. False in a forked child, which lacks the others. */
bool pl_await(const pl_awaited *awaited);

void pl_budget_wake_slowly(pl_budget *budget);

/* Follows a posting, or the end of something that is awaited. */
static inline void pl_budget_wake(pl_budget *budget)
{
    /* Sequentially consistent: a waiter makes this odd, and then looks for either once more. */
    if (__builtin_expect(atomic_load(&budget->wakes) % 2 == 1, 0))
        pl_budget_wake_slowly(budget);
}

#endif
