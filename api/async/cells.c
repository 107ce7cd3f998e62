/* A slab has 56 cells of one size, and a bit for each that is free. A thread takes all of a slab's
 * free cells at once, and uses them in the order of their addresses. A slab goes back on its shelf
 * when half of it is free, so a few futures that live long hold on to little. */
#include "async/cells.h"

#include "base/spin.h"
#include "base/thread.h"
#include "common/queue.h"
#include "common/size.h"

#include <plait/plugin.h>

#include <stdlib.h>
#include <string.h>

enum {
    CELLS = 56,
    LEAST_LINES = 2,
    MOST_LINES = 8,
    SIZES = MOST_LINES - LEAST_LINES + 1,
    AHEAD = 4 /* cells that are prefetched */
};
#define ALL ((UINT64_C(1) << CELLS) - 1)
/* Of slabs that are wholly free. */
#define MOST_IDLE_BYTES ((size_t)16 << 20)

/* Its cells follow it. A ticket is the distance from here. */
typedef struct slab {
    _Alignas(PL_CACHE_LINE) _Atomic uint64_t vacant; /* the bits, and above them their count */
    void *block;                                     /* for free() */
    unsigned lines; /* of each cell; 0 if it has only one, of any size */
    unsigned stamp;
    bool shelved;
    LIST_ENTRY(slab) link;
} slab;

/* A forked child starts afresh: to write to its parent's slabs would only copy their pages. */
static struct {
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    unsigned stamp;
    size_t idle_bytes;
    LIST_HEAD(, slab) shelves[SIZES];
} stock;

/* The cells that a thread has taken and not yet used. */
typedef struct hand {
    slab *slab;
    uint64_t cells;
} hand;

static PL_THREAD_LOCAL hand hands[SIZES];
static PL_THREAD_LOCAL unsigned hands_stamp;

/* AddressSanitizer and LeakSanitizer must see each future, even if only the program has them. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern void __lsan_do_leak_check(void) __attribute__((weak, visibility("default")));

static size_t bytes_of(size_t lines)
{
    return CELLS * lines * PL_CACHE_LINE;
}

static slab *new_slab(unsigned lines, size_t bytes)
{
    char *block = malloc(PL_CACHE_LINE + sizeof(slab) + bytes);
    if (block == NULL)
        return NULL;
    pl_watch_forks();
    /* Cells point to the program's data, which an inspector must not take for the library's. */
    memcpy(block, &(uint64_t){PLAIT_HANDLE_MARK}, sizeof(uint64_t));
    slab *made = (void *)(block + PL_CACHE_LINE - (uintptr_t)block % PL_CACHE_LINE);
    *made = (slab){.block = block, .lines = lines, .stamp = pl_fork_stamp()};
    return made;
}

static void lock_stock(void)
{
    pl_watch_forks();
    pl_spin_lock(&stock.lock);
    if (stock.stamp == pl_fork_stamp())
        return;
    stock.stamp = pl_fork_stamp();
    stock.idle_bytes = 0;
    for (size_t i = 0; i < SIZES; i++)
        LIST_INIT(&stock.shelves[i]);
}

/* Only this makes a slab half free or wholly free. The cells keep it alive until we have the lock.
 */
__attribute__((noinline)) static void give_back(slab *home, uint64_t cells)
{
    lock_stock();
    cells |= (uint64_t)__builtin_popcountll(cells) << CELLS;
    const uint64_t count =
        (atomic_fetch_add_explicit(&home->vacant, cells, memory_order_acq_rel) + cells) >> CELLS;
    if (!home->shelved && count >= CELLS / 2) {
        LIST_INSERT_HEAD(&stock.shelves[home->lines - LEAST_LINES], home, link);
        home->shelved = true;
    }
    const bool surplus =
        count == CELLS && stock.idle_bytes + bytes_of(home->lines) > MOST_IDLE_BYTES;
    if (surplus)
        LIST_REMOVE(home, link);
    else if (count == CELLS)
        stock.idle_bytes += bytes_of(home->lines);
    pl_spin_unlock(&stock.lock);
    if (surplus)
        free(home->block);
}

