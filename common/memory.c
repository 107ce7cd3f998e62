#include "common/memory.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Below this, the system call costs more than it saves. */
#define WORTHWHILE (64U << 10)
#define PREFETCH_BYTES 2048
#define LEAST_PAGE ((size_t)4096)
#define MOST_EXPECTED ((size_t)32 << 20)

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

static long faults_so_far(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* Spoils the byte. */
static bool write_faults(volatile char *byte)
{
    const long before = faults_so_far();
    *byte = 0;
    return faults_so_far() != before;
}

/* An AArch64 processor sees by itself that whole lines are written. */
static void copy_past_caches(char *to, const char *from, size_t size)
{
    size_t done = 0;
#ifdef __SSE2__
    done = -(uintptr_t)to % PL_CACHE_LINE;
    memcpy(to, from, done);
    for (; size - done >= PL_CACHE_LINE; done += PL_CACHE_LINE) {
        __builtin_prefetch(from + done + PREFETCH_BYTES);
        for (size_t at = done; at < done + PL_CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    }
    _mm_sfence();
#endif
    memcpy(to + done, from + done, size - done);
}

void pl_pages_fill(void *to, const void *from, size_t size, bool vast)
{
    /* Having the kernel go through pages that are ready would take as long as copying them. */
    const bool faults = size >= WORTHWHILE && write_faults((char *)to + size / 2);
    if (faults)
        advise(to, size, MADV_POPULATE_WRITE);
    if (vast && !faults && size >= LEAST_PAGE)
        copy_past_caches(to, from, size);
    else
        memcpy(to, from, size);
}

/* A fork's pages start as not accessed. Marking one holds up the read that does it for as long as
 * reading the page takes, but prefetches do that side by side. */
void pl_pages_expect(const void *start, size_t size)
{
    for (size_t at = 0; at < size && at < MOST_EXPECTED; at += LEAST_PAGE) {
        __builtin_prefetch((const char *)start + at);
        __asm__ volatile(""); /* or GCC drops the loop */
    }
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
