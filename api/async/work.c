#include "async/work.h"

#include "base/error.h"
#include "base/global.h"
#include "common/float.h"
#include "lock/jobs.h"
#include "settings/scope.h"

static PL_THREAD_LOCAL struct {
    pl_hold hold; /* its resource is the work, or 0 */
    pl_finish_fn *finish;
} current;

static void thread_ends(void)
{
    plait_future *work = pl_future_of(&current.hold);
    current.hold.resource = 0;
    if (work != NULL)
        current.finish(work, pl_outcome_failed(PLAIT_ELOST, "a background thread was ended "
                                                            "from within a callback"));
}

/* Work that an item starts nests as the item's own maps do, but its starter is not blocked. */
__attribute__((noinline)) static void run_in_item(plait_future *work, struct pl_single *latest,
                                                  pl_outcome *outcome)
{
    const pl_frame outermost = {.scope = work->origin->item_scopes[1]};
    const pl_frame innermost = {.parent = &outermost, .scope = work->origin->item_scopes[0]};
    pl_self.context.frame = &innermost;
    work->origin->type->run(work, latest, outcome);
    pl_self.context.frame = NULL;
}

void pl_work_prepare(pl_finish_fn *finish, void (*on_stall)(pl_hold *, bool))
{
    current.hold = (pl_hold){.stamp = pl_fork_stamp(), .kind = PL_HOLD_WORK, .on_stall = on_stall};
    current.finish = finish;
    pl_at_thread_exit(PL_EXIT_ASYNC, thread_ends);
}

void pl_work_run(plait_future *work, struct pl_single *latest, pl_outcome *outcome)
{
    const pl_origin *origin = work->origin;
    atomic_store_explicit(&current.hold.resource, (uintptr_t)work, memory_order_relaxed);
    pl_self.context = (pl_context){.scope = origin->scope, .lineage.running = &current.hold};
    pl_float_mode_set(origin->float_mode);
    *outcome = (pl_outcome){0};

    if (origin->item_scopes[0] != NULL)
        run_in_item(work, latest, outcome);
    else
        origin->type->run(work, latest, outcome);

    atomic_store_explicit(&current.hold.resource, 0, memory_order_relaxed);
    if (pl_self.context.held != NULL)
        pl_locks_abandon();
    if (pl_self.context.pushed > 0)
        pl_scope_unwind();
    pl_self.context = (pl_context){0};
    if (pl_self.error != NULL)
        pl_error_clear();
}
