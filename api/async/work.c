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

int pl_work_prepare(plait_future *work, pl_outcome (*run)(plait_future *work))
{
    plait_scope *scope = pl_scope_current();
    if (scope->error != NULL)
        return pl_fail_with(scope->error);
    work->run = run;
    work->scope = pl_scope_keep(scope);
    work->float_mode = pl_float_mode();
    const pl_frame *frame = pl_self.context.frame;
    if (frame != NULL) {
        work->item_scopes[0] = pl_scope_keep(frame->scope);
        while (frame->parent != NULL)
            frame = frame->parent;
        work->item_scopes[1] = pl_scope_keep(frame->scope);
    }
    return PLAIT_OK;
}

static void thread_ends(void)
{
    plait_future *work = pl_future_of(&current.hold);
    current.hold.resource = 0;
    if (work != NULL)
        current.finish(work, pl_outcome_failed(PLAIT_ELOST, "a background thread was ended "
                                                            "from within a callback"));
}

pl_outcome pl_work_run(plait_future *work, pl_finish_fn *finish, void (*on_stall)(pl_hold *, bool))
{
    /* Work that an item starts nests as the item's own maps do, but its starter is not blocked. */
    const pl_frame outermost = {.scope = work->item_scopes[1]};
    const pl_frame innermost = {.parent = &outermost, .scope = work->item_scopes[0]};
    current.hold = (pl_hold){.resource = (uintptr_t)work,
                             .stamp = pl_fork_stamp(),
                             .kind = PL_HOLD_WORK,
                             .on_stall = on_stall};
    pl_self.context = (pl_context){.frame = innermost.scope != NULL ? &innermost : NULL,
                                   .scope = work->scope,
                                   .lineage.running = &current.hold};
    pl_float_mode_set(work->float_mode);
    current.finish = finish;
    pl_at_thread_exit(PL_EXIT_ASYNC, thread_ends);

    const pl_outcome outcome = work->run(work);

    atomic_store_explicit(&current.hold.resource, 0, memory_order_relaxed);
    if (pl_self.context.held != NULL)
        pl_locks_abandon();
    pl_scope_unwind();
    pl_self.context = (pl_context){0};
    pl_error_clear();
    return outcome;
}
