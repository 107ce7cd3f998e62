/* Jobs on worker processes:  processes.bench WORK [MIB]
 *
 *   starts    µs to start this program twice at once, and wait for both
 *   first     µs of the process's first job, of 2 items, when it has MIB of memory
 *   pair      µs of a later job of 2 items
 *   results   µs of a later job of 8 items, with 1 MiB of results each
 *   through   ms of a map that reads MIB and writes as much
 *   no-task   the same, with a function that is no task
 *   arg       ms of a later job of 2 items, whose `arg` of MIB stays the same */
#include "bench.h"

#include <plait.h>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static int fill(const plait_call *call)
{
    const unsigned char *arg = call->arg;
    memset(call->out, (int)((call->index + *arg) % 251), call->out_size);
    return 0;
}
PLAIT_TASK(fill);

static int add_one(const plait_call *call)
{
    const uint64_t *in = call->in;
    uint64_t *out = call->out;
    for (size_t i = 0; i < call->out_size / sizeof *out; i++)
        out[i] = in[i] + 1;
    return 0;
}
PLAIT_TASK(add_one);

static int add_one_as_no_task(const plait_call *call)
{
    return add_one(call);
}

static double start_twice(char *program)
{
    const double start = bench_now();
    pid_t pid;
    for (int i = 0; i < 2; i++)
        BENCH_CHECK(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, (char *[]){program, NULL},
                                environ) == 0,
                    "cannot start %s", program);
    for (int i = 0, status; i < 2; i++)
        BENCH_CHECK(wait(&status) > 0 && status == 0, "%s failed", program);
    return bench_now() - start;
}

/* The median seconds of `rounds` jobs, of which the first is left out if there are several. */
static double time_fills(size_t count, size_t out_size, size_t arg_size, size_t rounds)
{
    unsigned char *out = bench_alloc(count, out_size);
    unsigned char *arg = bench_alloc(1, arg_size);
    double *samples = bench_alloc(rounds, sizeof *samples);
    const plait_job job = {.fn = fill,
                           .count = count,
                           .out = out,
                           .out_size = out_size,
                           .arg = arg,
                           .arg_size = arg_size};
    for (size_t round = 0; round < rounds; round++) {
        memset(out, 0xff, count * out_size);
        const double start = bench_now();
        BENCH_OK(plait_map(&job));
        samples[round] = bench_now() - start;
        for (size_t i = 0; i < count; i++)
            BENCH_CHECK(out[i * out_size] == (i + 0xff) % 251 &&
                            out[(i + 1) * out_size - 1] == (i + 0xff) % 251,
                        "item %zu is wrong", i);
    }
    const double median = rounds > 1 ? bench_median(samples + 1, rounds - 1) : samples[0];
    free(samples);
    free(arg);
    free(out);
    return median;
}

static double time_through(plait_fn *fn, size_t size)
{
    enum { ROW = 4096 };
    const size_t words = size / sizeof(uint64_t);
    uint64_t *in = bench_alloc(1, size);
    uint64_t *out = bench_alloc(1, size);
    double samples[3];
    for (size_t round = 0; round < 3; round++) {
        for (size_t i = 0; i < words; i++)
            in[i] = i + round;
        const double start = bench_now();
        BENCH_OK(plait_map(&(plait_job){
            .fn = fn, .count = size / ROW, .in = in, .in_size = ROW, .out = out, .out_size = ROW}));
        samples[round] = bench_now() - start;
        for (size_t i = 0; i < words; i++)
            BENCH_CHECK(out[i] == i + round + 1, "word %zu is wrong", i);
    }
    free(in);
    free(out);
    return bench_median(samples, 3);
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    if (argc < 2)
        return 0;
    const char *work = argv[1];
    const size_t size = argc > 2 ? bench_number(argv[2]) * MIB : 0;
    if (strcmp(work, "starts") == 0)
        return bench_report(start_twice(argv[0]) * 1e6);
    if (strcmp(work, "first") == 0) {
        static void *volatile ballast;
        ballast = bench_alloc(1, size + 1);
        const double seconds = time_fills(2, 8, 1, 1);
        free(ballast);
        return bench_report(seconds * 1e6);
    }
    if (strcmp(work, "pair") == 0)
        return bench_report(time_fills(2, 8, 1, 2002) * 1e6);
    if (strcmp(work, "results") == 0)
        return bench_report(time_fills(8, MIB, 1, 52) * 1e6);
    if (strcmp(work, "through") == 0)
        return bench_report(time_through(add_one, size) * 1e3);
    if (strcmp(work, "no-task") == 0)
        return bench_report(time_through(add_one_as_no_task, size) * 1e3);
    BENCH_CHECK(strcmp(work, "arg") == 0, "there is no work \"%s\"", work);
    return bench_report(time_fills(2, 8, size, 8) * 1e3);
}
