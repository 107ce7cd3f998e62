/* Before release 18, clang's AddressSanitizer does not hold its locks across a fork, so a child's
 * malloc hangs if another thread was in one. CI links this into everything that it sanitizes. The
 * runtime's functions are found only in programs; in libraries it does nothing. */
#include <pthread.h>
#include <stddef.h>

#define RUNTIME(name, symbol) void name(void) __asm__(symbol) __attribute__((weak))
RUNTIME(lock_threads, "_ZN6__lsan18LockThreadRegistryEv");
RUNTIME(unlock_threads, "_ZN6__lsan20UnlockThreadRegistryEv");
RUNTIME(lock_allocator, "_ZN6__lsan13LockAllocatorEv");
RUNTIME(unlock_allocator, "_ZN6__lsan15UnlockAllocatorEv");
RUNTIME(lock_stacks, "_ZN11__sanitizer17StackDepotLockAllEv");
RUNTIME(unlock_stacks, "_ZN11__sanitizer19StackDepotUnlockAllEv");

static void before_fork(void)
{
    lock_threads();
    lock_allocator();
    lock_stacks();
}

static void after_fork(void)
{
    unlock_stacks();
    unlock_allocator();
    unlock_threads();
}

/* These locks must be taken after every other handler's, so ours must be registered first. The
 * runtime calls this as it starts, which is ahead of the constructors of libraries too. */
__attribute__((visibility("default"))) const char *__lsan_default_options(void)
{
#if defined(__clang__) && __clang_major__ < 18
    if (lock_threads != NULL && lock_allocator != NULL && lock_stacks != NULL)
        pthread_atfork(before_fork, after_fork, after_fork);
#else
    (void)before_fork, (void)after_fork;
#endif
    return "";
}
