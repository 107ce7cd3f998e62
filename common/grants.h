/* Tokens and the owner, for a lock that lives in one process and is forgotten when it is closed. */
#ifndef PL_GRANTS_H
#define PL_GRANTS_H

#include <plait/plugin.h>

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

/* Only the holder writes it: the latest token, doubled, plus 1 while the lock is held. */
typedef _Atomic uint64_t grant_count;

/* A grant takes more than a nanosecond, so tokens go on rising when a name is opened again. */
static inline void grants_init(grant_count *grants)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    atomic_init(grants, ((uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec) * 2);
}

static inline int grants_begin(grant_count *grants, plait_lock_claim *claim)
{
    claim->token = atomic_load_explicit(grants, memory_order_acquire) / 2 + 1;
    atomic_store_explicit(grants, claim->token * 2 + 1, memory_order_relaxed);
    return PLAIT_OK;
}

static inline void grants_end(grant_count *grants, const plait_lock_claim *claim)
{
    atomic_store_explicit(grants, claim->token * 2, memory_order_release);
}

static inline int grants_owner(grant_count *grants, char *text, size_t size)
{
    snprintf(text, size, "%s", atomic_load(grants) % 2 != 0 ? "a thread of this process" : "");
    return PLAIT_OK;
}

#endif
