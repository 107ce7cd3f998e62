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

/* memcpy, for pages that may be missing or shared with a fork. If they are part of something
 * `vast`, which will have left the caches before it is read, they are written past those. */
void pl_pages_fill(void *to, const void *from, size_t size, bool vast);
/* This process is a fork, and is about to read these pages. */
void pl_pages_expect(const void *start, size_t size);
/* Whether forks get zeros in place of the whole pages of a range, which spares them a copy of the
 * page tables, and this process a fault on each page. False if that cannot be had. */
bool pl_pages_withhold(void *start, size_t size, bool withheld);
/* In such a fork: any use of those pages is a fault. */
void pl_pages_forbid(void *start, size_t size);

#endif