static void thread_ends(void)
{
    for (hand *own = hands; own < hands + SIZES; own++) {
        if (own->cells != 0 && hands_stamp == pl_fork_stamp())
            give_back(own->slab, own->cells);
        *own = (hand){0};
    }
}

static bool refill(hand *own, unsigned lines)
{
    uint64_t cells = ALL;
    lock_stock();
    if (hands_stamp != pl_fork_stamp())
        memset(hands, 0, sizeof hands);
    hands_stamp = pl_fork_stamp();
    slab *found = LIST_FIRST(&stock.shelves[lines - LEAST_LINES]);
    if (found != NULL) {
        LIST_REMOVE(found, link);
        found->shelved = false;
        cells = atomic_exchange_explicit(&found->vacant, 0, memory_order_acquire) & ALL;
        stock.idle_bytes -= cells == ALL ? bytes_of(lines) : 0;
    }
    pl_spin_unlock(&stock.lock);
    if (found == NULL && (found = new_slab(lines, bytes_of(lines))) == NULL)
        return false;
    pl_at_thread_exit(PL_EXIT_CELLS, thread_ends);
    *own = (hand){found, cells};
    for (size_t at = 0; cells == ALL && at < (size_t)AHEAD * lines * PL_CACHE_LINE;
         at += PL_CACHE_LINE)
        pl_prefetch_to_write((char *)(found + 1) + at);
    return true;
}

static inline void *take_from(hand *own, size_t lines, size_t front, uint16_t *ticket)
{
    const size_t bytes = lines * PL_CACHE_LINE;
    const unsigned number = (unsigned)__builtin_ctzll(own->cells);
    char *start = (char *)(own->slab + 1) + number * bytes;
    /* A worker on another CPU was the last to write it. */
    if ((own->cells >> number >> AHEAD & 1) != 0)
        for (const char *line = start + AHEAD * bytes; lines > 0; lines--, line += PL_CACHE_LINE)
            pl_prefetch_to_write(line);
    own->cells &= own->cells - 1;
    *ticket = (uint16_t)(start + front - (char *)own->slab);
    return start + front;
}

__attribute__((noinline)) static void *take_slowly(size_t lines, size_t front, size_t size,
                                                   uint16_t *ticket)
{
    if (lines > MOST_LINES || __lsan_do_leak_check != NULL) {
        slab *lone = new_slab(0, front + size);
        *ticket = (uint16_t)(sizeof *lone + front);
        return lone != NULL ? (char *)lone + *ticket : NULL;
    }
    hand *own = &hands[lines - LEAST_LINES];
    return refill(own, (unsigned)lines) ? take_from(own, lines, front, ticket) : NULL;
}

void *pl_cell_new(size_t front, size_t size, uint16_t *ticket)
{
    const size_t lines = pl_max((front + size + PL_CACHE_LINE - 1) / PL_CACHE_LINE, LEAST_LINES);
    if (lines > MOST_LINES || hands[lines - LEAST_LINES].cells == 0 ||
        hands_stamp != pl_fork_stamp())
        return take_slowly(lines, front, size, ticket);
    return take_from(&hands[lines - LEAST_LINES], lines, front, ticket);
}

void pl_cell_free(void *cell, uint16_t ticket)
{
    slab *home = (void *)((char *)cell - ticket);
    if (home->lines == 0) {
        free(home->block);
        return;
    }
    if (home->stamp != pl_fork_stamp())
        return;
    const uint64_t bit = UINT64_C(1) << (ticket / (unsigned)PL_CACHE_LINE - 1) / home->lines;
    uint64_t vacant = atomic_load_explicit(&home->vacant, memory_order_relaxed);
    while (((vacant >> CELLS) + 1) % (CELLS / 2) != 0)
        if (atomic_compare_exchange_weak_explicit(&home->vacant, &vacant, vacant + bit + (ALL + 1),
                                                  memory_order_release, memory_order_relaxed))
            return;
    give_back(home, bit);
}
