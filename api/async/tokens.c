/* A trigger may come from a signal handler, and so cannot take the lock. Instead one thread looks
 * at the tokens, for as long as any job that has one is queued. */
#include "async/tokens.h"

#include "async/lanes.h"
#include "common/fd.h"

#define PERIOD 0.05

static LIST_HEAD(, plait_future) listed;
static bool watched;
static bool added_triggered;

void pl_tokens_add(plait_future *work)
{
    LIST_INSERT_HEAD(&listed, work, with_token);
    added_triggered |= pl_cancel_triggered(work->cancel.parent);
}

const plait_future *pl_tokens_unwatched(void)
{
    return watched ? NULL : LIST_FIRST(&listed);
}

void pl_tokens_watched(void)
{
    watched = true;
}

static void hurry_triggered(void)
{
    added_triggered = false;
    for (plait_future *work = LIST_FIRST(&listed), *next; work != NULL; work = next) {
        next = LIST_NEXT(work, with_token);
        if (pl_cancel_triggered(work->cancel.parent))
            pl_lane_hurry(work);
    }
}

void pl_tokens_watch(void *unused)
{
    (void)unused;
    pl_async_lock();
    /* The list may be long, so it is searched only after some token was triggered. */
    for (unsigned seen = pl_cancel_triggers - 1; !LIST_EMPTY(&listed);) {
        const unsigned triggers = pl_cancel_triggers;
        if (triggers != seen || added_triggered)
            hurry_triggered();
        seen = triggers;
        pl_async_unlock();
        pl_poll(NULL, 0, PERIOD);
        pl_async_lock();
    }
    watched = false;
    pl_async_unlock();
}

void pl_tokens_forget(void)
{
    LIST_INIT(&listed);
    watched = false;
}
