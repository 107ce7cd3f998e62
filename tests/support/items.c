#include "support/items.h"

#include <stdio.h>

int triple(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        ((uint64_t *)call->out)[i] = 3 * (call->index + i) + 1;
    return 0;
}
PLAIT_TASK(triple);

int triple_or_fail(const plait_call *call)
{
    const size_t bad = *(const size_t *)call->arg;
    return bad - call->index < call->count ? plait_fail(call, "bad row %zu", bad) : triple(call);
}

int add_two(const plait_call *call)
{
    const uint64_t *pair = call->in;
    *(uint64_t *)call->out = pair[0] + pair[1];
    return 0;
}

int do_nothing(const plait_call *call)
{
    (void)call;
    return 0;
}

plait_job triple_job(size_t count)
{
    return (plait_job){.fn = triple,
                       .count = count,
                       .out = test_shared((count + 1) * sizeof(uint64_t)),
                       .out_size = sizeof(uint64_t)};
}

plait_job sum_job(size_t count)
{
    plait_job job = triple_job(count);
    job.combine = add_two;
    return job;
}

void assert_tripled(const plait_job *job)
{
    uint64_t *results = job->out;
    for (size_t i = 0; i < job->count; i++)
        if (results[i] != 3 * (job->first_index + i) + 1)
            cr_assert_fail("result %zu is wrong", i);
    memset(results, 0, job->count * sizeof *results);
}
