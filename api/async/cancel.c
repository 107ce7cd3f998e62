/* Cancelling a future of any kind. */
#include "async/lanes.h"

static pl_outcome cancelled(void)
{
    return pl_outcome_failed(PLAIT_ECANCELLED, "the future was cancelled");
}

static void cancel(plait_future *future)
{
    plait_cancel_trigger(&future->cancel);
    if (future->run == NULL)
        pl_future_end(future, cancelled());
    else if (future->stage == PL_RUNNING)
        return;
    else if (future->antecedent != NULL)
        pl_lane_drop(future, cancelled());
    else
        pl_lane_hurry(future); /* the job still runs, to fill in `status` and `out_bytes` */
}

void plait_future_cancel(plait_future *future)
{
    if (future == NULL)
        return;
    pl_async_lock();
    if (!pl_future_ended(future))
        cancel(future);
    pl_async_unlock();
}
