#include "children.h"

#include "cli.h"
#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t original_mask;

int cli_signals_open(void)
{
    /* Our descriptors must not take the place of a standard stream that is closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
    sigset_t set;
    pl_block_supervisor_signals(&set, &original_mask);
    const int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        cli_fail("cannot watch for signals: %s", strerror(errno));
    /* A closed standard error must not end us before we have cleaned up. */
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

int cli_signals_next(int fd, bool *from_terminal)
{
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == (ssize_t)sizeof info) {
        *from_terminal = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP;
        if (info.ssi_signo != SIGCHLD)
            return (int)info.ssi_signo;
    }
    return 0;
}

bool cli_spawn(pl_child *child, pl_program program)
{
    program.mask = &original_mask;
    if (pl_child_spawn(child, &program) != PL_SPAWNED)
        return false;
    /* Only we reap our children, and thousands of workers would use up our descriptors. */
    pl_close(&child->fd);
    return true;
}

void cli_kill_group(pl_child *child)
{
    pl_child_signal_group(child, SIGKILL);
    pl_child_reap(child);
}
