// oneTBB.
#include "runtime.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace
{
using range = tbb::blocked_range<size_t>;
runtime_split chosen;
} // namespace

double runtime_run(runtime_split split, unsigned workers, double (*body)())
{
    chosen = split;
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers);
    return tbb::task_arena(static_cast<int>(workers)).execute(body);
}

void runtime_map(const work *job)
{
    const auto run = [job](const range &part) { work_range(job, part.begin(), part.end()); };
    const range all(0, job->count, chosen == SPLIT_BLOCKS ? runtime_block_size(job) : 1);
    if (chosen == SPLIT_AUTO)
        tbb::parallel_for(all, run);
    else if (chosen == SPLIT_STATIC)
        tbb::parallel_for(all, run, tbb::static_partitioner());
    else
        tbb::parallel_for(all, run, tbb::simple_partitioner());
}

void runtime_nested(const work *job, size_t parts)
{
    tbb::parallel_for(size_t{0}, parts, [job, parts](size_t i) {
        const work part = work_part(job, i, parts);
        runtime_map(&part);
    });
}
