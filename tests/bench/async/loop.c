/* loop.bench finish|suspend TASKS [memory]: tasks a second, 200 at a time, or the peak in MiB.
 * A task finishes at once, or first gives way to the others. Each has a result callback. */
#include "bench.h"

#include <plait/loop.h>

static plait_future *ended;
static size_t total;

static int finish(plait_loop_task *task, void *number)
{
    return plait_loop_finish(task, number);
}

static int suspend(plait_loop_task *task, void *number)
{
    (void)number;
    return plait_loop_await(task, ended, finish);
}

static int add_up(void *value, const plait_error *error, void *context)
{
    (void)context;
    total += error == NULL ? (uintptr_t)value : 0;
    return 0;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc >= 3, "usage: loop.bench finish|suspend TASKS [memory]");
    plait_loop_step_fn *start = strcmp(argv[1], "suspend") == 0 ? suspend : finish;
    const size_t count = bench_number(argv[2]);
    plait_promise *promise = NULL;
    plait_loop *loop = NULL;
    BENCH_OK(plait_promise_new(&promise, &ended));
    BENCH_OK(plait_promise_resolve(promise, NULL, 0));
    BENCH_OK(plait_loop_new(&loop, 200));
    BENCH_OK(plait_loop_start(loop));

    const double began = bench_now();
    for (uintptr_t i = 1; i <= count; i++)
        BENCH_OK(plait_loop_add(loop, start, add_up, (void *)i, PLAIT_FOREVER));
    BENCH_OK(plait_loop_wait(loop, PLAIT_FOREVER));
    const double seconds = bench_now() - began;
    BENCH_CHECK(total == count * (count + 1) / 2, "a wrong total");

    plait_loop_free(loop);
    plait_promise_free(promise);
    plait_future_free(ended);
    return bench_report(argc > 3 ? bench_peak_mib() : (double)count / seconds);
}
