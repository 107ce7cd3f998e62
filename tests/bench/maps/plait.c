/* Plait, with its defaults. The environment names the backend and the number of workers. */
#include "bench.h"
#include "runtime.h"

#include <plait.h>

static int by_item;

__attribute__((aligned(64))) static int one_item(const plait_call *call)
{
    const uint32_t salt = *(const uint32_t *)call->arg;
    *(uint32_t *)call->out = work_spin(salt + (uint32_t)call->index, *(const uint32_t *)call->in);
    return 0;
}
PLAIT_TASK(one_item);

static int many_items(const plait_call *call)
{
    const uint32_t salt = *(const uint32_t *)call->arg;
    const work part = {call->in, call->out, call->count, salt + (uint32_t)call->index};
    work_range(&part, 0, part.count);
    return 0;
}
PLAIT_TASK(many_items);

double runtime_run(runtime_split split, unsigned workers, double (*body)(void))
{
    (void)workers;
    by_item = split == SPLIT_ITEM;
    return body();
}

void runtime_map(const work *job)
{
    BENCH_OK(plait_map(&(plait_job){.fn = by_item ? one_item : many_items,
                                    .count = job->count,
                                    .in = job->steps,
                                    .in_size = sizeof *job->steps,
                                    .out = job->out,
                                    .out_size = sizeof *job->out,
                                    .arg = &job->salt,
                                    .arg_size = sizeof job->salt,
                                    .batch = by_item ? 0 : PLAIT_BATCH_AUTO}));
}

static int one_part(const plait_call *call)
{
    const size_t size = call->out_size / sizeof(uint32_t);
    const uint32_t salt = *(const uint32_t *)call->arg;
    runtime_map(&(work){call->in, call->out, size, salt + (uint32_t)(call->index * size)});
    return 0;
}

void runtime_nested(const work *job, size_t parts)
{
    const size_t size = job->count / parts * sizeof(uint32_t);
    BENCH_OK(plait_map(&(plait_job){.fn = one_part,
                                    .count = parts,
                                    .in = job->steps,
                                    .in_size = size,
                                    .out = job->out,
                                    .out_size = size,
                                    .arg = &job->salt}));
}
