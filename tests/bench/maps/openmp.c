/* OpenMP: libgomp when GCC builds this, and LLVM's libomp when clang does. */
#include "runtime.h"

#include <omp.h>

static runtime_split chosen;

double runtime_run(runtime_split split, unsigned workers, double (*body)(void))
{
    chosen = split;
    omp_set_num_threads((int)workers);
    return body();
}

static void map_static(const work *job)
{
#pragma omp parallel
    {
        const size_t thread = (size_t)omp_get_thread_num();
        const size_t threads = (size_t)omp_get_num_threads();
        work_range(job, job->count * thread / threads, job->count * (thread + 1) / threads);
    }
}

static void map_items(const work *job)
{
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < job->count; i++)
        work_item(job, i);
}

static void map_blocks(const work *job)
{
    const size_t size = runtime_block_size(job);
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < job->count; i += size)
        work_range(job, i, i + size < job->count ? i + size : job->count);
}

void runtime_map(const work *job)
{
    (chosen == SPLIT_ITEM ? map_items : chosen == SPLIT_BLOCKS ? map_blocks : map_static)(job);
}

void runtime_nested(const work *job, size_t parts)
{
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < parts; i++) {
        const work part = work_part(job, i, parts);
        runtime_map(&part);
    }
}
