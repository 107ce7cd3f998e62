#include "common/fork_bar.h"

#include "common/futex.h"

#include <plait/base.h>

#include <limits.h>

/* The bits below this one count the threads that are in a section. */
#define CLOSED 0x80000000U

static void add_when_open(pl_fork_bar *bar, uint32_t amount)
{
    for (;;) {
        uint32_t seen = atomic_load(&bar->word);
        if (seen & CLOSED)
            pl_futex_wait(&bar->word, seen, PLAIT_FOREVER);
        else if (atomic_compare_exchange_weak(&bar->word, &seen, seen + amount))
            return;
    }
}

void pl_fork_bar_enter(pl_fork_bar *bar)
{
    add_when_open(bar, 1);
}

void pl_fork_bar_leave(pl_fork_bar *bar)
{
    if (atomic_fetch_sub(&bar->word, 1) == CLOSED + 1)
        pl_futex_wake(&bar->word, INT_MAX);
}

void pl_fork_bar_close(pl_fork_bar *bar)
{
    add_when_open(bar, CLOSED);
    for (uint32_t seen; (seen = atomic_load(&bar->word)) != CLOSED;)
        pl_futex_wait(&bar->word, seen, PLAIT_FOREVER);
}

void pl_fork_bar_open(pl_fork_bar *bar)
{
    atomic_store(&bar->word, 0);
    pl_futex_wake(&bar->word, INT_MAX);
}
