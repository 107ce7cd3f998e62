/* Arithmetic on sizes. */
#ifndef PL_SIZE_H
#define PL_SIZE_H

#include <stddef.h>

static inline size_t pl_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t pl_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0. */
static inline size_t pl_excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static inline size_t pl_divide_up(size_t size, size_t unit)
{
    return unit == 1 ? size : size / unit + (size % unit != 0);
}

/* `unit` is a power of two. */
static inline size_t pl_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

/* What a copy of an item of `size` bytes is aligned to: what any vector in it may need. */
static inline size_t pl_item_alignment(size_t size)
{
    return size >= 64 ? 64 : size >= 32 ? 32 : 16;
}

#endif
