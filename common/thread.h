/* Threads and their stacks. */
#ifndef PL_COMMON_THREAD_H
#define PL_COMMON_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Thread-local data that is reached without a call. musl's dlopen refuses objects that have such.
 */
#ifdef __GLIBC__
#define PL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define PL_THREAD_LOCAL _Thread_local
#endif

/* Blocks every signal but those of faults on this thread. Undo it with pthread_sigmask. */
void pl_block_signals(sigset_t *before);

/* The signals that this thread blocks, with a bit for each. Both make a system call. */
uint64_t pl_signal_mask(void);
uint64_t pl_signal_mask_swap(uint64_t mask);

typedef struct pl_thread_status {
    bool runnable;
    bool has_mask; /* not while the C library blocks all signals, as it does to start a program */
    uint64_t mask;
} pl_thread_status;

/* Of another thread of this process. It takes some microseconds, and fails without /proc. */
bool pl_thread_status_of(pid_t thread, pl_thread_status *status);

/* Starts a joinable thread as if after pl_block_signals. A `stack_size` of 0 gives a few MiB or
 * more. Returns 0 or an errno value. */
int pl_thread_spawn(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *argument);
/* The kernel's number for this thread. */
pid_t pl_thread_id(void);
bool pl_thread_is_main(void);
/* True only if the process never had a second thread. */
bool pl_thread_is_alone(void);
/* The size of this thread's stack; SIZE_MAX if it has no limit or cannot be learnt. */
size_t pl_thread_stack_size(void);
/* What this thread has left, if it runs on the main thread's stack; 0 if that is not known. Unlike
 * the above, it reads no file. */
size_t pl_main_stack_left(void);
/* What `ulimit -s` allows the main thread; 256 MiB stands for more than 64 GiB, or no limit. */
size_t pl_stack_limit(void);
/* Calls `body` on a new stack. False if there is no memory for one. */
bool pl_call_on_stack(size_t size, void (*body)(void *), void *argument);

/* Acts as a memory fence on every thread of the process. False where the system cannot, and before
 * pl_fence_register, which takes milliseconds once the process has a second thread. */
bool pl_fence_register(void);
bool pl_fence_others(void);
/* Before starting a thread: registers if that is still cheap. */
void pl_fence_prepare(void);
/* Whether this copy of the code has registered. */
extern atomic_bool pl_can_fence;

/* Starts to fetch a cache line that this thread is about to write. The address need not be valid.
 */
static inline void pl_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* "SEGV" for SIGSEGV; NULL if it has no name. */
const char *pl_signal_name(int signal);

#endif
