/* Times one runtime on one workload:  MEASURE WORKLOAD COUNT SPLIT WORKERS [MIB_OF_BALLAST] */
#include "bench.h"
#include "runtime.h"

#include <dirent.h>
#include <sys/mman.h>

enum { MOST_SAMPLES = 1000, NESTED_PARTS = 64 };

/* On its own cache lines: workers read it while the caller writes its other variables. */
static _Alignas(128) union {
    work job;
    char line[128];
} shared;
static work *const job = &shared.job;

static void nested(const work *whole)
{
    runtime_nested(whole, NESTED_PARTS);
}

static double time_once(void (*map)(const work *))
{
    job->salt++;
    const double start = bench_now();
    map(job);
    const double took = bench_now() - start;
    work_check(job);
    return took;
}

/* Starts the workers, and gives the kernel time to move them to CPUs of their own. */
static void warm_up(void)
{
    static work small;
    small = work_new("uniform", 500);
    for (const double end = bench_now() + 0.02; bench_now() < end;)
        runtime_map(&small);
}

static double milliseconds_a_map(void)
{
    warm_up();
    double samples[MOST_SAMPLES];
    size_t count = 0;
    for (double total = 0; total < 0.07 && count < MOST_SAMPLES; count++) {
        samples[count] = time_once(runtime_map);
        total += samples[count];
    }
    return bench_median(samples, count) * 1e3;
}

static double nanoseconds_an_item(void)
{
    return milliseconds_a_map() * 1e6 / (double)job->count;
}

static double time_repeated(void (*map)(const work *), size_t repeats)
{
    const double start = bench_now();
    for (size_t i = 0; i < repeats; i++) {
        job->salt++;
        map(job);
        work_check_item(job, job->count - 1);
    }
    const double took = bench_now() - start;
    work_check(job);
    return took;
}

static double back_to_back(void (*map)(const work *))
{
    warm_up();
    size_t repeats = 1;
    while (time_repeated(map, repeats) < 0.004)
        repeats *= 2;
    double samples[MOST_SAMPLES];
    size_t count = 0;
    for (double total = 0; (total < 0.06 || count < 3) && count < MOST_SAMPLES; count++) {
        samples[count] = time_repeated(map, repeats);
        total += samples[count];
    }
    return bench_median(samples, count) * 1e6 / (double)repeats;
}

static double microseconds_a_map(void)
{
    return back_to_back(runtime_map);
}

static double microseconds_a_nest(void)
{
    BENCH_CHECK(job->count % NESTED_PARTS == 0, "the count must divide by %d", NESTED_PARTS);
    return back_to_back(nested);
}

static void sleep_milliseconds(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static double milliseconds_after_sleep(void)
{
    warm_up();
    double samples[9];
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        sleep_milliseconds(15);
        samples[i] = time_once(runtime_map);
    }
    return bench_median(samples, sizeof samples / sizeof *samples) * 1e3;
}

/* The process's clock lacks what a running thread has used since its last tick, and would charge
 * that to the time after. Reading each thread's own clock brings it up to date. */
static double cpu_seconds(void)
{
    DIR *threads = opendir("/proc/self/task");
    BENCH_CHECK(threads != NULL, "/proc/self/task: %s", strerror(errno));
    for (const struct dirent *thread; (thread = readdir(threads)) != NULL;) {
        const unsigned id = (unsigned)strtoul(thread->d_name, NULL, 10);
        clock_gettime((clockid_t)(~id << 3 | 6), &(struct timespec){0});
    }
    closedir(threads);
    return bench_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static double idle_cpu_milliseconds(void)
{
    warm_up();
    time_once(runtime_map);
    const double before = cpu_seconds();
    sleep_milliseconds(300);
    return (bench_clock(CLOCK_PROCESS_CPUTIME_ID) - before) * 1e3;
}

static size_t position(const char *name, const char *const *names)
{
    size_t at = 0;
    while (names[at] != NULL && strcmp(names[at], name) != 0)
        at++;
    BENCH_CHECK(names[at] != NULL, "unknown word \"%s\"", name);
    return at;
}

/* Memory that a fork must copy the page tables of. */
static void take_ballast(size_t mebibytes)
{
    BENCH_CHECK(mmap(NULL, mebibytes << 20, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED,
                "ballast: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    static const char *const splits[] = {"auto", "item", "blocks", "static", NULL};
    static const char *const names[] = {"time", "rate", "latency", "nested", "wake", "idle", NULL};
    static double (*const measures[])(void) = {milliseconds_a_map,       nanoseconds_an_item,
                                               microseconds_a_map,       microseconds_a_nest,
                                               milliseconds_after_sleep, idle_cpu_milliseconds};
    BENCH_CHECK(argc == 6 || argc == 7, "usage: MEASURE WORKLOAD COUNT SPLIT WORKERS [MIB]");
    if (argc == 7)
        take_ballast(bench_number(argv[6]));
    *job = work_new(argv[2], bench_number(argv[3]));
    return bench_report(runtime_run((runtime_split)position(argv[4], splits),
                                    (unsigned)bench_number(argv[5]),
                                    measures[position(argv[1], names)]));
}
