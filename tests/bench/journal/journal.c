/* Usage: journal.bench off|record|resume|memory map|reduce|stream|submit COUNT MICROSECONDS
 * DIRECTORY
 *
 * Prints the nanoseconds for each item of a job without a journal, with a new one, or with one that
 * has all its items. `memory` prints the MiB that the last of those needs beside its arrays. */
#include "bench.h"

#include <plait.h>

#include <glob.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count;
static uint64_t *in;
static uint64_t *out;

static int triple(const plait_call *call)
{
    const double seconds = *(const double *)call->arg;
    /* The thread's own clock, so that what takes its processor away is paid for. */
    if (seconds > 0)
        for (const double end = bench_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;
             bench_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
            continue;
    *(uint64_t *)call->out = 3 * *(const uint64_t *)call->in;
    return 0;
}
PLAIT_TASK(triple);

static int add(const plait_call *call)
{
    *(uint64_t *)call->out = ((const uint64_t *)call->in)[0] + ((const uint64_t *)call->in)[1];
    return 0;
}

static int source(plait_feed *feed, void *unused)
{
    (void)unused;
    feed->data = in + feed->index;
    feed->size = sizeof *in;
    return feed->index < count ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *unused)
{
    (void)unused;
    if (result->error == NULL)
        out[result->index] = *(const uint64_t *)result->out.data;
    return 0;
}

static void submit(plait_job job)
{
    plait_future **futures = bench_alloc(count, sizeof(plait_future *));
    for (size_t i = 0; i < count; i++) {
        job.in = in + i;
        BENCH_OK(plait_submit(&futures[i], &job));
    }
    for (size_t i = 0; i < count; i++) {
        plait_bytes value;
        BENCH_OK(plait_future_get(futures[i], &value));
        out[i] = *(const uint64_t *)value.data;
        plait_future_free(futures[i]);
    }
    free((void *)futures);
}

static double run(const char *kind, double seconds)
{
    plait_job job = {.fn = triple,
                     .in_size = sizeof *in,
                     .out_size = sizeof *out,
                     .arg = &seconds,
                     .arg_size = sizeof seconds};
    const bool reduces = strcmp(kind, "reduce") == 0;
    const double start = bench_now();
    if (strcmp(kind, "submit") == 0) {
        submit(job);
    } else if (strcmp(kind, "stream") == 0) {
        job.source = source;
        job.sink = sink;
        BENCH_OK(plait_stream(&job));
    } else {
        job.count = count;
        job.in = in;
        job.out = out;
        job.combine = reduces ? add : NULL;
        BENCH_OK(reduces ? plait_reduce(&job) : plait_map(&job));
    }
    const double took = bench_now() - start;
    BENCH_CHECK(!reduces || *out == 3 * (count * (count - 1) / 2), "the sum is wrong");
    for (size_t i = 0; !reduces && i < count; i++)
        BENCH_CHECK(out[i] == 3 * i, "item %zu is wrong", i);
    return took;
}

static void remove_journal(const char *directory)
{
    glob_t found;
    BENCH_CHECK(chdir(directory) == 0 && glob("*.journal", 0, NULL, &found) == 0, "no journal");
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 6, "see the head of journal.c for the arguments");
    const char *mode = argv[1];
    const bool journals = strcmp(mode, "off") != 0;
    const double seconds = (double)bench_number(argv[4]) * 1e-6;
    count = bench_number(argv[3]);
    in = bench_alloc(count, sizeof *in);
    out = bench_alloc(count, sizeof *out);
    for (size_t i = 0; i < count; i++)
        in[i] = i;
    if (journals)
        setenv("PLAIT_JOURNAL", argv[5], 1);

    if (journals && strcmp(mode, "record") != 0) {
        const pid_t earlier = fork();
        if (earlier == 0)
            exit(run(argv[2], seconds) < 0);
        int status = 1;
        BENCH_CHECK(waitpid(earlier, &status, 0) == earlier && status == 0, "the first run failed");
    }
    const double before = bench_peak_mib();
    const double took = run(argv[2], seconds);
    const double grown = bench_peak_mib() - before;
    if (journals)
        remove_journal(argv[5]);
    return bench_report(strcmp(mode, "memory") == 0 ? grown : took / (double)count * 1e9);
}
