#include "common/thread.h"

#include <linux/membarrier.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#else
static const char __libc_single_threaded = 0;
#endif

void pl_block_signals(sigset_t *before)
{
    /* Blocking a fault's own signal would keep it from the host's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, before);
}

int pl_thread_spawn(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    int number = pthread_attr_init(&attributes);
    if (number != 0)
        return number;
    if (stack_size > 0)
        number = pthread_attr_setstacksize(&attributes, stack_size);
    if (number == 0) {
        sigset_t before;
        pl_block_signals(&before);
        number = pthread_create(thread, &attributes, body, argument);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    pthread_attr_destroy(&attributes);
    return number;
}

bool pl_thread_is_main(void)
{
    return syscall(SYS_gettid) == getpid();
}

bool pl_thread_is_alone(void)
{
    return __libc_single_threaded != 0;
}

size_t pl_thread_stack_size(void)
{
    size_t size = SIZE_MAX;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &size);
        pthread_attr_destroy(&attributes);
    }
    return size;
}

typedef struct stack_call {
    void (*body)(void *);
    void *argument;
} stack_call;

/* makecontext passes only ints. */
static void enter_stack(unsigned high, unsigned low)
{
    const stack_call *call = (const stack_call *)(uintptr_t)((uint64_t)high << 32 | low);
    call->body(call->argument);
}

static bool switch_stack(void *stack, size_t size, const stack_call *call)
{
    ucontext_t here;
    ucontext_t there;
    if (getcontext(&there) != 0)
        return false;
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    there.uc_link = &here;
    const uint64_t address = (uintptr_t)call;
    makecontext(&there, (void (*)(void))enter_stack, 2, (unsigned)(address >> 32),
                (unsigned)address);
    return swapcontext(&here, &there) == 0;
}

bool pl_call_on_stack(size_t size, void (*body)(void *), void *argument)
{
    const size_t guard = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, guard + size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    const bool called = mprotect(memory, guard, PROT_NONE) == 0 &&
                        switch_stack(memory + guard, size, &(stack_call){body, argument});
    munmap(memory, guard + size);
    return called;
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

atomic_bool pl_fence_prepared;

void pl_fence_prepare(void)
{
    pl_fence_prepared = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

bool pl_fence_others(void)
{
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

const char *pl_signal_name(int signal)
{
#if __GLIBC_PREREQ(2, 32)
    return sigabbrev_np(signal);
#else
    (void)signal;
    return NULL;
#endif
}
