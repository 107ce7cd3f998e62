/* OpenMP. Its forms are static, blocks and, for nested loops, tasks. */
#include "bench.h"
#include "runtime.h"

#include <omp.h>

static inline int both(int (*fn)(void *), void *left, void *right)
{
#pragma omp task
    fn(left);
    fn(right);
#pragma omp taskwait
    return 0;
}

static void from_root(int (*fn)(void *), void *context)
{
#pragma omp parallel num_threads(RUNTIME_WORKERS)
#pragma omp single
    fn(context);
}

#include "recursion.h"

static enum { STATIC, BLOCKS, TASKS } chosen;

double runtime_run(const char *form, double (*body)(void))
{
    chosen = strcmp(form, "blocks") == 0 ? BLOCKS : strcmp(form, "tasks") == 0 ? TASKS : STATIC;
    omp_set_max_active_levels(2);
    return body();
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

void runtime_loop(size_t count, range_fn *fn, const void *context)
{
    const size_t block = runtime_part(count, chosen == STATIC ? RUNTIME_WORKERS : RUNTIME_BLOCKS);
    if (chosen == TASKS && omp_in_parallel()) {
#pragma omp taskloop grainsize(1)
        for (size_t i = 0; i < count; i += block)
            fn(context, i, least(i + block, count));
    } else if (chosen == STATIC) {
#pragma omp parallel num_threads(RUNTIME_WORKERS)
        {
            const size_t begin = least((size_t)omp_get_thread_num() * block, count);
            fn(context, begin, least(begin + block, count));
        }
    } else {
#pragma omp parallel for schedule(dynamic) num_threads(RUNTIME_WORKERS)
        for (size_t i = 0; i < count; i += block)
            fn(context, i, least(i + block, count));
    }
}

void runtime_outer_loop(size_t count, range_fn *fn, const void *context)
{
    if (chosen == TASKS) {
#pragma omp parallel num_threads(RUNTIME_WORKERS)
#pragma omp single nowait
        for (size_t i = 0; i < count; i++)
#pragma omp task
            fn(context, i, i + 1);
    } else {
#pragma omp parallel for schedule(dynamic) num_threads((int)least(count, RUNTIME_WORKERS))
        for (size_t i = 0; i < count; i++)
            fn(context, i, i + 1);
    }
}

void runtime_reduce(const reduction *job)
{
    const size_t size = job->size;
    const size_t block =
        runtime_part(job->count, chosen == STATIC ? RUNTIME_WORKERS : RUNTIME_BLOCKS);
    uint64_t *sums = memset(job->sums, 0, size * sizeof *sums);
    omp_set_schedule(chosen == STATIC ? omp_sched_static : omp_sched_dynamic, 1);
#pragma omp parallel for schedule(runtime) reduction(+ : sums[:size]) num_threads(RUNTIME_WORKERS)
    for (size_t i = 0; i < job->count; i += block)
        job->add(job->samples + i, least(block, job->count - i), sums, size);
}

uint64_t runtime_submit(uint64_t first, size_t count)
{
    uint64_t *results = bench_alloc(count, sizeof *results);
#pragma omp parallel num_threads(RUNTIME_WORKERS)
#pragma omp single
    for (size_t i = 0; i < count; i++)
#pragma omp task
        results[i] = small_call(first + i);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += results[i];
    free(results);
    return sum;
}

void runtime_tasks(size_t count, range_fn *fn, const void *context)
{
#pragma omp parallel num_threads(RUNTIME_WORKERS)
#pragma omp single
    for (size_t i = 0; i < count; i++)
#pragma omp task
        fn(context, i, i + 1);
}

void runtime_stream(int batched, size_t window)
{
    (void)batched, (void)window;
    bench_skip("it has no pipeline");
}
