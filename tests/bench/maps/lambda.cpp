// Plait, through plait.hpp.
#include "runtime.h"

#include <plait.hpp>

double runtime_run(runtime_split /*split*/, unsigned /*workers*/, double (*body)())
{
    return body();
}

void runtime_map(const work *job)
{
    // As in work_range, which the other contestants use, an item is a call through a pointer.
    void (*item)(const work *, size_t) = work_item;
    __asm__("" : "+r"(item));
    plait::for_each(job->count, [item, job](size_t i) { item(job, i); });
}

void runtime_nested(const work *job, size_t parts)
{
    plait::for_each(parts, [&](size_t i) {
        const work part = work_part(job, i, parts);
        runtime_map(&part);
    });
}
