/* The recursive workloads. Each runtime compiles its own copy, so that its way to split is inlined.
 * It defines both(fn, left, right) first, and from_root(fn, context), which starts a recursion. */
#ifndef BENCH_POOL_RECURSION_H
#define BENCH_POOL_RECURSION_H

#include "runtime.h"

/* NOLINTBEGIN(misc-definitions-in-headers): one file of each program includes this */
typedef struct subtree {
    uint64_t size;
    uint64_t sum;
} subtree;

__attribute__((noinline)) static int fibonacci(void *context)
{
    subtree *node = (subtree *)context;
    if (node->size < 2) {
        node->sum = node->size;
        return 0;
    }
    subtree left = {node->size - 1, 0};
    subtree right = {node->size - 2, 0};
    const int code = both(fibonacci, &left, &right);
    node->sum = left.sum + right.sum;
    return code;
}

uint64_t runtime_fibonacci(unsigned number)
{
    subtree root = {number, 0};
    from_root(fibonacci, &root);
    return root.sum;
}

/* Each node gives an eighth of its leaves to one side. */
static int walk(void *context)
{
    subtree *node = (subtree *)context;
    if (node->size <= 16) {
        for (uint64_t i = 0; i < node->size; i++)
            node->sum += small_call(1);
        return 0;
    }
    subtree small = {node->size / 8, 0};
    subtree large = {node->size - small.size, 0};
    const int code = node->size % 2 == 0 ? both(walk, &small, &large) : both(walk, &large, &small);
    node->sum = small.sum + large.sum;
    return code;
}

uint64_t runtime_walk(uint64_t leaves)
{
    subtree root = {leaves, 0};
    from_root(walk, &root);
    return root.sum;
}

static int quicksort(void *context)
{
    const key_range *all = (const key_range *)context;
    if (all->count <= 2048) {
        sort_alone(*all);
        return 0;
    }
    const size_t cut = sort_partition(*all);
    key_range left = {all->keys, cut};
    key_range right = {all->keys + cut, all->count - cut};
    return both(quicksort, &left, &right);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `all` */
void runtime_sort(uint32_t *keys, size_t count)
{
    key_range all = {keys, count};
    from_root(quicksort, &all);
}
/* NOLINTEND(misc-definitions-in-headers) */

#endif
