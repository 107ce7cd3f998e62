#include "fork.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int fork_fail_errno(int number, const char *what)
{
    char text[128];
    return fork_host->fail(number == ENOMEM ? PLAIT_ENOMEM : PLAIT_ESYSTEM, "cannot %s: %s", what,
                           strerror_r(number, text, sizeof text));
}

int fork_lift_fd(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    const int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int number = errno;
    close(fd);
    errno = number;
    return lifted;
}
