#include "common/memory.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Below this, the system call costs more than it saves. */
#define WORTHWHILE (64U << 10)

/* Touches only the pages that lie wholly inside the range. */
static void advise(void *start, size_t size, int advice)
{
    if (size < WORTHWHILE)
        return;
    const uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    const uintptr_t from = ((uintptr_t)start + mask) & ~mask;
    const uintptr_t to = ((uintptr_t)start + size) & ~mask;
    if (from < to)
        madvise((void *)from, to - from, advice);
}

void pl_pages_prepare(void *start, size_t size)
{
    advise(start, size, MADV_POPULATE_WRITE);
}
