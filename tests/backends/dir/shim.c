#undef _FORTIFY_SOURCE
#include "shim.h"

#include "support/support.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* The module works relative to a descriptor, which tells its calls from everybody else's. */
#define STEP(ours, kind, call)                                                                     \
    const int error = (ours) ? begin_step(kind) : 0;                                               \
    if (error == 0)                                                                                \
        return call;                                                                               \
    if (the_shim->fault.happens)                                                                   \
        (void)(call);                                                                              \
    errno = error;                                                                                 \
    return -1

static shim own;
shim *the_shim = &own;
static _Thread_local int opened = -1; /* by the module, most recently */

void shim_arm(shim *self, fault plan)
{
    self->steps = 0;
    self->fault = plan;
}

bool shim_struck(const shim *self)
{
    return self->fault.kinds != 0 && self->steps > self->fault.step;
}

bool shim_disarm(shim *self)
{
    const bool struck = shim_struck(self);
    self->fault.kinds = 0;
    return struck;
}

static int begin_step(unsigned kind)
{
    const fault plan = the_shim->fault;
    if ((plan.kinds & kind) == 0)
        return 0;
    const unsigned step = the_shim->steps++;
    if (step < plan.step || (step > plan.step && !plan.lasts))
        return 0;
    if (plan.signal != 0) {
        test_signal(the_shim->wake);
        raise(plan.signal);
    }
    return plan.error;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORT int openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (directory == AT_FDCWD)
        return REAL(openat)(directory, path, flags, mode);
    STEP(true, (flags & O_CREAT) != 0 ? STEP_GROW : STEP_READ,
         opened = REAL(openat)(directory, path, flags, mode));
}

EXPORT int fstatat(int directory, const char *path, struct stat *info, int flags)
{
    STEP(directory != AT_FDCWD, STEP_READ, REAL(fstatat)(directory, path, info, flags));
}

EXPORT int mkdirat(int directory, const char *path, mode_t mode)
{
    STEP(directory != AT_FDCWD, STEP_GROW, REAL(mkdirat)(directory, path, mode));
}

EXPORT int renameat(int from_directory, const char *from, int directory, const char *to)
{
    STEP(directory != AT_FDCWD, STEP_RENAME, REAL(renameat)(from_directory, from, directory, to));
}

EXPORT int linkat(int from_directory, const char *from, int directory, const char *to, int flags)
{
    STEP(directory != AT_FDCWD, STEP_LINK,
         REAL(linkat)(from_directory, from, directory, to, flags));
}

EXPORT int unlinkat(int directory, const char *path, int flags)
{
    STEP(directory != AT_FDCWD, STEP_REMOVE, REAL(unlinkat)(directory, path, flags));
}

EXPORT int fchmod(int fd, mode_t mode)
{
    STEP(fd == opened, STEP_REMOVE, REAL(fchmod)(fd, mode));
}

static bool is_record(int fd)
{
    struct stat info;
    return fd == opened && fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
}

EXPORT ssize_t write(int fd, const void *bytes, size_t size)
{
    STEP(is_record(fd), STEP_GROW, REAL(write)(fd, bytes, size));
}

EXPORT ssize_t read(int fd, void *bytes, size_t size)
{
    STEP(is_record(fd), STEP_READ, REAL(read)(fd, bytes, size));
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = REAL(clock_gettime)(clock, time);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        time->tv_sec += the_shim->clock_shift;
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
