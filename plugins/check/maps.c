/* Maps give the right results. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

static const unsigned worker_counts[] = {1, 2, 3, 8};

static void map_once(size_t count, size_t batch)
{
    check_plan plan = {0};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(count, &plan);
    job.batch = batch;
    REQUIRE_OK(plait_map(&job));
    for (size_t i = 0; i < CHECK_VISITS; i++)
        REQUIRE(board->visits[i] == (i < count), "item %zu ran %u times", i, board->visits[i]);
    check_results(&job);
    check_job_free(&job);
}

static void each_once(void)
{
    for (size_t w = 0; w < CHECK_COUNT(worker_counts); w++) {
        const size_t workers = worker_counts[w];
        const size_t counts[] = {0, 1, workers - 1, workers, workers + 1, 1000};
        check_push("workers=%zu", workers);
        for (size_t c = 0; c < CHECK_COUNT(counts); c++) {
            check_case("%zu items, %zu workers", counts[c], workers);
            map_once(counts[c], 0);
        }
        plait_pop();
    }
}

static void order(void)
{
    check_plain_map(100003);

    /* Items that finish out of order. */
    check_plan plan = {.fault = CHECK_LINGER, .bad = {0}, .bad_count = 1};
    check_board_new(&plan.board);
    plait_job job = check_job(500, &plan);
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    check_job_free(&job);
}

static void in_place(void)
{
    plait_job job = check_job(20011, NULL);
    free(job.out);
    job.out = (void *)job.in;
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    check_job_free(&job);
}

static void schedule(void)
{
    for (size_t w = 0; w < CHECK_COUNT(worker_counts); w++) {
        check_case("%u workers", worker_counts[w]);
        check_push("schedule=static workers=%u", worker_counts[w]);
        map_once(1001, 0);
        map_once(1001, 16);
        plait_pop();
    }
}

typedef struct seen {
    size_t index;
    size_t count;
    uint64_t seed;
} seen;

static int describe_call(const plait_call *call)
{
    seen *out = call->out;
    for (size_t i = 0; i < call->count; i++)
        out[i] = (seen){call->index, call->count, plait_seed(call, i)};
    return 0;
}
CHECK_TASK(describe_call);

static seen *describe(size_t count, size_t first, size_t batch)
{
    seen *calls = check_alloc(count, sizeof *calls);
    const plait_job job = {.fn = describe_call,
                           .count = count,
                           .out = calls,
                           .out_size = sizeof *calls,
                           .batch = batch,
                           .first_index = first,
                           .seed = 2024};
    REQUIRE_OK(plait_map(&job));
    return calls;
}

static void batches(void)
{
    enum { COUNT = 3001 };
    static const size_t sizes[] = {1, 7, 64, COUNT, 5000};
    for (size_t s = 0; s < CHECK_COUNT(sizes); s++) {
        const size_t batch = sizes[s];
        check_case("batch %zu", batch);
        seen *calls = describe(COUNT, 0, batch);
        for (size_t i = 0; i < COUNT; i++) {
            const size_t first = i - i % batch;
            const size_t count = COUNT - first < batch ? COUNT - first : batch;
            REQUIRE(calls[i].index == first && calls[i].count == count,
                    "item %zu was in a call of %zu from %zu", i, calls[i].count, calls[i].index);
        }
        free(calls);
    }
    check_case("automatic batches");
    map_once(CHECK_VISITS - 1, PLAIT_BATCH_AUTO);
}

static void seeds(void)
{
    enum { COUNT = 2000, SHARD = 700 };
    static const size_t sizes[] = {0, 13, PLAIT_BATCH_AUTO};
    check_push("backend=serial");
    seen *expected = describe(SHARD + COUNT, 0, 0);
    plait_pop();
    for (size_t s = 0; s < CHECK_COUNT(sizes); s++) {
        seen *got = describe(COUNT, SHARD, sizes[s]);
        for (size_t i = 0; i < COUNT; i++)
            REQUIRE(got[i].seed == expected[SHARD + i].seed,
                    "the seed of item %zu differs from serial's", SHARD + i);
        free(got);
    }
    free(expected);
}

