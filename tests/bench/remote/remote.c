/* remote.bench busy|ideal   milliseconds for items of 1 ms, on the workers or on bare forks
 * remote.bench trivial      items a second
 * remote.bench trip         microseconds for a map of one item
 * remote.bench large        MiB a second, of items that come back as they went
 * remote.bench server       microseconds of the server's CPU for each chunk
 * remote.bench first        chunks' times until a job's first result, beside one that fills the
 * pool remote.bench equal        percent by which the later of two equal jobs takes longer
 * remote.bench beside       how many times longer short items take beside a job of long ones */
#include "server.h"

#include <plait.h>

#include <pthread.h>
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

/* These items sleep, so that workers are what is scarce, and not this machine's processors. */
static int sleep_for(const plait_call *call)
{
    return usleep(*(const useconds_t *)call->arg);
}
PLAIT_TASK(sleep_for);

typedef struct sleeper {
    size_t count;
    useconds_t each;
    plait_cancel *token;
    pthread_t thread;
    double seconds;
} sleeper;

static void *run_sleeper(void *argument)
{
    sleeper *self = argument;
    const double start = bench_now();
    const int code = plait_map(&(plait_job){.fn = sleep_for,
                                            .count = self->count,
                                            .arg = &self->each,
                                            .arg_size = sizeof self->each,
                                            .cancel = self->token});
    BENCH_CHECK(code == (self->token != NULL ? PLAIT_ECANCELLED : PLAIT_OK), "a job gave %s",
                plait_code_name(code));
    self->seconds = bench_now() - start;
    return NULL;
}

static void start_sleeper(sleeper *self)
{
    BENCH_CHECK(pthread_create(&self->thread, NULL, run_sleeper, self) == 0, "no thread");
}

static double time_sleeper(size_t count, useconds_t each)
{
    sleeper self = {.count = count, .each = each};
    run_sleeper(&self);
    return self.seconds;
}

static void fill_pool(sleeper *filler, useconds_t each)
{
    *filler = (sleeper){.count = 1000000, .each = each};
    BENCH_OK(plait_cancel_new(&filler->token));
    start_sleeper(filler);
    usleep(each);
}

static void empty_pool(sleeper *filler)
{
    plait_cancel_trigger(filler->token);
    pthread_join(filler->thread, NULL);
    plait_cancel_free(filler->token);
}

/* The worst of several arrivals, spread over the time of a chunk. An item here is a whole chunk. */
static double time_first_result(void)
{
    enum { CHUNK = 50000, ARRIVALS = 5 };
    sleeper filler;
    fill_pool(&filler, CHUNK);
    double worst = 0;
    for (unsigned i = 0; i < ARRIVALS; i++) {
        usleep(3 * CHUNK + (2 * i + 1) * CHUNK / (2 * ARRIVALS));
        const double seconds = time_sleeper(1, CHUNK);
        worst = seconds > worst ? seconds : worst;
    }
    empty_pool(&filler);
    return worst / (CHUNK * 1e-6);
}

static double time_equal_jobs(void)
{
    sleeper other = {.count = 200, .each = 5000};
    start_sleeper(&other);
    const double ours = time_sleeper(other.count, other.each);
    pthread_join(other.thread, NULL);
    return 100 * (ours > other.seconds ? ours / other.seconds - 1 : other.seconds / ours - 1);
}

static double time_beside_long_items(void)
{
    const double alone = time_sleeper(200, 5000);
    sleeper filler;
    fill_pool(&filler, 200000);
    const double beside = time_sleeper(200, 5000);
    empty_pool(&filler);
    return beside / alone;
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
    if (strcmp(mode, "first") == 0)
        return bench_report(time_first_result());
    if (strcmp(mode, "equal") == 0)
        return bench_report(time_equal_jobs());
    if (strcmp(mode, "beside") == 0)
        return bench_report(time_beside_long_items());
    BENCH_CHECK(strcmp(mode, "server") == 0, "unknown mode \"%s\"", mode);
    return bench_report(time_server() * 1e6);
}
