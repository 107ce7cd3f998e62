/* Aligned memory, and hints about pages. */
#ifndef PL_MEMORY_H
#define PL_MEMORY_H

#include "common/futex.h"

#include <stdlib.h>

/* malloc, from the start of a cache line. */
static inline void *pl_malloc_aligned(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, PL_CACHE_LINE, size) == 0 ? memory : NULL;
}

/* These pages are about to be written. */
void pl_pages_prepare(void *start, size_t size);

#endif
