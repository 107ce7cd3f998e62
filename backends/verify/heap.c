/* Divides the memory outside images into blocks, and finds those that the runtime owns: the ones
 * that its data leads to. Only glibc's heap can be read. With another malloc, whose own records
 * could be anywhere, only stacks are known. */
#include "module.h"

#include "common/image.h"
#include "common/size.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A chunk of glibc's starts with the last word of the one below, and then its size and flags. */
#define WORD sizeof(uintptr_t)
#define HEADER (2 * WORD)
enum { BELOW_IN_USE = 1, OWN_MAPPING = 2, FLAGS = 7 };
/* The heaps of further arenas are aligned to this. Their third word is their size. */
#define ARENA_ALIGNMENT ((uintptr_t)64 << 20)
#define LONGEST_PREAMBLE 4096U
/* A larger mapping is a reservation, which would take minutes to read. */
#define LARGEST_MAPPING ((uintptr_t)16 << 30)

static list blocks;
static list pending;
static bool readable_heap;
static uintptr_t cached_key; /* the second word of a chunk in a thread's cache */
static range own_stack;

UNCHECKED static uintptr_t word_at(uintptr_t address)
{
    return *(const volatile uintptr_t *)address;
}

void verify_settle_heap(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &start, &size);
        own_stack = (range){(uintptr_t)start, (uintptr_t)start + size};
        pthread_attr_destroy(&attributes);
    }
#ifdef __GLIBC__
    pl_image image;
    readable_heap =
        pl_image_at((uintptr_t)dlsym(RTLD_DEFAULT, "malloc"), &image) && pl_image_is_system(&image);
    if (!readable_heap)
        return;
    enum { SIZES = 64, EACH_SIZE = 16 };
    static void *volatile taken;
    taken = calloc(1, HEADER);
    const volatile uintptr_t freed = (uintptr_t)taken;
    free(taken);
    cached_key = word_at(freed + WORD);
    for (size_t i = 0; i < (size_t)SIZES * EACH_SIZE; i++)
        taken = malloc(i / EACH_SIZE * HEADER + HEADER + WORD);
    /* This merges the small free chunks, which are not marked as free. */
    malloc_trim(SIZE_MAX / 2);
#endif
}

static void add(uintptr_t start, uintptr_t end, place kind)
{
    APPEND(block, blocks) = (block){.at = {start, end}, .kind = kind};
}

/* False, with nothing added, unless the chunks from `at` end just at `end`. */
static bool add_chunks(uintptr_t at, uintptr_t end)
{
    const size_t before = blocks.size;
    while (at + HEADER <= end) {
        const uintptr_t size = word_at(at + WORD) & ~(uintptr_t)FLAGS;
        if (size == end - at || (size == 0 && at + HEADER == end))
            return true;
        if (size < HEADER || size % HEADER != 0 || size > end - at - HEADER)
            break;
        if (size > HEADER && (word_at(at + size + WORD) & BELOW_IN_USE) != 0 &&
            (cached_key == 0 || word_at(at + HEADER + WORD) != cached_key))
            add(at + HEADER, at + size + WORD, HEAP);
        at += size;
    }
    blocks.size = before;
    return false;
}

/* What comes before the first chunk differs between releases. */
static void add_heap(uintptr_t start, uintptr_t end)
{
    for (uintptr_t at = pl_round_up(start, HEADER); at < start + LONGEST_PREAMBLE; at += HEADER)
        if (at + HEADER <= end && (word_at(at + WORD) & BELOW_IN_USE) != 0 && add_chunks(at, end))
            return;
}

/* On x86-64, a thread's control block points to itself, and lies at the top of its stack. */
static uintptr_t add_stack(uintptr_t start, uintptr_t end, uintptr_t page)
{
    uintptr_t control = 0;
    for (uintptr_t top = start + page; control == 0 && top <= end; top += page)
        for (uintptr_t at = top - page; control == 0 && at < top; at += 64)
            if (word_at(at) == at && word_at(at + HEADER) == at)
                control = at;
    end = control != 0 ? pl_round_up(control + 1, page) : end;
    APPEND(block, blocks) = (block){.at = {start, end}, .kind = STACK, .control = control};
    return end;
}

