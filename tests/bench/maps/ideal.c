/* The ideal: one thread's time, divided by the number of workers. */
#include "runtime.h"

double runtime_run(runtime_split split, unsigned workers, double (*body)(void))
{
    (void)split;
    return body() / workers;
}

void runtime_map(const work *job)
{
    work_range(job, 0, job->count);
}

void runtime_nested(const work *job, size_t parts)
{
    (void)parts;
    runtime_map(job);
}
