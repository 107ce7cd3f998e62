#include "common/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

/* The kernel's 64 signals are the first bytes of a sigset_t. */
static uint64_t change_mask(const sigset_t *to)
{
    sigset_t before;
    uint64_t mask = 0;
    pthread_sigmask(SIG_SETMASK, to, &before);
    memcpy(&mask, &before, sizeof mask);
    return mask;
}

uint64_t pl_signal_mask(void)
{
    return change_mask(NULL);
}

uint64_t pl_signal_mask_swap(uint64_t mask)
{
    sigset_t set = {0};
    memcpy(&set, &mask, sizeof mask);
    return change_mask(&set);
}

bool pl_thread_status_of(pid_t thread, pl_thread_status *status)
{
    enum { C_LIBRARYS_SIGNAL = 32 };
    char text[4096];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", (int)thread);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *state = strstr(text, "\nState:\t");
    const char *blocked = strstr(text, "\nSigBlk:\t");
    if (state == NULL)
        return false;
    status->runnable = strchr(state, '\t')[1] == 'R';
    status->mask = blocked != NULL ? strtoull(strchr(blocked, '\t'), NULL, 16) : UINT64_MAX;
    status->has_mask = (status->mask >> (C_LIBRARYS_SIGNAL - 1) & 1) == 0;
    return true;
}

int pl_thread_spawn(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    int number = pthread_attr_init(&attributes);
    if (number != 0)
        return number;
    /* musl's default is 128 KiB. */
    size_t usual = 0;
    if (stack_size == 0 && pthread_attr_getstacksize(&attributes, &usual) == 0 && usual < 2U << 20)
        stack_size = 8U << 20;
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

pid_t pl_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

bool pl_thread_is_main(void)
{
    return pl_thread_id() == getpid();
}

bool pl_thread_is_alone(void)
{
    return __libc_single_threaded != 0;
}

/* The kernel leaves its random bytes at the top of the stack that it makes for a new program. */
static bool is_first_stack(uintptr_t top)
{
    const uintptr_t page = getauxval(AT_PAGESZ);
    return getauxval(AT_RANDOM) + page - top < 2 * page;
}

size_t pl_main_stack_left(void)
{
    /* Linux keeps so much free of other mappings, whatever the limit was at the program's start. */
    const rlim_t assured = (rlim_t)128 << 20;
    struct rlimit limit;
    if (!pl_thread_is_main() || getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur > assured)
        return 0;
    /* The program's name is the first thing on that stack. */
    const uintptr_t used = getauxval(AT_EXECFN) + PATH_MAX - (uintptr_t)__builtin_frame_address(0);
    return used < limit.rlim_cur ? (size_t)(limit.rlim_cur - used) : 0;
}

size_t pl_thread_stack_size(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return SIZE_MAX;
    void *bottom = NULL;
    size_t size = SIZE_MAX;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    /* That stack grows up to its limit, and musl tells only how far it has grown. */
    struct rlimit limit;
    if (is_first_stack((uintptr_t)bottom + size) && getrlimit(RLIMIT_STACK, &limit) == 0)
        return limit.rlim_cur < SIZE_MAX ? (size_t)limit.rlim_cur : SIZE_MAX;
    return size;
}

size_t pl_stack_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur <= UINT64_C(64) << 30 ? (size_t)limit.rlim_cur : (size_t)256 << 20;
}

/* musl has no makecontext. Each of these keeps the old stack pointer in the frame pointer, and says
 * so to unwinders, which then go on into the caller's frames. */
#if defined(__x86_64__)
#define CALL_ON_STACK                                                                              \
    "endbr64\n"                                                                                    \
    "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                                 \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"                                                \
    "mov %rdx, %rsp\n"                                                                             \
    "call *%rsi\n"                                                                                 \
    "leave\n .cfi_def_cfa %rsp, 8\n"                                                               \
    "ret\n"
#elif defined(__aarch64__)
#define CALL_ON_STACK                                                                              \
    "hint 34\n" /* bti c */                                                                        \
    "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n"                                          \
    ".cfi_offset x29, -16\n .cfi_offset x30, -8\n"                                                 \
    "mov x29, sp\n .cfi_def_cfa_register x29\n"                                                    \
    "mov sp, x2\n"                                                                                 \
    "blr x1\n"                                                                                     \
    "mov sp, x29\n"                                                                                \
    "ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n"          \
    "ret\n"
#endif

#ifdef CALL_ON_STACK

void pl_call_below(void *argument, void (*body)(void *), void *top);
__asm__(".pushsection .text.pl_call_below, \"ax\", %progbits\n .p2align 4\n"
        ".globl pl_call_below\n .hidden pl_call_below\n .type pl_call_below, %function\n"
        "pl_call_below:\n .cfi_startproc\n" CALL_ON_STACK ".cfi_endproc\n"
        ".size pl_call_below, . - pl_call_below\n .popsection");

static bool switch_stack(char *stack, size_t size, void (*body)(void *), void *argument)
{
    pl_call_below(argument, body, stack + size / 16 * 16);
    return true;
}

#else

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

static bool switch_stack(char *stack, size_t size, void (*body)(void *), void *argument)
{
    const stack_call call = {body, argument};
    ucontext_t here;
    ucontext_t there;
    if (getcontext(&there) != 0)
        return false;
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    there.uc_link = &here;
    const uint64_t address = (uintptr_t)&call;
    makecontext(&there, (void (*)(void))enter_stack, 2, (unsigned)(address >> 32),
                (unsigned)address);
    return swapcontext(&here, &there) == 0;
}

#endif

bool pl_call_on_stack(size_t size, void (*body)(void *), void *argument)
{
    const size_t guard = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, guard + size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    const bool called = mprotect(memory, guard, PROT_NONE) == 0 &&
                        switch_stack(memory + guard, size, body, argument);
    munmap(memory, guard + size);
    return called;
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

atomic_bool pl_can_fence;

bool pl_fence_register(void)
{
    const bool registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    pl_can_fence = registered;
    return registered;
}

void pl_fence_prepare(void)
{
    if (pl_thread_is_alone())
        pl_fence_register();
}

bool pl_fence_others(void)
{
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

const char *pl_signal_name(int signal)
{
#define NAME(name) [SIG##name] = #name
    static const char names[][8] = {
        NAME(HUP),    NAME(INT),  NAME(QUIT),  NAME(ILL),  NAME(TRAP), NAME(ABRT),
        NAME(BUS),    NAME(FPE),  NAME(KILL),  NAME(USR1), NAME(SEGV), NAME(USR2),
        NAME(PIPE),   NAME(ALRM), NAME(TERM),  NAME(CHLD), NAME(CONT), NAME(STOP),
        NAME(TSTP),   NAME(TTIN), NAME(TTOU),  NAME(URG),  NAME(XCPU), NAME(XFSZ),
        NAME(VTALRM), NAME(PROF), NAME(WINCH), NAME(POLL), NAME(PWR),  NAME(SYS),
#ifdef SIGSTKFLT
        NAME(STKFLT),
#endif
    };
#undef NAME
    const bool known = (size_t)signal < sizeof names / sizeof *names && names[signal][0] != '\0';
    return known ? names[signal] : NULL;
}
