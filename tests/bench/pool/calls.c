/* Runs jobs of tiny items, for instructions.py to count:  plain|swap|token|reduce ITEMS JOBS */
#include "bench.h"

#include <plait.h>

static int square(const plait_call *call)
{
    const uint64_t number = *(const uint64_t *)call->in;
    *(uint64_t *)call->out = number * number;
    return 0;
}

static int add(const plait_call *call)
{
    const uint64_t *pair = call->in;
    *(uint64_t *)call->out = pair[0] + pair[1];
    return 0;
}

/* Only what runs in here is counted. */
__attribute__((noinline)) void counted(const plait_job *job, size_t jobs);

static void run(const plait_job *job)
{
    BENCH_OK(job->combine != NULL ? plait_reduce(job) : plait_map(job));
}

void counted(const plait_job *job, size_t jobs)
{
    for (size_t i = 0; i < jobs; i++)
        run(job);
}

__attribute__((noinline)) void counted_swaps(const plait_job *job, size_t jobs);

void counted_swaps(const plait_job *job, size_t jobs)
{
    plait_job both[2] = {*job, *job};
    both[1].in = job->out;
    both[1].out = (void *)job->in;
    for (size_t i = 0; i < jobs; i++)
        run(&both[i % 2]);
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 4, "usage: plain|swap|token|reduce ITEMS JOBS");
    const size_t count = bench_number(argv[2]);
    uint64_t *in = bench_alloc(count, sizeof *in);
    uint64_t *out = bench_alloc(count, sizeof *out);
    plait_job job = {.fn = square,
                     .count = count,
                     .in = in,
                     .in_size = sizeof *in,
                     .out = out,
                     .out_size = sizeof *out,
                     .combine = strcmp(argv[1], "reduce") == 0 ? add : NULL};
    if (strcmp(argv[1], "token") == 0)
        BENCH_OK(plait_cancel_new(&job.cancel));
    run(&job);
    (strcmp(argv[1], "swap") == 0 ? counted_swaps : counted)(&job, bench_number(argv[3]));
    /* Every input is -1. */
    BENCH_CHECK(job.combine != NULL ? out[0] == count : out[count - 1] == 1, "a wrong result");
    plait_cancel_free(job.cancel);
    free(in);
    free(out);
    return 0;
}
