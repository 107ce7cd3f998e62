/* remote.bench busy|ideal   milliseconds for items of 1 ms, on the workers or on bare forks
 * remote.bench trivial      items a second
 * remote.bench trip         microseconds for a map of one item
 * remote.bench large        MiB a second, of items that come back as they went
 * remote.bench server       microseconds of the server's CPU for each chunk */
#include "server.h"

#include <plait.h>

#include <sys/wait.h>
#include <unistd.h>

enum { BUSY_ITEMS = 1000, TRIVIAL_ITEMS = 2000000, SERVER_MAPS = 2000 };

static void spin(double seconds)
{
    const double end = bench_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (bench_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

static int increment(const plait_call *call)
{
    *(uint64_t *)call->out = *(const uint64_t *)call->in + 1;
    return 0;
}
PLAIT_TASK(increment);

static int increment_slowly(const plait_call *call)
{
    spin(1e-3);
    return increment(call);
}
PLAIT_TASK(increment_slowly);

static int echo(const plait_call *call)
{
    memcpy(call->out, call->in, call->in_size);
    return 0;
}
PLAIT_TASK(echo);

static double time_map(plait_fn *fn, size_t count)
{
    uint64_t *in = bench_alloc(count, sizeof *in);
    uint64_t *out = bench_alloc(count, sizeof *out);
    for (size_t i = 0; i < count; i++)
        in[i] = i;
    const double start = bench_now();
    BENCH_OK(plait_map(&(plait_job){.fn = fn,
                                    .count = count,
                                    .in = in,
                                    .in_size = sizeof *in,
                                    .out = out,
                                    .out_size = sizeof *out}));
    const double seconds = bench_now() - start;
    for (size_t i = 0; i < count; i++)
        BENCH_CHECK(out[i] == i + 1, "item %zu is wrong", i);
    free(in);
    free(out);
    return seconds;
}

static double time_ideal(void)
{
    const double start = bench_now();
    for (size_t worker = 0; worker < WORKERS; worker++)
        if (fork() == 0) {
            for (size_t i = 0; i < BUSY_ITEMS / WORKERS; i++)
                spin(1e-3);
            _exit(0);
        }
    for (size_t worker = 0; worker < WORKERS; worker++)
        BENCH_CHECK(wait(NULL) > 0, "a fork failed");
    return bench_now() - start;
}

static double time_trip(void)
{
    double times[TRIPS];
    for (size_t i = 0; i < TRIPS; i++)
        times[i] = time_map(increment, 1);
    return bench_median(times, TRIPS);
}

static double time_large(void)
{
    char *in = large_items();
    char *out = bench_alloc(LARGE_ITEMS, LARGE_SIZE);
    const double start = bench_now();
    BENCH_OK(plait_map(&(plait_job){.fn = echo,
                                    .count = LARGE_ITEMS,
                                    .in = in,
                                    .in_size = LARGE_SIZE,
                                    .out = out,
                                    .out_size = LARGE_SIZE}));
    const double seconds = bench_now() - start;
    BENCH_CHECK(memcmp(in, out, (size_t)LARGE_ITEMS * LARGE_SIZE) == 0, "the results are wrong");
    free(in);
    free(out);
    return seconds;
}

static double statistic(redisContext *server, const char *name)
{
    redisAppendCommand(server, "INFO cpu commandstats");
    redisReply *info = next_reply(server);
    const char *at = strstr(info->str, name);
    BENCH_CHECK(at != NULL, "the server's INFO has no %s", name);
    const double value = strtod(at + strlen(name), NULL);
    freeReplyObject(info);
    return value;
}

static double server_seconds(redisContext *server)
{
    return statistic(server, "used_cpu_sys:") + statistic(server, "used_cpu_user:");
}

/* System calls included. A busier server reads and writes for several chunks at each turn. */
static double time_server(void)
{
    redisContext *server = connect_to_server();
    const double chunks = statistic(server, "cmdstat_xdel:calls=");
    const double start = server_seconds(server);
    for (size_t i = 0; i < SERVER_MAPS; i++)
        time_map(increment, WORKERS);
    const double each =
        (server_seconds(server) - start) / (statistic(server, "cmdstat_xdel:calls=") - chunks);
    redisFree(server);
    return each;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "ideal") == 0)
        return bench_report(time_ideal() * 1e3);
    time_map(increment, 100); /* connects, as the peers do before their clocks start */
    if (strcmp(mode, "busy") == 0)
        return bench_report(time_map(increment_slowly, BUSY_ITEMS) * 1e3);
    if (strcmp(mode, "trivial") == 0)
        return bench_report(TRIVIAL_ITEMS / time_map(increment, TRIVIAL_ITEMS));
    if (strcmp(mode, "trip") == 0)
        return bench_report(time_trip() * 1e6);
    if (strcmp(mode, "large") == 0)
        return bench_report(LARGE_ITEMS / time_large());
    BENCH_CHECK(strcmp(mode, "server") == 0, "unknown mode \"%s\"", mode);
    return bench_report(time_server() * 1e6);
}
