/* Reductions. */
#include "check.h"

#include <inttypes.h>
#include <string.h>

/* Terms of very different sizes, so that any other order of additions rounds differently. */
static int sum_terms(const plait_call *call)
{
    double sum = 0;
    for (size_t i = 0; i < call->count; i++) {
        const uint64_t bits = check_answer(call->index + i);
        sum += (double)(int32_t)bits / (double)(UINT64_C(3) << (bits >> 59));
    }
    *(double *)call->out = sum;
    return 0;
}
CHECK_TASK(sum_terms);

static int add(const plait_call *call)
{
    const double *pair = call->in;
    *(double *)call->out = pair[0] + pair[1];
    return 0;
}

static uint64_t bits_of_sum(size_t count, size_t batch)
{
    double sum = 0;
    const plait_job job = {.fn = sum_terms,
                           .count = count,
                           .out = &sum,
                           .out_size = sizeof sum,
                           .batch = batch,
                           .combine = add};
    REQUIRE_OK(plait_reduce(&job));
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return bits;
}

static void identical(void)
{
    static const size_t shapes[][2] = {{1, 0}, {10007, 0}, {10007, 33}, {100003, PLAIT_BATCH_AUTO}};
    static const char *const settings[] = {"workers=1", "workers=2", "workers=7",
                                           "workers=3 schedule=static"};
    for (size_t s = 0; s < CHECK_COUNT(shapes); s++) {
        check_push("backend=serial");
        const uint64_t expected = bits_of_sum(shapes[s][0], shapes[s][1]);
        plait_pop();
        for (size_t i = 0; i < CHECK_COUNT(settings); i++) {
            check_case("%zu items, %s", shapes[s][0], settings[i]);
            check_push("%s", settings[i]);
            const uint64_t got = bits_of_sum(shapes[s][0], shapes[s][1]);
            plait_pop();
            REQUIRE(got == expected, "the sum's bits are %#" PRIx64 ", and on serial %#" PRIx64,
                    got, expected);
        }
    }
}

typedef struct span {
    size_t first;
    size_t end;
} span;

static int span_of_call(const plait_call *call)
{
    *(span *)call->out = (span){call->index, call->index + call->count};
    return call->index == *(const size_t *)call->arg;
}
CHECK_TASK(span_of_call);

static int join_spans(const plait_call *call)
{
    const span *pair = call->in;
    if (pair[0].end != pair[1].first)
        return plait_fail(call, "items up to %zu were joined to items from %zu", pair[0].end,
                          pair[1].first);
    *(span *)call->out = (span){pair[0].first, pair[1].end};
    return 0;
}

static int reduce_spans(span *whole, size_t count, size_t bad)
{
    const plait_job job = {.fn = span_of_call,
                           .count = count,
                           .out = whole,
                           .out_size = sizeof *whole,
                           .arg = &bad,
                           .arg_size = sizeof bad,
                           .combine = join_spans};
    return plait_reduce(&job);
}

static void neighbours(void)
{
    static const size_t counts[] = {1, 2, 3, 1024, 20011};
    for (size_t c = 0; c < CHECK_COUNT(counts); c++) {
        span whole = {1, 0};
        REQUIRE_OK(reduce_spans(&whole, counts[c], PLAIT_NO_INDEX));
        REQUIRE(whole.first == 0 && whole.end == counts[c], "the root of %zu items has %zu to %zu",
                counts[c], whole.first, whole.end);
    }
}

static void failure(void)
{
    span whole = {1, 0};
    REQUIRE_OK(reduce_spans(&whole, 0, PLAIT_NO_INDEX));
    REQUIRE_CODE(reduce_spans(&whole, 5000, 3210), PLAIT_EFAILED);
    check_blames(3210);
    REQUIRE(whole.first == 1 && whole.end == 0, "`out` was written, though there is no result");
}

const check check_reduces[] = {
    {"reduce/identical", CHECK_MAPS, identical, "a float sum has serial's bits, for any workers"},
    {"reduce/neighbours", CHECK_MAPS, neighbours, "only neighbours are combined, left to right"},
    {"reduce/errors", CHECK_MAPS, failure, "a failure is named, and leaves `out` alone"},
    {0}};
