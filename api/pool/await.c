#include "pool/await.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/futex.h"

#include <plait/plugin.h>

#include <limits.h>
#include <sched.h>

/* A waiter spins and then yields before it sleeps. A helper that had to be woken ends one wake-up
 * later than the caller, and a caller that slept would pay for a second one. */
#define SPIN_SECONDS 20e-6
#define YIELD_SECONDS 300e-6
#define LOOK_SECONDS 1e-6

void pl_budget_wake_slowly(pl_budget *budget)
{
    uint32_t wakes = atomic_load(&budget->wakes);
    if (wakes % 2 == 1 && atomic_compare_exchange_strong(&budget->wakes, &wakes, wakes + 1))
        pl_futex_wake(&budget->wakes, INT_MAX);
}

static bool done_within(const pl_awaited *awaited, double seconds)
{
    for (double until = 0; !awaited->done(awaited->argument); plait_cpu_pause()) {
        const double now = pl_now();
        if (until == 0)
            until = now + seconds;
        else if (now >= until)
            return false;
    }
    return true;
}

/* Returns whether it ran anything. */
static bool help(const pl_awaited *awaited)
{
    pl_search search;
    pl_grant grant;
    pl_search_begin(&search, awaited->board != NULL ? atomic_load(awaited->board) : NULL);
    do {
        if (!pl_search_next(&search) ||
            (!pl_search_proven(&search) && done_within(awaited, PL_HEAD_START)))
            return false;
    } while (!pl_search_lasts(&search) || !pl_search_take(&search, awaited->frame, &grant));

    /* That work's errors are its own caller's. */
    const plait_error *error = pl_error_save();
    const uint64_t mark = pl_error_mark();
    grant.run(&grant);
    pl_error_restore(error);
    pl_self.errors = mark;
    return true;
}

bool pl_await(const pl_awaited *awaited)
{
    _Atomic uint32_t *wakes = &awaited->budget->wakes;
    for (double since = 0; !done_within(awaited, LOOK_SECONDS);) {
        if (awaited->stamp != pl_fork_stamp())
            return false;
        const double now = pl_now();
        since = since > 0 ? since : now;
        const bool tired = now - since >= YIELD_SECONDS;
        const uint32_t seen = tired ? atomic_fetch_or(wakes, 1) | 1 : 0;
        if (help(awaited)) {
            since = 0;
        } else if (tired && !awaited->done(awaited->argument)) {
            pl_futex_wait(wakes, seen, PLAIT_FOREVER);
            since = pl_now() - (YIELD_SECONDS - SPIN_SECONDS);
        } else if (now - since >= SPIN_SECONDS) {
            sched_yield();
        }
    }
    return true;
}
