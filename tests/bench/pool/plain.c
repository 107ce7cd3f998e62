/* No runtime: the same functions, called in turn on one thread. */
#include "runtime.h"

#include <string.h>

static inline int both(int (*fn)(void *), void *left, void *right)
{
    const int first = fn(left);
    const int second = fn(right);
    return first != 0 ? first : second;
}

static void from_root(int (*fn)(void *), void *context)
{
    fn(context);
}

#include "recursion.h"

double runtime_run(const char *form, double (*body)(void))
{
    (void)form;
    return body();
}

void runtime_loop(size_t count, range_fn *fn, const void *context)
{
    fn(context, 0, count);
}

void runtime_outer_loop(size_t count, range_fn *fn, const void *context)
{
    fn(context, 0, count);
}

void runtime_reduce(const reduction *job)
{
    memset(job->sums, 0, job->size * sizeof *job->sums);
    job->add(job->samples, job->count, job->sums, job->size);
}

uint64_t runtime_submit(uint64_t first, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += small_call(first + i);
    return sum;
}

void runtime_tasks(size_t count, range_fn *fn, const void *context)
{
    fn(context, 0, count);
}

void runtime_stream(int batched, size_t window)
{
    (void)batched, (void)window;
    for (uint64_t value; stream_read(&value);)
        stream_write(small_call(value));
}
