#include "common/memory.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Below this, the system call costs more than it saves. */
#define WORTHWHILE (64U << 10)

typedef struct pages {
    void *start;
    size_t size;
} pages;

/* Those that lie wholly inside the range. */
static pages pages_in(void *start, size_t size)
{
    if (size < WORTHWHILE)
        return (pages){0};
    const uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    const uintptr_t from = ((uintptr_t)start + mask) & ~mask;
    const uintptr_t to = ((uintptr_t)start + size) & ~mask;
    return (pages){(void *)from, from < to ? to - from : 0};
}

static bool advise(void *start, size_t size, int advice)
{
    const pages whole = pages_in(start, size);
    return whole.size > 0 && madvise(whole.start, whole.size, advice) == 0;
}

void pl_pages_prepare(void *start, size_t size)
{
    advise(start, size, MADV_POPULATE_WRITE);
}

bool pl_pages_withhold(void *start, size_t size, bool withheld)
{
    if (withheld && advise(start, size, MADV_WIPEONFORK))
        return true;
    /* Also after a failure, which may have come halfway. */
    return advise(start, size, MADV_KEEPONFORK) && !withheld;
}

void pl_pages_forbid(void *start, size_t size)
{
    const pages whole = pages_in(start, size);
    mprotect(whole.start, whole.size, PROT_NONE);
}
