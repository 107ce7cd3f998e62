/* What the workloads need of a runtime. Each runtime is linked with them into one contestant. */
#ifndef BENCH_POOL_RUNTIME_H
#define BENCH_POOL_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { RUNTIME_WORKERS = 2, RUNTIME_BLOCKS = 16 * RUNTIME_WORKERS };

/* Sets the runtime up in one of its forms, and returns what `body` does when called there. */
double runtime_run(const char *form, double (*body)(void));

typedef void range_fn(const void *context, size_t begin, size_t end);

void runtime_loop(size_t count, range_fn *fn, const void *context);
/* A loop of few items, each of which calls runtime_loop. */
void runtime_outer_loop(size_t count, range_fn *fn, const void *context);

/* Sums `count` samples into `size` words. */
typedef struct reduction {
    const uint32_t *samples;
    size_t count;
    uint64_t *sums;
    size_t size;
    void (*add)(const uint32_t *samples, size_t count, uint64_t *sums, size_t size);
} reduction;

void runtime_reduce(const reduction *job);
/* `out` may be `left`. */
void add_sums(uint64_t *out, const uint64_t *left, const uint64_t *right, size_t words);

/* recursion.h has these, for a runtime that can split. */
uint64_t runtime_fibonacci(unsigned number);
void runtime_sort(uint32_t *keys, size_t count);
uint64_t runtime_walk(uint64_t leaves);

typedef struct key_range {
    uint32_t *keys;
    size_t count;
} key_range;

/* Returns how many keys are on the lower side; neither side is empty. */
size_t sort_partition(key_range range);
void sort_alone(key_range range);

/* A call of about 16 ns. */
uint64_t small_call(uint64_t value);

/* Starts a task for each of `count` values from `first`, and returns the sum of their results. */
uint64_t runtime_submit(uint64_t first, size_t count);

/* Starts a task for each item, and waits for them all. */
void runtime_tasks(size_t count, range_fn *fn, const void *context);

/* Passes the values of stream_read through small_call to stream_write, in order. A `window` of 0
 * leaves that to the runtime. */
void runtime_stream(int batched, size_t window);
/* 0 at the end. */
int stream_read(uint64_t *value);
void stream_write(uint64_t value);

static inline size_t runtime_part(size_t count, size_t parts)
{
    return (count + parts - 1) / parts;
}

#ifdef __cplusplus
}
#endif

#endif
