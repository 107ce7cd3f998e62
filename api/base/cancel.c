/* A token is a flag, and a bell for those who sleep. The bell is stored
 * with the count of forks: a child must neither ring its parent's bell nor listen to it. */
#include "base/cancel.h"

#include "base/error.h"
#include "base/global.h"
#include "common/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

atomic_uint pl_cancel_triggers;

static int own_fd(uint64_t bell)
{
    return bell != 0 && bell >> 32 == pl_forks ? (int)(uint32_t)bell : -1;
}

int plait_cancel_new(plait_cancel **cancel)
{
    if (cancel == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_cancel_new: the place for the token is NULL");
    *cancel = calloc(1, sizeof **cancel);
    return *cancel != NULL ? PLAIT_OK : pl_fail_memory();
}

void pl_cancel_destroy(plait_cancel *cancel)
{
    /* Whoever saw the flag may get here while the trigger is still ringing. */
    while (atomic_load(&cancel->ringing) == pl_fork_stamp())
        sched_yield();
}

void plait_cancel_free(plait_cancel *cancel)
{
    if (cancel != NULL)
        pl_cancel_destroy(cancel);
    free(cancel);
}

void plait_cancel_trigger(plait_cancel *cancel)
{
    if (cancel == NULL || atomic_load(&cancel->triggered))
        return;
    const bool first = atomic_exchange(&cancel->ringing, pl_fork_stamp()) != pl_fork_stamp();
    atomic_store(&cancel->triggered, true);
    pl_cancel_triggers++;
    if (!first)
        return;
    const int fd = own_fd(atomic_load(&cancel->bell));
    if (fd >= 0)
        pl_bell_ring(fd);
    atomic_store(&cancel->ringing, 0);
}

int plait_cancel_triggered(const plait_cancel *cancel)
{
    return pl_cancel_triggered(cancel);
}

int pl_cancel_listen(plait_cancel *cancel, int *fd)
{
    pl_global_lock(PL_GLOBAL_WAITS);
    *fd = own_fd(atomic_load(&cancel->bell));
    if (*fd < 0 && (*fd = pl_bell_open()) >= 0) {
        cancel->listeners = 0;
        atomic_store(&cancel->bell, (uint64_t)pl_forks << 32 | (uint32_t)*fd);
    }
    const int number = errno;
    if (*fd >= 0)
        cancel->listeners++;
    pl_global_unlock(PL_GLOBAL_WAITS);
    if (*fd < 0)
        return pl_fail_errno(number, "cannot make a descriptor for a cancel token");
    if (atomic_load(&cancel->triggered))
        pl_bell_ring(*fd);
    return PLAIT_OK;
}

void pl_cancel_leave(plait_cancel *cancel)
{
    pl_global_lock(PL_GLOBAL_WAITS);
    int fd = --cancel->listeners == 0 ? own_fd(atomic_exchange(&cancel->bell, 0)) : -1;
    pl_global_unlock(PL_GLOBAL_WAITS);
    /* A trigger may have read the descriptor before it was taken away. */
    pl_cancel_destroy(cancel);
    pl_close(&fd);
}