static unsigned char *noise(size_t size)
{
    unsigned char *bytes = check_alloc(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(i ^ (i >> 8) ^ (i >> 15));
    return bytes;
}

static int copy_item(const plait_call *call)
{
    memcpy(call->out, call->in, call->in_size * call->count);
    return 0;
}
CHECK_TASK(copy_item);

static void sizes(void)
{
    enum { GUARD = 64 };
    static const size_t shapes[][2] = {{1, 5001}, {3, 5001}, {4097, 101}, {(1 << 20) + 1, 5}};
    static const unsigned char untouched[GUARD];
    for (size_t s = 0; s < CHECK_COUNT(shapes); s++) {
        const size_t size = shapes[s][0];
        const size_t total = size * shapes[s][1];
        check_case("items of %zu bytes", size);
        unsigned char *in = noise(total);
        unsigned char *out = check_alloc(GUARD + total + GUARD, 1);
        const plait_job job = {.fn = copy_item,
                               .count = shapes[s][1],
                               .in = in,
                               .in_size = size,
                               .out = out + GUARD,
                               .out_size = size};
        REQUIRE_OK(plait_map(&job));
        REQUIRE(memcmp(in, out + GUARD, total) == 0, "the results differ from what items wrote");
        REQUIRE(memcmp(out, untouched, GUARD) == 0 &&
                    memcmp(out + GUARD + total, untouched, GUARD) == 0,
                "memory beside `out` was written");
        free(in);
        free(out);
    }
}

static int emit_in_halves(const plait_call *call)
{
    const size_t half = call->in_size / 2;
    if (call->in_size == 0)
        return 0;
    return plait_emit(call, call->in, half) != PLAIT_OK ||
           plait_emit(call, (const char *)call->in + half, call->in_size - half) != PLAIT_OK;
}
CHECK_TASK(emit_in_halves);

static void bytes(void)
{
    enum { COUNT = 300, LARGE = 3 << 20 };
    unsigned char *text = noise(LARGE + COUNT);
    plait_bytes in[COUNT];
    plait_bytes out[COUNT] = {{0}};
    for (size_t i = 0; i < COUNT; i++)
        in[i] = (plait_bytes){text + i, i == 150 ? LARGE : i % 5 * i};
    const plait_job job = {.fn = emit_in_halves, .count = COUNT, .in_bytes = in, .out_bytes = out};
    REQUIRE_OK(plait_map(&job));
    for (size_t i = 0; i < COUNT; i++) {
        REQUIRE(out[i].size == in[i].size, "result %zu has %zu bytes, not %zu", i, out[i].size,
                in[i].size);
        REQUIRE(in[i].size == 0 || memcmp(out[i].data, in[i].data, in[i].size) == 0,
                "result %zu differs from what its item emitted", i);
    }
    plait_bytes_free(out, COUNT);
    free(text);
}

enum { SLICES = 32, SLICE = 65536 };

static int slice_arg(const plait_call *call)
{
    memcpy(call->out, (const char *)call->arg + call->index * SLICE, SLICE);
    return 0;
}
CHECK_TASK(slice_arg);

static void large_arg(void)
{
    unsigned char *arg = noise(SLICES * SLICE);
    unsigned char *out = check_alloc(SLICES, SLICE);
    const plait_job job = {.fn = slice_arg,
                           .count = SLICES,
                           .out = out,
                           .out_size = SLICE,
                           .arg = arg,
                           .arg_size = SLICES * SLICE};
    /* One byte changes at the same address, which a cache must notice. */
    for (int round = 0; round < 3; round++) {
        check_case("map %d", round + 1);
        if (round == 2)
            arg[SLICES * SLICE / 2 + 1] ^= 1;
        REQUIRE_OK(plait_map(&job));
        REQUIRE(memcmp(arg, out, SLICES * SLICE) == 0, "items saw another `arg`");
    }
    free(arg);
    free(out);
}

static int tell_alignment(const plait_call *call)
{
    return (uintptr_t)call->arg % 64 == 0 ? 0 : plait_fail(call, "`arg` is not aligned to 64");
}
CHECK_TASK(tell_alignment);

static void aligned_arg(void)
{
    static _Alignas(64) char arg[1 << 18];
    for (size_t size = 8; size <= sizeof arg; size *= 8) {
        const plait_job job = {.fn = tell_alignment, .count = 4, .arg = arg, .arg_size = size};
        REQUIRE_OK(plait_map(&job));
    }
}

static void back_to_back(void)
{
    const size_t maps = check_has(CHECK_TEAM) ? 1000 : 24;
    for (size_t i = 0; i < maps; i++)
        check_plain_map(2 + i * 7 % 61);
}

const check check_maps[] = {
    {"map/each-once", CHECK_MAPS, each_once, "every item runs once, for any count and workers"},
    {"map/order", CHECK_MAPS, order, "results are right, and in their items' order"},
    {"map/in-place", CHECK_MAPS, in_place, "`in` may be `out`"},
    {"map/static", CHECK_MAPS, schedule, "the static schedule runs every item once"},
    {"map/batches", CHECK_MAPS, batches, "calls have the size that `batch` asks for"},
    {"map/seeds", CHECK_MAPS, seeds, "seeds are those of serial, in any batch or shard"},
    {"map/sizes", CHECK_MAPS, sizes, "items of odd and large sizes arrive whole"},
    {"map/bytes", CHECK_MAPS, bytes, "so do byte strings, empty ones too"},
    {"map/arg", CHECK_MAPS, large_arg, "items see this map's `arg`, however large"},
    {"map/aligned", CHECK_PROCESSES, aligned_arg, "`arg` stays aligned to 64"},
    {"map/back-to-back", CHECK_MAPS, back_to_back, "one map does not disturb the next"},
    {0}};
