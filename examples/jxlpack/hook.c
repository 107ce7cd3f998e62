#include "hook.h"

#include <plait.h>

typedef struct loop {
    JxlParallelRunFunction run;
    void *context;
} loop;

static int run_value(const plait_call *call)
{
    const loop *ours = call->arg;
    ours->run(ours->context, (uint32_t)call->index, call->worker);
    return 0;
}

int jxl_check_plait(void)
{
    const int code = plait_map(&(plait_job){.fn = run_value, .needs = PLAIT_NEED_SHARED_MEMORY});
    if (code != PLAIT_OK || plait_workers() > 0)
        return code;
    return plait_fail(NULL, "libjxl needs a bound on the workers, and a cluster has none");
}

JxlParallelRetCode jxl_run_on_plait(void *runner, void *context, JxlParallelRunInit init,
                                    JxlParallelRunFunction run, uint32_t begin, uint32_t end)
{
    (void)runner;
    /* libjxl makes scratch space for each worker. */
    const unsigned workers = plait_workers();
    if (workers == 0)
        return JXL_PARALLEL_RET_RUNNER_ERROR;
    const JxlParallelRetCode code = init(context, workers);
    if (code != 0)
        return code;
    const plait_job job = {.fn = run_value,
                           .first_index = begin,
                           .count = end - begin,
                           .arg = &(loop){run, context},
                           .needs = PLAIT_NEED_SHARED_MEMORY};
    return plait_map(&job) == PLAIT_OK ? 0 : JXL_PARALLEL_RET_RUNNER_ERROR;
}
