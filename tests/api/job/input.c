/* Jobs that make no sense. */
#include "support/items.h"

#include <math.h>
#include <pthread.h>

static int no_source(plait_feed *feed, void *context)
{
    (void)feed, (void)context;
    return PLAIT_END;
}

static int no_sink(const plait_result *result, void *context)
{
    (void)result, (void)context;
    return 0;
}

Test(input, a_senseless_job_is_refused_with_the_reason)
{
    static uint64_t a[8];
    static plait_bytes list[2] = {{NULL, 3}};
    static plait_bytes results[2];
    const struct {
        int (*run)(const plait_job *, size_t);
        plait_job job;
        const char *reason;
    } cases[] = {
#define MAP(reason, ...) {plait_map_sized, {.fn = do_nothing, __VA_ARGS__}, reason}
#define STREAM(reason, ...)                                                                        \
    {                                                                                              \
        plait_stream_sized, {.fn = do_nothing, .source = no_source, __VA_ARGS__}, reason           \
    }
        {plait_map_sized, {.count = 1}, "`fn` is NULL"},
        MAP("`in` is NULL", .count = 1, .in_size = 8),
        MAP("`out` is NULL", .count = 1, .out_size = 8),
        MAP("`in_size` is 0", .count = 1, .in = a),
        MAP("`arg` is NULL", .arg_size = 1),
        MAP("overlap", .count = 4, .in = a, .in_size = 8, .out = a + 1, .out_size = 8),
        MAP("overlap", .count = 4, .in = a, .in_size = 8, .out = a, .out_size = 4),
        MAP("`arg` lies in `out`", .count = 4, .out = a, .out_size = 8, .arg = a + 3),
        MAP("`status` overlaps", .count = 4, .out = a, .out_size = 8, .status = (int *)a),
        MAP("`in_size` overflows", .count = SIZE_MAX / 4, .in = a, .in_size = 8),
        MAP("`out_size` overflows", .count = 3, .out = a, .out_size = SIZE_MAX / 2),
        MAP("`first_index`", .count = 2, .first_index = SIZE_MAX - 1),
        MAP("`timeout`", .timeout = -1),
        MAP("`timeout`", .timeout = NAN),
        MAP("`needs`", .needs = 0x100),
        MAP("PLAIT_BATCH_AUTO", .batch = PLAIT_BATCH_AUTO, .retries = 1),
        MAP("PLAIT_BATCH_WIDE", .batch = PLAIT_BATCH_WIDE, .timeout = 1),
        STREAM("PLAIT_BATCH_WIDE", .sink = no_sink, .batch = PLAIT_BATCH_WIDE),
        MAP("cannot have a `batch`", .count = 2, .out_bytes = results, .batch = 2),
        MAP("no data", .count = 2, .in_bytes = list),
        MAP("plait_reduce", .combine = add_two),
        MAP("plait_stream", .window = 4),
        {plait_reduce_sized, {.fn = triple, .count = 1, .out = a, .out_size = 8}, "`combine`"},
        STREAM("`sink`", .window = 1),
        STREAM("no `count`", .sink = no_sink, .count = 1),
        STREAM("needs `in_size`", .sink = no_sink, .batch = 2),
        STREAM("`window`", .sink = no_sink, .in_size = 1, .out_size = 1, .batch = 4, .window = 3),
        STREAM("overflows", .sink = no_sink, .in_size = SIZE_MAX / 2, .out_size = 1, .batch = 4),
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_assert_eq(cases[i].run(&cases[i].job, sizeof(plait_job)), PLAIT_EINVAL, "case %zu", i);
        assert_message(cases[i].reason);
    }
    assert_code(plait_map(NULL), PLAIT_EINVAL);
}

Test(input, a_longer_job_runs_unless_it_uses_a_field_that_we_lack)
{
    struct {
        plait_job job;
        uint64_t newer;
    } longer = {triple_job(5), 0};
    assert_ok(plait_map_sized(&longer.job, sizeof longer));
    assert_tripled(&longer.job);
    longer.newer = 1;
    assert_code(plait_map_sized(&longer.job, sizeof longer), PLAIT_EINVAL);
    assert_code(plait_map_sized(&longer.job, 16), PLAIT_EINVAL);
}

static int emit_anyway(const plait_call *call)
{
    plait_emit(call, "x", 1);
    return 0;
}

static void *emit_for(void *call)
{
    emit_anyway(call);
    return NULL;
}

static int emit_from_a_thread(const plait_call *call)
{
    pthread_t thread;
    if (call->index != 4)
        return 0;
    if (pthread_create(&thread, NULL, emit_for, (void *)call) != 0)
        return plait_fail(call, "no thread");
    return pthread_join(thread, NULL);
}

Test(input, emitting_in_a_job_of_fixed_results_fails_the_item)
{
    EACH_BACKEND(backend, test_backends, "workers=2")
    {
        assert_code(plait_map(&(plait_job){.fn = emit_anyway, .count = 9}), PLAIT_EFAILED);
        assert_message("item 0 failed: plait_emit is for");
        assert_code(plait_map(&(plait_job){.fn = emit_from_a_thread, .count = 9}), PLAIT_EFAILED);
        assert_message("item 4 failed");
    }
}
