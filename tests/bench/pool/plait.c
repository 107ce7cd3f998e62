/* Plait. Its loops have automatic batches, except in the form "wide". The environment has its
 * settings. */
#include "bench.h"
#include "runtime.h"

#include <plait.h>

#define both plait_both

static void from_root(int (*fn)(void *), void *context)
{
    BENCH_OK(fn(context));
}

#include "recursion.h"

static size_t loop_batch = PLAIT_BATCH_AUTO;

double runtime_run(const char *form, double (*body)(void))
{
    if (strcmp(form, "wide") == 0)
        loop_batch = PLAIT_BATCH_WIDE;
    return body();
}

typedef struct loop {
    range_fn *fn;
    const void *context;
} loop;

static int run_range(const plait_call *call)
{
    const loop *ours = call->arg;
    ours->fn(ours->context, call->index, call->index + call->count);
    return 0;
}

void runtime_loop(size_t count, range_fn *fn, const void *context)
{
    BENCH_OK(plait_map(&(plait_job){.fn = run_range,
                                    .count = count,
                                    .arg = &(loop){fn, context},
                                    .batch = loop_batch,
                                    .needs = PLAIT_NEED_SHARED_MEMORY}));
}

void runtime_outer_loop(size_t count, range_fn *fn, const void *context)
{
    runtime_loop(count, fn, context);
}

static int add_samples(const plait_call *call)
{
    const reduction *job = call->arg;
    job->add(call->in, call->count, memset(call->out, 0, call->out_size), job->size);
    return 0;
}

static int add_pair(const plait_call *call)
{
    const size_t size = call->out_size / sizeof(uint64_t);
    add_sums(call->out, call->in, (const uint64_t *)call->in + size, size);
    return 0;
}

void runtime_reduce(const reduction *job)
{
    BENCH_OK(plait_reduce(&(plait_job){.fn = add_samples,
                                       .combine = add_pair,
                                       .count = job->count,
                                       .in = job->samples,
                                       .in_size = sizeof *job->samples,
                                       .out = job->sums,
                                       .out_size = job->size * sizeof *job->sums,
                                       .arg = job,
                                       .batch = PLAIT_BATCH_WIDE}));
}

static int small_calls(const plait_call *call)
{
    const uint64_t *in = call->in;
    uint64_t *out = call->out;
    for (size_t i = 0; i < call->count; i++)
        out[i] = small_call(in[i]);
    return 0;
}

uint64_t runtime_submit(uint64_t first, size_t count)
{
    plait_future **futures = bench_alloc(count, sizeof(plait_future *));
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = first + i;
        BENCH_OK(plait_submit(&futures[i], &(plait_job){.fn = small_calls,
                                                        .in = &value,
                                                        .in_size = sizeof value,
                                                        .out_size = sizeof value}));
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        plait_bytes result;
        BENCH_OK(plait_future_get(futures[i], &result));
        sum += *(const uint64_t *)result.data;
        plait_future_free(futures[i]);
    }
    free((void *)futures);
    return sum;
}

void runtime_tasks(size_t count, range_fn *fn, const void *context)
{
    plait_future **futures = bench_alloc(count, sizeof(plait_future *));
    loop ours = {fn, context};
    for (size_t i = 0; i < count; i++)
        BENCH_OK(plait_submit(&futures[i], &(plait_job){.fn = run_range,
                                                        .first_index = i,
                                                        .arg = &ours,
                                                        .needs = PLAIT_NEED_SHARED_MEMORY}));
    for (size_t i = 0; i < count; i++) {
        BENCH_OK(plait_future_get(futures[i], NULL));
        plait_future_free(futures[i]);
    }
    free((void *)futures);
}

static int source(plait_feed *feed, void *value)
{
    feed->data = value;
    feed->size = sizeof(uint64_t);
    return stream_read(value) ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    (void)context;
    stream_write(*(const uint64_t *)result->out.data);
    return 0;
}

void runtime_stream(int batched, size_t window)
{
    uint64_t value = 0;
    BENCH_OK(plait_stream(&(plait_job){.fn = small_calls,
                                       .source = source,
                                       .sink = sink,
                                       .context = &value,
                                       .in_size = sizeof value,
                                       .out_size = sizeof value,
                                       .batch = batched ? PLAIT_BATCH_AUTO : 0,
                                       .window = window}));
}
