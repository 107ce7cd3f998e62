/* The fast paths that need pl_fence_others, in a process that had threads before the pool did. */
#ifndef PL_FENCE_H
#define PL_FENCE_H

#include "common/thread.h"

void pl_fence_missed(void);

/* Whether a thief could fence this thread. If many ask in vain, the process registers for that. */
static inline bool pl_fence_available(void)
{
    if (__builtin_expect(atomic_load_explicit(&pl_can_fence, memory_order_relaxed), 1))
        return true;
    pl_fence_missed();
    return false;
}

#endif
