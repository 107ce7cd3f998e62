/* Cancelling a future of any kind. */
#include "async/queue.h"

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
        pl_queue_drop(future, cancelled());
    else
        pl_queue_cancelled(future); /* the job still runs, to fill in `status` and `out_bytes` */
}

void plait_future_cancel(plait_future *future)
{
    if (future == NULL)
        return;
    pl_async_lock();
    if (!pl_future_ended(future))
        cancel(future);
    pl_dispatch_and_unlock();
}
