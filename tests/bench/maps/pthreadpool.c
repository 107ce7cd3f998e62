/* pthreadpool. With POOL_YIELDS in the environment, its workers sleep between loops. */
#include "bench.h"
#include "runtime.h"

#include <pthreadpool.h>

static pthreadpool_t pool;
static runtime_split chosen;
static uint32_t flags;

double runtime_run(runtime_split split, unsigned workers, double (*body)(void))
{
    chosen = split;
    flags = getenv("POOL_YIELDS") != NULL ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0;
    pool = pthreadpool_create(workers);
    BENCH_CHECK(pool != NULL, "pthreadpool_create failed");
    return body();
}

static void run_tile(void *job, size_t begin, size_t size)
{
    work_range(job, begin, begin + size);
}

void runtime_map(const work *job)
{
    if (chosen == SPLIT_ITEM) {
        pthreadpool_parallelize_1d(pool, (pthreadpool_task_1d_t)work_item, (void *)job, job->count,
                                   flags);
        return;
    }
    const size_t threads = pthreadpool_get_threads_count(pool);
    const size_t tile =
        chosen == SPLIT_STATIC ? (job->count + threads - 1) / threads : runtime_block_size(job);
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, (void *)job, job->count, tile, flags);
}

void runtime_nested(const work *job, size_t parts)
{
    (void)job, (void)parts;
    bench_skip("it cannot nest");
}
