/* The floating-point environment. */
#ifndef PL_FLOAT_H
#define PL_FLOAT_H

#include <stdint.h>

/* The thread's rounding and flush-to-zero modes, which change the answers that items give. */
static inline uint32_t pl_float_mode(void)
{
#if defined(__x86_64__)
    uint16_t x87 = 0;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint32_t)x87 << 16 | (__builtin_ia32_stmxcsr() & 0xffc0U);
#elif defined(__aarch64__)
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return (uint32_t)control;
#else
    return 0;
#endif
}

/* Leaves out traps on inexact, tiny and denormal numbers, which our own arithmetic would spring. */
static inline void pl_float_mode_set(uint32_t mode)
{
#if defined(__x86_64__)
    const uint16_t x87 = (uint16_t)(mode >> 16 | 0x32U);
    __asm__ volatile("fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((mode & 0xffc0U) | 0x1900U);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(mode & ~0x9800U)));
#else
    (void)mode;
#endif
}

#endif
