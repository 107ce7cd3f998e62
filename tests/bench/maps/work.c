#include "work.h"

#include "bench.h"

/* Nominal: a step takes four cycles. Only ratios between runtimes are compared. */
#define STEPS_A_MICROSECOND 750

/* Each of these is the cost of item `i` of `count`, in microseconds. 0 is a tiny item. */
static double tiny(double i, double count)
{
    (void)i, (void)count;
    return 0;
}

static double uniform(double i, double count)
{
    return 10 + tiny(i, count);
}

static double millisecond(double i, double count)
{
    return 1000 + tiny(i, count);
}

static double linear(double i, double count)
{
    return 20 * (i + 0.5) / count;
}

/* The first 1% holds 90% of the work. */
static double front(double i, double count)
{
    return i < count / 100 ? 900 : 1;
}

/* Pareto with shape 1, cut off at 1 ms so that no one item decides the time. */
static double heavy_tailed(double i, double count)
{
    (void)count;
    uint32_t bits = (uint32_t)i;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ (bits >> 15)) * 0x2c1b3c6dU + WORK_INCREMENT;
    const double cost = 4294967296.0 / (bits + 1.0);
    return cost < 1000 ? cost : 1000;
}

static double heavy_end(double i, double count)
{
    return i >= count * 0.99 ? 200 : 0;
}

/* Off centre, since at the very middle an even split is right by luck. */
static double heavy_middle(double i, double count)
{
    return i >= count * 0.43 && i < count * 0.44 ? 200 : 0;
}

static double heavy_hundred(double i, double count)
{
    return i >= count * 0.7 && i < count * 0.7 + 100 ? 400 : 0;
}

static const struct {
    const char *name;
    double (*cost)(double i, double count);
} workloads[] = {{"tiny", tiny},     {"uniform", uniform},     {"millisecond", millisecond},
                 {"linear", linear}, {"front", front},         {"random", heavy_tailed},
                 {"end", heavy_end}, {"middle", heavy_middle}, {"hundred", heavy_hundred}};

work work_new(const char *name, size_t count)
{
    const size_t known = sizeof workloads / sizeof *workloads;
    size_t kind = 0;
    while (kind < known && strcmp(workloads[kind].name, name) != 0)
        kind++;
    BENCH_CHECK(kind < known, "no workload \"%s\"", name);

    uint32_t *steps = bench_alloc(count, sizeof *steps);
    for (size_t i = 0; i < count; i++)
        steps[i] = (uint32_t)(workloads[kind].cost((double)i, (double)count) * STEPS_A_MICROSECOND);
    return (work){.steps = steps, .out = bench_alloc(count, sizeof(uint32_t)), .count = count};
}

/* Aligned, since at 2 ns an item its place in the program would otherwise show. */
__attribute__((aligned(64))) void work_item(const work *job, size_t index)
{
    job->out[index] = work_spin(job->salt + (uint32_t)index, job->steps[index]);
}

__attribute__((aligned(64))) void work_range(const work *job, size_t begin, size_t end)
{
    void (*item)(const work *, size_t) = work_item;
    __asm__("" : "+r"(item));
    for (size_t i = begin; i < end; i++)
        item(job, i);
}

work work_part(const work *job, size_t part, size_t count)
{
    const size_t size = job->count / count;
    const size_t first = part * size;
    return (work){job->steps + first, job->out + first, size, job->salt + (uint32_t)first};
}

/* Jumps the generator ahead by squaring, so a check costs far less than the work. */
static uint32_t expected(uint32_t value, uint32_t steps)
{
    uint32_t multiplier = WORK_MULTIPLIER;
    uint32_t increment = WORK_INCREMENT;
    for (uint32_t left = steps + 1; left > 0; left /= 2) {
        if (left % 2 == 1)
            value = value * multiplier + increment;
        increment *= multiplier + 1;
        multiplier *= multiplier;
    }
    return value;
}

void work_check_item(const work *job, size_t index)
{
    BENCH_CHECK(job->out[index] == expected(job->salt + (uint32_t)index, job->steps[index]),
                "item %zu is wrong", index);
}

void work_check(const work *job)
{
    for (size_t i = 0; i < job->count; i++)
        work_check_item(job, i);
}
