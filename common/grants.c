#include "common/grants.h"

#include "common/clock.h"
#include "common/futex.h"

#include <limits.h>
#include <stdio.h>

/* A try waits this long for a fellow reader to let go of the mutex, and looks this often whether a
 * writer has it by now. */
#define PATIENCE 1.0
#define MOMENT 0.001

#define WHO "a thread of this process"

/* A grant takes more than a nanosecond, so tokens go on rising when a name is opened again. */
void pl_grants_init(pl_grants *grants)
{
    *grants = (pl_grants){.count = pl_nanoseconds(CLOCK_MONOTONIC) * 2};
}

static bool has_writer(const pl_grants *grants)
{
    return atomic_load(&grants->count) % 2 != 0;
}

/* A claim has a state while it counts among the waiting writers. */
void pl_grants_withdraw(plait_lock_claim *claim)
{
    pl_grants *grants = claim->state;
    claim->state = NULL;
    if (grants != NULL && atomic_fetch_sub(&grants->writers, 1) == 1)
        pl_futex_wake(&grants->writers, INT_MAX);
}

/* The next two are called with the mutex, and give PLAIT_ETIMEOUT if the claim must wait. */
static int admit_writer(pl_grants *grants, plait_lock_claim *claim)
{
    if (atomic_load(&grants->readers) == 0) {
        pl_grants_withdraw(claim);
        pl_grants_begin(grants, claim, true);
        return PLAIT_OK;
    }
    if (claim->state == NULL && !claim->once) {
        claim->state = grants;
        atomic_fetch_add(&grants->writers, 1);
    }
    return PLAIT_ETIMEOUT;
}

static int admit_reader(pl_grants *grants, plait_lock_claim *claim)
{
    if (grants->slots != claim->slots && atomic_load(&grants->readers) != 0) {
        claim->other_slots = grants->slots;
        return PLAIT_EINVAL;
    }
    if (atomic_load(&grants->writers) != 0 && !claim->overtakes)
        return PLAIT_ETIMEOUT;
    grants->slots = claim->slots;
    atomic_fetch_add(&grants->readers, 1);
    pl_grants_begin(grants, claim, false);
    return PLAIT_OK;
}

int pl_grants_admit(plait_lock_claim *claim, const pl_grants_mutex *mutex)
{
    pl_grants *grants = claim->lock;
    const int code = claim->shared ? admit_reader(grants, claim) : admit_writer(grants, claim);
    if (code == PLAIT_OK)
        return claim->shared ? mutex->unlock(grants) : PLAIT_OK;
    mutex->unlock(grants);
    return code;
}

int pl_grants_insist(plait_lock_claim *claim, const pl_grants_mutex *mutex)
{
    for (const double end = pl_now() + PATIENCE; !has_writer(claim->lock) && pl_now() < end;)
        if (mutex->lock(claim->lock, MOMENT))
            return pl_grants_admit(claim, mutex);
    return PLAIT_ETIMEOUT;
}

int pl_grants_wait(plait_lock_claim *claim, double timeout, const pl_grants_mutex *mutex)
{
    pl_grants *grants = claim->lock;
    _Atomic uint32_t *others = claim->shared ? &grants->writers : &grants->readers;
    bool locked = mutex->lock(grants, 0);
    int code = locked ? pl_grants_admit(claim, mutex) : PLAIT_ETIMEOUT;
    for (const double end = code == PLAIT_ETIMEOUT ? pl_now() + timeout : 0;
         code == PLAIT_ETIMEOUT && (timeout = end - pl_now()) > 0;) {
        const uint32_t count = atomic_load(others);
        if (locked && count != 0)
            pl_futex_wait(others, count, timeout);
        locked = mutex->lock(grants, end - pl_now());
        if (locked)
            code = pl_grants_admit(claim, mutex);
    }
    return code;
}

int pl_grants_leave(pl_grants *grants)
{
    if (atomic_fetch_sub(&grants->readers, 1) == 1 && atomic_load(&grants->writers) != 0)
        pl_futex_wake(&grants->readers, INT_MAX);
    return PLAIT_OK;
}

int pl_grants_owner(void *lock, const char *name, char *text, size_t size)
{
    (void)name;
    snprintf(text, size, "%s", has_writer(lock) ? WHO : "");
    return PLAIT_OK;
}

int pl_grants_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context)
{
    (void)name;
    const pl_grants *grants = lock;
    for (uint32_t count = atomic_load(&grants->readers); count > 0; count--)
        each(WHO, context);
    return PLAIT_OK;
}
