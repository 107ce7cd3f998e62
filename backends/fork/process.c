#include "process.h"

#include "fork.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's numbers, which older headers lack. */
#define WAIT_BY_PIDFD ((idtype_t)3)
#define INFO_HAS_EXIT 0x8U
typedef struct pidfd_facts {
    uint64_t mask;
    uint32_t unused[13];
    int32_t status;
} pidfd_facts;
#define GET_PIDFD_FACTS _IOWR(0xFF, 11, pidfd_facts)

/* A descriptor, unlike a pid, cannot come to mean another process. */
static int wait_for(const process *child, siginfo_t *info, int options)
{
    const bool by_fd = child->fd >= 0;
    int result = 0;
    do {
        info->si_pid = 0;
        result = waitid(by_fd ? WAIT_BY_PIDFD : P_PID, (id_t)(by_fd ? child->fd : child->pid), info,
                        WEXITED | options);
    } while (result != 0 && errno == EINTR);
    return result;
}

process process_watch(pid_t pid)
{
    process child = {pid, fork_lift_fd((int)syscall(SYS_pidfd_open, pid, 0))};
    /* Linux 5.3 has the descriptors, but cannot wait on them. */
    siginfo_t info;
    if (child.fd >= 0 && wait_for(&child, &info, WNOHANG | WNOWAIT) != 0 && errno != ECHILD) {
        close(child.fd);
        child.fd = -1;
    }
    return child;
}

bool process_ended(const process *child)
{
    siginfo_t info;
    return wait_for(child, &info, WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void process_kill(const process *child)
{
    if (child->fd >= 0 && syscall(SYS_pidfd_send_signal, child->fd, SIGKILL, NULL, 0) == 0)
        return;
    if (!process_ended(child))
        kill(child->pid, SIGKILL);
}

/* From Linux 6.15 on, the descriptor keeps the status of a process that someone else reaped. */
static int status_of_reaped(const process *child)
{
    for (int attempt = 0; child->fd >= 0 && attempt < 2; attempt++) {
        pidfd_facts facts = {.mask = INFO_HAS_EXIT};
        const bool answered = ioctl(child->fd, GET_PIDFD_FACTS, &facts) == 0;
        if (answered && (facts.mask & INFO_HAS_EXIT) != 0)
            return facts.status;
        if (!answered && errno != ESRCH)
            break;
        /* The reaping is under way, and hangs the descriptor up when it is done. */
        poll(&(struct pollfd){.fd = child->fd}, 1, 100);
    }
    return -1;
}

static void kill_at(const process *child, double deadline)
{
    while (!process_ended(child)) {
        if (fork_host->now() >= deadline) {
            process_kill(child);
            return;
        }
        poll(&(struct pollfd){.fd = child->fd, .events = POLLIN}, 1, 5);
    }
}

int process_reap(process *child, double deadline)
{
    if (deadline < PLAIT_FOREVER)
        kill_at(child, deadline);
    siginfo_t info;
    int status = 0;
    if (wait_for(child, &info, 0) != 0)
        status = status_of_reaped(child);
    else if (info.si_code == CLD_EXITED)
        status = W_EXITCODE(info.si_status, 0);
    else
        status = W_EXITCODE(0, info.si_status);
    if (child->fd >= 0)
        close(child->fd);
    *child = (process){0, -1};
    return status;
}
