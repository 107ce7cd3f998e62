/* A lock for a few instructions. It starts zeroed.
 *
 * A forked child finds it free if a thread of the parent had it. What it guards may then be half
 * written, which must do no worse than mislead a job that has lost that thread in any case. */
#ifndef PL_SPIN_H
#define PL_SPIN_H

#include "base/global.h"
#include "common/futex.h"

typedef struct pl_spin {
    atomic_uint taken; /* the holder's pl_fork_stamp, or 0 */
} pl_spin;

static inline void pl_spin_lock(pl_spin *spin)
{
    const unsigned stamp = pl_fork_stamp();
    for (unsigned tries = 0;
         atomic_exchange_explicit(&spin->taken, stamp, memory_order_acquire) == stamp;)
        while (atomic_load_explicit(&spin->taken, memory_order_relaxed) == stamp)
            pl_back_off(tries++);
}

static inline void pl_spin_unlock(pl_spin *spin)
{
    atomic_store_explicit(&spin->taken, 0, memory_order_release);
}

#endif
