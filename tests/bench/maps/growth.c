/* How cost grows with the number of items:  map|reduce|stream time|memory COUNT BATCH
 * Prints nanoseconds an item, or the caller's peak MiB beyond its own array. BATCH may be auto. */
#include "bench.h"

#include <plait.h>

static uint8_t result_of(size_t index)
{
    return (uint8_t)(index * 7 + (index >> 8));
}

static int make_results(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        ((uint8_t *)call->out)[i] = result_of(call->index + i);
    return 0;
}

static int sum_indices(const plait_call *call)
{
    *(uint64_t *)call->out = (2 * call->index + call->count - 1) * call->count / 2;
    return 0;
}

static int sum_pair(const plait_call *call)
{
    const uint64_t *pair = call->in;
    *(uint64_t *)call->out = pair[0] + pair[1];
    return 0;
}

typedef struct tally {
    size_t count;
    size_t seen;
    size_t item;
} tally;

static int next_item(plait_feed *feed, void *context)
{
    tally *stream = context;
    stream->item = feed->index;
    feed->data = &stream->item;
    feed->size = sizeof stream->item;
    return feed->index < stream->count ? PLAIT_OK : PLAIT_END;
}

static int check_result(const plait_result *result, void *context)
{
    tally *stream = context;
    BENCH_CHECK(result->error == NULL && result->index == stream->seen++ &&
                    *(const uint8_t *)result->out.data == result_of(result->index),
                "item %zu is wrong", result->index);
    return 0;
}

static void run_reduce(size_t count, size_t batch)
{
    uint64_t sum = 0;
    BENCH_OK(plait_reduce(&(plait_job){.fn = sum_indices,
                                       .combine = sum_pair,
                                       .count = count,
                                       .out = &sum,
                                       .out_size = sizeof sum,
                                       .batch = batch}));
    BENCH_CHECK(sum == count * (count - 1) / 2, "the sum is wrong");
}

static void run_stream(size_t count, size_t batch)
{
    tally stream = {.count = count};
    BENCH_OK(plait_stream(&(plait_job){.fn = make_results,
                                       .in_size = sizeof stream.item,
                                       .out_size = 1,
                                       .batch = batch,
                                       .source = next_item,
                                       .sink = check_result,
                                       .context = &stream}));
    BENCH_CHECK(stream.seen == count, "%zu of %zu items came", stream.seen, count);
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 5, "usage: map|reduce|stream time|memory COUNT BATCH");
    const size_t count = bench_number(argv[3]);
    const size_t batch = strcmp(argv[4], "auto") == 0 ? PLAIT_BATCH_AUTO : bench_number(argv[4]);
    uint8_t *out = strcmp(argv[1], "map") == 0 ? bench_alloc(count, 1) : NULL;

    const double peak = bench_peak_mib();
    const double start = bench_now();
    if (out != NULL)
        BENCH_OK(plait_map(&(plait_job){
            .fn = make_results, .count = count, .out = out, .out_size = 1, .batch = batch}));
    else
        (strcmp(argv[1], "reduce") == 0 ? run_reduce : run_stream)(count, batch);
    const double nanoseconds = (bench_now() - start) * 1e9 / (double)count;
    const double mebibytes = bench_peak_mib() - peak;

    for (size_t i = 0; out != NULL && i < count; i++)
        BENCH_CHECK(out[i] == result_of(i), "item %zu is wrong", i);
    free(out);
    return bench_report(strcmp(argv[2], "time") == 0 ? nanoseconds : mebibytes);
}
