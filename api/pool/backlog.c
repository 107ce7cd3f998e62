#include "pool/backlog.h"

#include "common/clock.h"
#include "pool/board.h"
#include "pool/fence.h"

#include <plait/plugin.h>

/* An owner that still divides its work answers sooner than the system call would return. */
#define HEED_SECONDS 2e-6

bool pl_backlog_pays(void)
{
    return pl_board_latest_is_open() && pl_fence_available();
}

bool pl_backlog_reclaim(pl_backlog *backlog, const pl_pending *work)
{
    pl_backlog_heed(backlog);
    pl_spin_lock(&backlog->lock);
    const bool taken = atomic_load_explicit(&backlog->last_taken, memory_order_relaxed) == work;
    if (taken)
        atomic_store_explicit(&backlog->last_taken, work->older, memory_order_relaxed);
    else if (backlog->next == work)
        backlog->next = NULL;
    else if (work->older != NULL)
        work->older->newer = NULL;
    pl_spin_unlock(&backlog->lock);
    return !taken;
}

static bool is_heeded_soon(const pl_backlog *backlog)
{
    for (const double end = pl_now() + HEED_SECONDS;
         !atomic_load_explicit(&backlog->heeded, memory_order_acquire); plait_cpu_pause())
        if (pl_now() >= end)
            return false;
    return true;
}

bool pl_backlog_list(pl_backlog *backlog)
{
    if (backlog->listed)
        return true;
    backlog->closed = 1;
    if (!is_heeded_soon(backlog) && !pl_fence_others()) {
        pl_can_fence = false; /* it has been forbidden since */
        return false;
    }
    pl_spin_lock(&backlog->lock);
    for (pl_pending *work = atomic_load_explicit(&backlog->newest, memory_order_acquire);
         work != NULL; work = work->older) {
        work->newer = backlog->next;
        backlog->next = work;
    }
    pl_spin_unlock(&backlog->lock);
    backlog->listed = true;
    return true;
}

pl_pending *pl_backlog_lock(pl_backlog *backlog)
{
    pl_spin_lock(&backlog->lock);
    return backlog->next;
}

void pl_backlog_unlock(pl_backlog *backlog, bool taking)
{
    if (taking) {
        /* Release: a child that is forked meanwhile finds it either free or handed over whole. */
        atomic_store_explicit(&backlog->last_taken, backlog->next, memory_order_release);
        backlog->next = backlog->next->newer;
    }
    pl_spin_unlock(&backlog->lock);
}
