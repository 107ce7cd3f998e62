/* pthreadpool, which has flat loops only. Its forms are static, blocks and item. */
#include "bench.h"
#include "runtime.h"

#include <pthreadpool.h>

static int both(int (*fn)(void *), void *left, void *right)
{
    (void)fn, (void)left, (void)right;
    bench_skip("it cannot recurse");
}

static void from_root(int (*fn)(void *), void *context)
{
    fn(context);
}

#include "recursion.h"

static pthreadpool_t pool;
static size_t parts;

double runtime_run(const char *form, double (*body)(void))
{
    parts = strcmp(form, "blocks") == 0 ? RUNTIME_BLOCKS
            : strcmp(form, "item") == 0 ? SIZE_MAX / 2
                                        : RUNTIME_WORKERS;
    pool = pthreadpool_create(RUNTIME_WORKERS);
    BENCH_CHECK(pool != NULL, "pthreadpool_create failed");
    return body();
}

typedef struct loop {
    range_fn *fn;
    const void *context;
} loop;

static void run_tile(void *context, size_t begin, size_t size)
{
    const loop *ours = context;
    ours->fn(ours->context, begin, begin + size);
}

void runtime_loop(size_t count, range_fn *fn, const void *context)
{
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, &(loop){fn, context}, count,
                                       runtime_part(count, parts), 0);
}

void runtime_outer_loop(size_t count, range_fn *fn, const void *context)
{
    (void)count, (void)fn, (void)context;
    bench_skip("it cannot nest");
}

/* A tile does not know its thread, so each worker has one tile and its own sums. */
static uint64_t *second_sums;

static void add_half(void *context, size_t begin, size_t count)
{
    const reduction *job = context;
    uint64_t *sums = memset(begin == 0 ? job->sums : second_sums, 0, job->size * sizeof *sums);
    job->add(job->samples + begin, count, sums, job->size);
}

void runtime_reduce(const reduction *job)
{
    _Static_assert(RUNTIME_WORKERS == 2, "there are two sets of sums");
    if (second_sums == NULL)
        second_sums = bench_alloc(job->size + 8, sizeof *second_sums);
    pthreadpool_parallelize_1d_tile_1d(pool, add_half, (void *)job, job->count,
                                       runtime_part(job->count, RUNTIME_WORKERS), 0);
    add_sums(job->sums, job->sums, second_sums, job->size);
}

uint64_t runtime_submit(uint64_t first, size_t count)
{
    (void)first, (void)count;
    bench_skip("it has no tasks");
}

void runtime_tasks(size_t count, range_fn *fn, const void *context)
{
    (void)count, (void)fn, (void)context;
    bench_skip("it has no tasks");
}

void runtime_stream(int batched, size_t window)
{
    (void)batched, (void)window;
    bench_skip("it has no pipeline");
}