/* Adds what starts at `at`, and returns its end. The kernel shows neighbours as one mapping. */
static uintptr_t add_next(const mapping *within, uintptr_t at, uintptr_t end, uintptr_t page)
{
    const bool anonymous = within->path[0] == '\0' || within->path[0] == '[';
    if (readable_heap && anonymous) {
        const uintptr_t used = word_at(at + HEADER);
        if (at % ARENA_ALIGNMENT == 0 && word_at(at) % ARENA_ALIGNMENT < LONGEST_PREAMBLE &&
            word_at(at) != 0 && used != 0 && used % page == 0 && used <= end - at) {
            add_heap(at, at + used);
            return pl_min(end, at + ARENA_ALIGNMENT);
        }
        const uintptr_t size = word_at(at + WORD) - OWN_MAPPING;
        if (word_at(at) == 0 && size != 0 && size % page == 0 && size <= end - at) {
            add(at + HEADER, at + size, HEAP);
            return at + size;
        }
    }
    if (anonymous && within->guarded && at == within->at.start)
        return add_stack(at, end, page);
    if (!readable_heap)
        return end;
    add(at, at + page, MAPPED);
    return at + page;
}

static void add_mapping(const mapping *next, const list *segments)
{
    const uintptr_t page = (uintptr_t)getpagesize();
    if (strcmp(next->path, "[stack]") == 0) {
        add(next->at.start, next->at.end, STACK);
        return;
    }
    if (next->shared || next->at.end - next->at.start > LARGEST_MAPPING ||
        strncmp(next->path, "/dev/", 5) == 0)
        return;
    for (uintptr_t at = next->at.start; at < next->at.end;) {
        /* The nearest part that is to be left out. */
        range gap = own_stack.end > at ? own_stack : (range){UINTPTR_MAX, UINTPTR_MAX};
        EACH (const segment, part, *segments)
            if (!part->per_thread && part->at.end > at && part->at.start < gap.start)
                gap = part->at;
        const uintptr_t end = pl_min(next->at.end, gap.start & ~(page - 1));
        if (at < end && readable_heap && strcmp(next->path, "[heap]") == 0) {
            /* A fork splits it into several mappings. */
            const uintptr_t top = (uintptr_t)sbrk(0);
            static uintptr_t base;
            base = base != 0 ? base : at;
            if (at == base)
                add_heap(at, top);
            return;
        }
        while (at < end)
            at = add_next(next, at, end, page);
        at = gap.end == UINTPTR_MAX ? gap.end : pl_round_up(gap.end, page);
    }
}

block *verify_block_at(uintptr_t address)
{
    block *all = (block *)(void *)blocks.data;
    for (size_t low = 0, high = blocks.size / sizeof *all; low < high;) {
        const size_t middle = (low + high) / 2;
        if (holds(all[middle].at, address))
            return &all[middle];
        if (all[middle].at.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* Plait points to a job's data, which is the program's all the same. */
static bool is_jobs(const block *found, const plait_job *job)
{
    const void *const data[] = {job->arg, job->in, job->out, job->in_bytes, job->context};
    for (size_t i = 0; i < sizeof data / sizeof *data; i++)
        if (holds(found->at, (uintptr_t)data[i]))
            return true;
    return false;
}

/* The C library also points into the program's blocks, as strtok does, but only to the start of
 * its own. Its loader takes whole pages. For Plait, `job` is given. */
static void claim_from(range root, const plait_job *job)
{
    APPEND(range, pending) = root;
    for (bool first = true; pending.size > 0; first = false) {
        pending.size -= sizeof(range);
        const range from = *(const range *)(void *)(pending.data + pending.size);
        const bool pages = job == NULL && (first || verify_block_at(from.start)->kind == MAPPED);
        for (uintptr_t at = pl_round_up(from.start, WORD); at + WORD <= from.end; at += WORD) {
            const uintptr_t target = word_at(at);
            block *found = target != 0 ? verify_block_at(target) : NULL;
            if (found == NULL || found->runtimes || found->kind == STACK)
                continue;
            if (found->kind == MAPPED ? !pages
                : job == NULL         ? target != found->at.start
                                      : target + WORD >= found->at.end || is_jobs(found, job))
                continue;
            found->runtimes = true;
            APPEND(range, pending) = found->at;
        }
    }
}

const list *verify_blocks(const list *segments, const plait_job *job, const void *const *kept)
{
    blocks.size = 0;
    const list *mappings = verify_mappings();
    EACH (const mapping, next, *mappings)
        add_mapping(next, segments);
    EACH (block, next, blocks)
        next->runtimes = next->kind == HEAP && word_at(next->at.start) == PLAIT_HANDLE_MARK;
    for (; *kept != NULL; kept++)
        claim_from((range){(uintptr_t)kept, (uintptr_t)(kept + 1)}, job);
    claim_from((range){(uintptr_t)pthread_self(), own_stack.end}, job);
    EACH (const segment, part, *segments)
        if (part->owner == PLAITS || (part->owner == PROGRAMS && part->per_thread))
            claim_from(part->at, job);
    EACH (const segment, part, *segments)
        if (part->owner == LIBCS)
            claim_from(part->at, NULL);
    return &blocks;
}
