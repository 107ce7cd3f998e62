/* A job message has its caller's floating-point mode in the layout of the caller's processor, so a
 * worker on the other kind translates it. Rounding, flushing to zero and traps carry over.
 *
 *   x86-64    the x87 control word, then the low half of MXCSR
 *   AArch64   FPCR; any other processor sends 0, which is FPCR's default */
#ifndef PL_WORKER_FLOAT_H
#define PL_WORKER_FLOAT_H

#include <stdbool.h>
#include <stdint.h>

/* These mask exceptions on x86, one of which feenableexcept cannot unmask. FPCR has no such bits.
 */
static inline bool pl_float_is_x86(uint32_t mode)
{
    return (mode & 0x00370080U) != 0;
}

/* Each processor numbers rounding up as the other numbers rounding down. */
static inline uint32_t pl_float_other_rounding(uint32_t bits)
{
    return (bits & 1U) << 1 | (bits >> 1 & 1U);
}

static inline uint32_t pl_float_as_x86(uint32_t mode)
{
    if (pl_float_is_x86(mode))
        return mode;
    const uint32_t rounding = pl_float_other_rounding(mode >> 22);
    const uint32_t masks = 0x3fU & ~((mode >> 8 & 1U) | (mode >> 7 & 0xcU));
    const uint32_t flush = (mode >> 24 & 1U) != 0 ? 0x8040U : 0;
    return (0x0340U | rounding << 10 | masks) << 16 | flush | rounding << 13 | masks << 7;
}

static inline uint32_t pl_float_as_arm(uint32_t mode)
{
    if (!pl_float_is_x86(mode))
        return mode;
    const uint32_t traps = (~mode >> 7 & 1U) << 8 | (~mode & 0x600U);
    const uint32_t flush = (mode & 0x8040U) != 0 ? 1U << 24 : 0;
    return flush | pl_float_other_rounding(mode >> 13) << 22 | traps;
}

/* For pl_float_mode_set. */
static inline uint32_t pl_float_as_ours(uint32_t mode)
{
#if defined(__x86_64__)
    return pl_float_as_x86(mode);
#else
    return pl_float_as_arm(mode);
#endif
}

#endif
