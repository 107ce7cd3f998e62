#undef _FORTIFY_SOURCE
#include "support/inject.h"

#include "support/support.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The loader allocates before a sanitizer is ready. */
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))

typedef struct trigger {
    atomic_long left;
    const char *_Atomic failed;
} trigger;

static trigger *shared;
static atomic_long live;
static _Thread_local bool spared;

void inject_init(void)
{
    shared = test_shared(sizeof *shared);
}

void inject_arm(long number)
{
    shared->failed = NULL;
    shared->left = number;
}

const char *inject_disarm(void)
{
    shared->left = 0;
    return shared->failed;
}

long inject_live_blocks(void)
{
    return live;
}

UNSANITIZED static bool fails(const char *name, int number)
{
    if (shared == NULL || spared || shared->left <= 0 || --shared->left != 0)
        return false;
    shared->failed = name;
    errno = number;
    return true;
}

/* A sanitizer has functions of its own in these places, which must still be called. */
#define REAL(name) ((__typeof__(&(name)))(__interceptor_##name ?: dlsym(RTLD_NEXT, #name)))
#define DECLARE(name) extern char __interceptor_##name[] __attribute__((weak))

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define FALLIBLE(type, name, failure, number, parameters, arguments)                               \
    DECLARE(name);                                                                                 \
    type name parameters                                                                           \
    {                                                                                              \
        return fails(#name, number) ? failure : REAL(name) arguments;                              \
    }

FALLIBLE(int, pthread_create, EAGAIN, EAGAIN,
         (pthread_t * a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
FALLIBLE(pid_t, fork, -1, EAGAIN, (void), ())
FALLIBLE(void *, mmap, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f),
         (a, b, c, d, e, f))
FALLIBLE(int, memfd_create, -1, EMFILE, (const char *a, unsigned b), (a, b))
FALLIBLE(int, ftruncate, -1, ENOSPC, (int a, off_t b), (a, b))
FALLIBLE(int, mprotect, -1, ENOMEM, (void *a, size_t b, int c), (a, b, c))
FALLIBLE(int, eventfd, -1, EMFILE, (unsigned a, int b), (a, b))
FALLIBLE(int, ppoll, -1, ENOMEM,
         (struct pollfd * a, nfds_t b, const struct timespec *c, const sigset_t *d), (a, b, c, d))
FALLIBLE(int, flock, -1, ENOLCK, (int a, int b), (a, b))
FALLIBLE(int, mkdir, -1, ENOSPC, (const char *a, mode_t b), (a, b))
FALLIBLE(int, mkdirat, -1, ENOSPC, (int a, const char *b, mode_t c), (a, b, c))
FALLIBLE(int, linkat, -1, ENOSPC, (int a, const char *b, int c, const char *d, int e),
         (a, b, c, d, e))
FALLIBLE(int, renameat, -1, EIO, (int a, const char *b, int c, const char *d), (a, b, c, d))
FALLIBLE(int, unlinkat, -1, EIO, (int a, const char *b, int c), (a, b, c))
FALLIBLE(int, fstat, -1, EIO, (int a, struct stat *b), (a, b))
FALLIBLE(int, fstatat, -1, EIO, (int a, const char *b, struct stat *c, int d), (a, b, c, d))
FALLIBLE(ssize_t, pread, -1, EIO, (int a, void *b, size_t c, off_t d), (a, b, c, d))
FALLIBLE(ssize_t, pwrite, -1, ENOSPC, (int a, const void *b, size_t c, off_t d), (a, b, c, d))

static int open_or_fail(int directory, const char *path, int flags, va_list rest)
{
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
    return fails("open", EMFILE) ? -1 : (int)syscall(SYS_openat, directory, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int fd = open_or_fail(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int fd = open_or_fail(directory, path, flags, rest);
    va_end(rest);
    return fd;
}

/* dlsym allocates, so these go to the C library by its other names. */
#define ALLOCATOR(name)                                                                            \
    (__interceptor_##name ? (__typeof__(&__libc_##name))__interceptor_##name : __libc_##name)
DECLARE(malloc);
DECLARE(calloc);
DECLARE(realloc);
DECLARE(memalign);
DECLARE(free);
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

/* A sanitizer asks this as each thread starts, and dies if the allocation in it fails. */
DECLARE(pthread_getattr_np);
UNSANITIZED int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    spared = __interceptor_free != NULL;
    const int number = REAL(pthread_getattr_np)(thread, attributes);
    spared = false;
    return number;
}

UNSANITIZED static void *counted(void *block)
{
    live += block != NULL && !__interceptor_free;
    return block;
}

UNSANITIZED void *malloc(size_t size)
{
    return fails("malloc", ENOMEM) ? NULL : counted(ALLOCATOR(malloc)(size));
}

UNSANITIZED void *calloc(size_t count, size_t size)
{
    return fails("calloc", ENOMEM) ? NULL : counted(ALLOCATOR(calloc)(count, size));
}

UNSANITIZED void *realloc(void *block, size_t size)
{
    if (block == NULL)
        return malloc(size);
    return fails("realloc", ENOMEM) ? NULL : ALLOCATOR(realloc)(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails("aligned_alloc", ENOMEM) ? NULL : counted(ALLOCATOR(memalign)(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    void *made = aligned_alloc(alignment, size);
    *block = made != NULL ? made : *block;
    return made != NULL ? 0 : ENOMEM;
}

UNSANITIZED void free(void *block)
{
    live -= block != NULL && !__interceptor_free;
    ALLOCATOR(free)(block);
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
