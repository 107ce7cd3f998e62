/* The calls that differ between systems. Nothing here sets the thread's error. */
#ifndef PL_PLATFORM_H
#define PL_PLATFORM_H

#include <plait/plugin.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PL_CACHE_LINE 64

/* Seconds on a monotonic clock. */
double pl_now(void);

/* Of two times, or two durations. */
static inline double pl_sooner(double a, double b)
{
    return a < b ? a : b;
}

/* Sleeps while *word is `expected`, for at most `timeout` seconds. It may wake for no reason. */
void pl_futex_wait(_Atomic uint32_t *word, uint32_t expected, double timeout);
void pl_futex_wake(_Atomic uint32_t *word, int count);

/* Lets the holder of a lock get on: spins at first, then yields, then sleeps. */
void pl_back_off(unsigned tries);

/* poll(2) with a timeout in seconds; an interruption gives 0. */
int pl_poll(struct pollfd *fds, size_t count, double timeout);

/* A bell is a descriptor that is readable from `ring` until `clear`. Ringing is signal-safe. */
int pl_bell_open(void);
void pl_bell_ring(int bell);
void pl_bell_clear(int bell);

/* Moves a new descriptor off 0, 1 and 2, which the host may have closed and may still write to. */
int pl_fd_lift(int fd);

/* Starts a joinable thread that blocks asynchronous signals. Returns 0 or an errno value. */
int pl_thread_spawn(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *argument);
bool pl_thread_is_main(void);
/* True only if the process never had a second thread. */
bool pl_thread_is_alone(void);
/* The size of this thread's stack; SIZE_MAX if it has no limit or cannot be learnt. */
size_t pl_thread_stack_size(void);
/* Calls `body` on a new stack. False if there is no memory for one. */
bool pl_call_on_stack(size_t size, void (*body)(void *), void *argument);

/* Acts as a memory fence on every thread of the process. False where the system cannot, and before
 * pl_fence_prepare, which takes milliseconds once the process has a second thread. */
void pl_fence_prepare(void);
bool pl_fence_others(void);

extern atomic_bool pl_fence_prepared;

static inline bool pl_fence_is_ready(void)
{
    return atomic_load_explicit(&pl_fence_prepared, memory_order_relaxed);
}

uint64_t pl_random(void);

/* "SEGV" for SIGSEGV; NULL if it has no name. */
const char *pl_signal_name(int signal);

/* Hints: these pages are about to be written; this process will not read these again. */
void pl_pages_prepare(void *start, size_t size);
void pl_pages_drop(void *start, size_t size);

/* A lock for a few instructions. Starts zeroed. */
typedef struct pl_spin {
    atomic_bool taken;
} pl_spin;

static inline void pl_spin_lock(pl_spin *spin)
{
    for (unsigned tries = 0; atomic_exchange_explicit(&spin->taken, true, memory_order_acquire);)
        while (atomic_load_explicit(&spin->taken, memory_order_relaxed))
            pl_back_off(tries++);
}

static inline void pl_spin_unlock(pl_spin *spin)
{
    atomic_store_explicit(&spin->taken, false, memory_order_release);
}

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
