/* Clocks, and ways to sleep and to wake. */
#include "platform/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

double pl_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* NULL, which waits for good, for anything past thirty years. */
static const struct timespec *to_timespec(double seconds, struct timespec *span)
{
    if (seconds > 1e9)
        return NULL;
    if (!(seconds > 0))
        seconds = 0;
    span->tv_sec = (time_t)seconds;
    span->tv_nsec = (long)((seconds - (double)span->tv_sec) * 999999999.0);
    return span;
}

void pl_futex_wait(_Atomic uint32_t *word, uint32_t expected, double timeout)
{
    struct timespec span;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, to_timespec(timeout, &span), NULL, 0);
}

void pl_futex_wake(_Atomic uint32_t *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

int pl_poll(struct pollfd *fds, size_t count, double timeout)
{
    struct timespec span;
    for (size_t i = 0; i < count; i++)
        fds[i].revents = 0;
    const int ready = ppoll(fds, count, to_timespec(timeout, &span), NULL);
    return ready < 0 && errno == EINTR ? 0 : ready;
}

int pl_fd_lift(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int saved = errno;
    close(fd);
    errno = saved;
    return lifted;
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

void pl_back_off(unsigned tries)
{
    /* Yielding alone would starve a holder of lower priority. */
    _Atomic uint32_t never = 0;
    if (tries < 200)
        plait_cpu_pause();
    else if (tries < 300)
        sched_yield();
    else
        pl_futex_wait(&never, 0, 50e-6);
}
