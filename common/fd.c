#include "common/fd.h"

#include "common/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

void pl_close(int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int pl_fd_lift(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    pl_close(&fd);
    return lifted;
}

bool pl_pipe(int ends[2], int flags)
{
    if (pipe2(ends, O_CLOEXEC | flags) != 0)
        return false;
    ends[0] = pl_fd_lift(ends[0]);
    ends[1] = pl_fd_lift(ends[1]);
    if (ends[0] >= 0 && ends[1] >= 0)
        return true;
    pl_close(&ends[0]);
    pl_close(&ends[1]);
    return false;
}

/* The signal for O_ASYNC, which is never set. */
int pl_fd_mark(int fd)
{
    static atomic_uint marks;
    const int mark = (int)(marks++ % 31) + 1;
    return fcntl(fd, F_SETSIG, mark) == 0 ? mark : 0;
}

bool pl_fd_has_mark(int fd, int mark)
{
    const int found = mark != 0 ? fcntl(fd, F_GETSIG) : 0;
    return found >= 0 ? found == mark : errno != EBADF;
}

const char *pl_temporary_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory != NULL && directory[0] != '\0' ? directory : "/tmp";
}

int pl_temporary_file(void)
{
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/plait-XXXXXX", pl_temporary_directory()) >=
        sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return pl_fd_lift(fd);
}

ssize_t pl_read_all(int fd, void *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t step = 1; done < size && step > 0; done += (size_t)step)
        if ((step = PL_RETRY(read(fd, (char *)bytes + done, size - done))) < 0)
            return -1;
    return (ssize_t)done;
}

bool pl_write_all(int fd, const void *bytes, size_t size)
{
    for (ssize_t step = 0; size > 0; bytes = (const char *)bytes + step, size -= (size_t)step)
        if ((step = PL_RETRY(write(fd, bytes, size))) < 0)
            return false;
    return true;
}

ssize_t pl_read_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    const ssize_t length = fd < 0 ? -1 : pl_read_all(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    pl_close(&fd);
    return length;
}

int pl_poll(struct pollfd *fds, size_t count, double timeout)
{
    const struct timespec span = pl_timespec(timeout);
    for (size_t i = 0; i < count; i++)
        fds[i].revents = 0;
    const int ready = ppoll(fds, count, timeout > PL_LONGEST_WAIT ? NULL : &span, NULL);
    return ready < 0 && errno == EINTR ? 0 : ready;
}

int pl_bell_open(void)
{
    return pl_fd_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void pl_bell_ring(int bell)
{
    const int saved = errno;
    eventfd_write(bell, 1);
    errno = saved;
}

void pl_bell_clear(int bell)
{
    eventfd_t rings = 0;
    eventfd_read(bell, &rings);
}

bool pl_each_number(const char *path, void (*visit)(int number, int own, void *context),
                    void *context)
{
    /* In the kernel's linux_dirent64. */
    enum { LENGTH_AT = 16, NAME_AT = 19 };
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char entries[2048];
    long size = -1;
    while (fd >= 0 && (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        uint16_t length = 0;
        for (const char *entry = entries; entry < entries + size; entry += length) {
            memcpy(&length, entry + LENGTH_AT, sizeof length);
            const char *digit = entry + NAME_AT;
            int number = 0;
            for (; *digit >= '0' && *digit <= '9'; digit++)
                number = number * 10 + (*digit - '0');
            if (*digit == '\0')
                visit(number, fd, context);
        }
    }
    pl_close(&fd);
    return size == 0;
}

/* select refuses a descriptor that is closed, unless it lies past the end of the kernel's table. */
static bool is_past_table(int fd)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET((unsigned)fd, &set);
    return fcntl(fd, F_GETFD) < 0 && select(fd + 1, NULL, NULL, &set, &(struct timeval){0}) == 0;
}

bool pl_each_descriptor(void (*visit)(int fd, int own, void *context), void *context)
{
    /* A new process's directory in /proc costs as much as some hundreds of calls. */
    enum { SMALLEST_TABLE = 64 };
    if (!is_past_table(SMALLEST_TABLE))
        return pl_each_number("/proc/self/fd", visit, context);
    for (int fd = 0; fd < SMALLEST_TABLE; fd++)
        visit(fd, -1, context);
    return true;
}
