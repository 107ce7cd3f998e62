/* The tree of a reduction, and its wide batches. */
#include "support/items.h"

#define NONE SIZE_MAX

/* A value is any number of words, and the first says by which tree it was made. */
typedef struct faults {
    size_t item;
    size_t node; /* the index of a `combine` that fails */
} faults;

static uint64_t mixed(uint64_t left, uint64_t right, size_t index)
{
    const uint64_t bits = (left * 3 + right * 5 + index) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 29;
}

static void fill(const plait_call *call, uint64_t first)
{
    for (size_t i = 0; i < call->out_size / sizeof first; i++)
        ((uint64_t *)call->out)[i] = first + i;
}

static int leaf(const plait_call *call)
{
    fill(call, mixed(call->count, 0, call->index));
    return call->index == ((const faults *)call->arg)->item;
}

static int join(const plait_call *call)
{
    const size_t words = call->in_size / sizeof(uint64_t);
    const uint64_t *left = call->in;
    const uint64_t *right = left + words;
    fill(call, mixed(left[0], right[0], call->index));
    if (left[words - 1] != left[0] + words - 1 || right[words - 1] != right[0] + words - 1)
        return plait_fail(call, "a value is torn");
    return call->count != 2 || call->index == ((const faults *)call->arg)->node;
}

/* The left half has the largest power of two of the calls that leaves some for the right. */
static uint64_t by_the_manual(size_t index, size_t count, size_t batch)
{
    if (count <= batch)
        return mixed(count, 0, index);
    size_t left = batch;
    while (2 * left < count)
        left *= 2;
    return mixed(by_the_manual(index, left, batch),
                 by_the_manual(index + left, count - left, batch), index);
}

static uint64_t value[600];

static plait_job reduction(size_t count, size_t words, const faults *failing)
{
    return (plait_job){.fn = leaf,
                       .combine = join,
                       .count = count,
                       .out = value,
                       .out_size = words * sizeof *value,
                       .arg = failing,
                       .arg_size = sizeof *failing};
}

static const faults no_faults = {NONE, NONE};

Test(fold, the_tree_is_the_same_for_values_of_any_size_and_with_a_token_or_retries)
{
    static const size_t counts[] = {1, 2, 3, 7, 32, 33, 255, 256, 257, 1023, 20011};
    static const size_t widths[] = {1, 3, 600};
    plait_cancel *token = NULL;
    assert_ok(plait_cancel_new(&token));
    EACH_BACKEND(backend, test_backends, "workers=5")
    {
        for (size_t i = 0; i < 3 * sizeof counts / sizeof *counts; i++) {
            plait_job job = reduction(counts[i / 3], widths[i % 3], &no_faults);
            job.batch = i % 4 == 3 ? 3 : 1;
            job.first_index = 5;
            job.cancel = i % 2 != 0 ? token : NULL;
            job.retries = i % 5 == 0;
            assert_ok(plait_reduce(&job));
            cr_assert_eq(value[0], by_the_manual(5, job.count, job.batch), "%s, %zu", backend, i);
        }
    }
    plait_cancel_free(token);
}

Test(fold, the_lowest_failure_wins_and_the_next_reduction_is_whole)
{
    static const struct {
        faults failing;
        const char *message;
    } cases[] = {{{NONE, 0}, "items 0 to 1 could not be combined"},
                 {{700, 698}, "items 698 to 699 could not be combined"},
                 {{700, 702}, "item 700 failed"},
                 {{511, 512}, "item 511 failed"},
                 {{2998, 2998}, "item 2998 failed"},
                 {{NONE, 2998}, "items 2998 to 2999 could not be combined"}};
    EACH_BACKEND(backend, test_backends, "workers=3")
    {
        for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
            plait_job job = reduction(3000, 1, &cases[i / 2].failing);
            job.keep_going = i % 2 != 0;
            value[0] = 0;
            assert_code(plait_reduce(&job), PLAIT_EFAILED);
            assert_message(cases[i / 2].message);
            cr_assert_eq(value[0], 0);
            job.arg = &no_faults;
            assert_ok(plait_reduce(&job));
            cr_assert_eq(value[0], by_the_manual(0, 3000, 1));
        }
    }
}

/* Repeats are known to be brief, and their members leave nodes for the caller to gather. The sizes
 * run from too short to share to too long to be brief. */
Test(fold, a_reduction_that_repeats_has_the_same_values_and_failures)
{
    EACH_BACKEND(backend, test_teams, "workers=4")
    for (size_t count = 22; count < 3000; count += count / 4 * 2) {
        for (size_t round = 0; round < 120; round++) {
            const size_t bad = round * 7919 % (count - 2) / 4 * 4 + 2;
            const faults failing = {round % 5 == 3 ? bad + 1 : NONE, round % 3 == 2 ? bad : NONE};
            plait_job job = reduction(count, round < 60 ? 1 : 12, &failing);
            value[0] = 0;
            const int code = plait_reduce(&job);
            const size_t lowest = failing.item != NONE ? failing.item : failing.node;
            cr_assert_eq(code, lowest != NONE ? PLAIT_EFAILED : PLAIT_OK, "%s", backend);
            cr_assert(lowest == NONE || plait_last_error()->index == lowest);
            cr_assert_eq(value[0], lowest != NONE ? 0 : by_the_manual(0, count, 1));
        }
    }
}

static size_t calls_made;

static int cancel_at_100(const plait_call *call)
{
    calls_made++;
    memset(call->out, 0, call->out_size);
    if (call->index == 100)
        plait_cancel_trigger((plait_cancel *)call->arg);
    return 0;
}

Test(fold, no_call_follows_a_trigger)
{
    PLAIT_SCOPE("backend=serial");
    for (int reduces = 0; reduces < 2; reduces++) {
        plait_job job = {.fn = cancel_at_100, .count = 600, .out = value, .out_size = 8};
        assert_ok(plait_cancel_new(&job.cancel));
        job.arg = job.cancel;
        job.combine = reduces ? add_two : NULL;
        calls_made = 0;
        assert_code(reduces ? plait_reduce(&job) : plait_map(&job), PLAIT_ECANCELLED);
        cr_assert_eq(calls_made, 101);
        plait_cancel_free(job.cancel);
    }
}

Test(fold, wide_batches_follow_from_the_sizes_alone)
{
    static const struct {
        size_t count, words, calls;
    } cases[] = {{1, 1, 1},          {5, 600, 2},  {40000, 512, 4},
                 {4 << 20, 512, 32}, {1001, 1, 4}, {(size_t)1 << 31, 1, 1024}};
    EACH_BACKEND(backend, test_backends, "workers=3")
    {
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            plait_job job = reduction(cases[i].count, cases[i].words, &no_faults);
            job.batch = PLAIT_BATCH_WIDE;
            assert_ok(plait_reduce(&job));
            const size_t batch = (job.count + cases[i].calls - 1) / cases[i].calls;
            cr_assert_eq(value[0], by_the_manual(0, job.count, batch), "%s, %zu", backend, i);
        }
    }
}
