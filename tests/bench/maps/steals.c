/* Steals in one map of COUNT uneven items:  WORKERS COUNT
 * Heavy items sleep, so that every worker is busy at once, as on a machine with that many CPUs. */
#include "bench.h"

#include <plait/plugin.h>

#include <stdatomic.h>

enum { SLEEPS_A_WORKER = 60 };

static atomic_uint steals;

static void count_steal(const plait_event *event)
{
    if (event->kind == PLAIT_EVENT_STEAL)
        atomic_fetch_add_explicit(&steals, 1, memory_order_relaxed);
}

static const plait_plugin *observer(const plait_host *host)
{
    (void)host;
    static const plait_plugin plugin = {.size = sizeof plugin,
                                        .name = "steals",
                                        .summary = "Counts steals",
                                        .observe = count_steal};
    return &plugin;
}

typedef struct shape {
    double count;
    double sleeps;
} shape;

/* Sleeps grow denser with the index. */
static size_t sleeps_before(const shape *items, size_t index)
{
    const double share = (double)index / items->count;
    return (size_t)(items->sleeps * share * share);
}

/* The result is the worker that ran the item. */
static int uneven(const plait_call *call)
{
    if (sleeps_before(call->arg, call->index + 1) > sleeps_before(call->arg, call->index))
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    *(unsigned *)call->out = call->worker;
    return 0;
}

static size_t count_workers(const unsigned *out, size_t count, size_t workers)
{
    unsigned char *absent = bench_alloc(workers, 1);
    size_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        BENCH_CHECK(out[i] < workers, "item %zu is wrong", i);
        seen += absent[out[i]] != 0;
        absent[out[i]] = 0;
    }
    free(absent);
    return seen;
}

int main(int argc, char **argv)
{
    BENCH_CHECK(argc == 3, "usage: WORKERS COUNT");
    const size_t workers = bench_number(argv[1]);
    const size_t count = bench_number(argv[2]);
    char settings[64];
    snprintf(settings, sizeof settings, "observers=steals workers=%zu", workers);
    BENCH_OK(plait_plugin_register(observer));
    PLAIT_SCOPE(settings);

    const shape items = {(double)count, (double)(workers * SLEEPS_A_WORKER)};
    unsigned *out = bench_alloc(count, sizeof *out);
    BENCH_OK(plait_map(&(plait_job){
        .fn = uneven, .count = count, .out = out, .out_size = sizeof *out, .arg = &items}));
    const size_t seen = count_workers(out, count, workers);
    BENCH_CHECK(seen > workers / 2, "only %zu workers took part, so steals say little", seen);
    BENCH_CHECK(steals > 0, "the observer was told of no steal");
    free(out);
    return bench_report(steals);
}
