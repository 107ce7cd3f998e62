/* A descriptor, unlike a pid, cannot come to mean another process. Where the kernel is too old to
 * give one, or a filter refuses the call, the pid serves for as long as waitid knows the child. */
#include "common/child.h"

#include "common/clock.h"
#include "common/fd.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
/* Not <linux/pidfd.h>, which clashes with <fcntl.h>. */
#if __has_include(<sys/pidfd.h>)
#include <sys/pidfd.h>
#endif

/* The kernel's numbers, for headers that are older than the kernel. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#define WAIT_BY_PIDFD ((idtype_t)3)
#ifdef PIDFD_INFO_EXIT
typedef struct pidfd_info exit_info;
#else
#define PIDFD_INFO_EXIT 0x8U
typedef struct exit_info {
    uint64_t mask;
    uint32_t unused[13];
    int32_t exit_code;
} exit_info;
#endif
#ifndef PIDFD_GET_INFO
#define PIDFD_GET_INFO _IOWR(0xFF, 11, exit_info)
#endif

/* How often to ask after a child that has no descriptor. */
#define POLL_SECONDS 0.005

/* False if it is no child of ours any more. While it runs, info->si_pid is 0. */
static bool wait_for(const pl_child *child, siginfo_t *info, int options)
{
    const bool by_fd = child->fd >= 0;
    const id_t id = (id_t)(by_fd ? child->fd : child->pid);
    info->si_pid = 0;
    return child->pid > 0 &&
           PL_RETRY(waitid(by_fd ? WAIT_BY_PIDFD : P_PID, id, info, WEXITED | options)) == 0;
}

static bool is_unreaped(const pl_child *child)
{
    siginfo_t info;
    return wait_for(child, &info, WNOHANG | WNOWAIT);
}

static bool await_descriptor(const pl_child *child, short events, double seconds)
{
    return pl_poll(&(struct pollfd){.fd = child->fd, .events = events}, 1, seconds) > 0;
}

static void adopt(pl_child *child, pid_t pid)
{
    *child = (pl_child){pid, pl_fd_lift((int)syscall(SYS_pidfd_open, pid, 0))};
    /* Linux 5.3 has the descriptors, but cannot wait on them. And a process that runs, but is not
     * our child, has taken over the pid. */
    if (child->fd >= 0 && !is_unreaped(child) &&
        (errno != ECHILD || !await_descriptor(child, POLLIN, 0)))
        pl_close(&child->fd);
}

pid_t pl_child_fork(pl_child *child)
{
    const pid_t pid = fork();
    if (pid > 0)
        adopt(child, pid);
    return pid;
}

bool pl_child_tie(pid_t parent, int signal)
{
    const bool tied = prctl(PR_SET_PDEATHSIG, signal) == 0;
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    return tied;
}

static bool regroup(pl_grouping grouping)
{
    if (grouping == PL_OUR_GROUP)
        return true;
    const int null = pl_fd_lift(open("/dev/null", O_RDONLY | O_CLOEXEC));
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
           (grouping == PL_OWN_SESSION ? setsid() : setpgid(0, 0)) >= 0;
}

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool is_caught(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
           action.sa_handler != SIG_DFL;
}

static bool is_changed(const char *const *changes, const char *variable)
{
    for (; changes != NULL && changes[0] != NULL; changes += 2) {
        const size_t size = strlen(changes[0]);
        if (strncmp(variable, changes[0], size) == 0 && variable[size] == '=')
            return true;
    }
    return false;
}

/* Ours with the changes, in one block; NULL without memory. */
static char **environment_with(const char *const *changes)
{
    char **const ours = environ;
    size_t inherited = 0;
    while (ours != NULL && ours[inherited] != NULL)
        inherited++;
    size_t room = inherited + 1;
    size_t text_size = 0;
    for (const char *const *at = changes; at != NULL && at[0] != NULL; at += 2, room++)
        text_size += strlen(at[0]) + (at[1] != NULL ? strlen(at[1]) : 0) + 2;
    char **const all = malloc(room * sizeof *all + text_size);
    if (all == NULL)
        return NULL;
    char **next = all;
    for (size_t i = 0; i < inherited && ours[i] != NULL; i++)
        if (!is_changed(changes, ours[i]))
            *next++ = ours[i];
    char *text = (char *)(all + room);
    for (const char *const *at = changes; at != NULL && at[0] != NULL; at += 2) {
        if (at[1] != NULL) {
            *next++ = text;
            text = stpcpy(stpcpy(stpcpy(text, at[0]), "="), at[1]) + 1;
        }
    }
    *next = NULL;
    return all;
}

static void close_at_exec(int fd, int own, void *context)
{
    (void)own, (void)context;
    if (fd > STDERR_FILENO)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
}

static bool put_at(int fd, int place)
{
    return fd == 0 || dup2(fd, place) >= 0;
}

static bool arrange_descriptors(const pl_program *program)
{
    if (program->only_fds != NULL && !pl_each_descriptor(close_at_exec, NULL))
        return false;
    for (const int *fd = program->only_fds; fd != NULL && *fd != 0; fd++)
        if (fcntl(*fd, F_SETFD, 0) != 0)
            return false;
    return (program->kept_fd == 0 || fcntl(program->kept_fd, F_SETFD, 0) == 0) &&
           put_at(program->input_fd, STDIN_FILENO) && put_at(program->output_fd, STDOUT_FILENO) &&
           put_at(program->error_fd != 0 ? program->error_fd : program->output_fd, STDERR_FILENO);
}

typedef struct birth {
    const pl_program *program;
    char **environment;
    pid_t parent;
    int why[2];           /* a pipe for the errno value of a failure */
    volatile bool shared; /* the child ran in our memory, so it has called exec or _exit by now */
} birth;

/* In the child, with every signal blocked. It may have our memory, and so must leave that alone. */
static _Noreturn void become(birth *plan)
{
    const pl_program *program = plan->program;
    plan->shared = true;
    if (pl_child_tie(plan->parent, program->orphan_signal) && regroup(program->grouping) &&
        arrange_descriptors(program)) {
        /* A signal that is pending must not go to a handler of the parent's. */
        for (int number = 1; number < NSIG; number++)
            if (is_caught(number))
                signal(number, SIG_DFL);
        if (program->ignores_sigchld)
            signal(SIGCHLD, SIG_IGN);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, program->mask != NULL ? program->mask : &none, NULL);
        execvpe(program->argv[0], program->argv, plan->environment);
    }
    _exit(pl_write_all(plan->why[1], &(int){errno}, sizeof(int)) ? 127 : 126);
}

/* posix_spawn cannot tie a child to its parent, and fork copies page tables and runs handlers. */
__attribute__((noinline)) static pid_t start(birth *plan)
{
    const pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become(plan); // NOLINT(clang-analyzer-unix.Vfork)
    return pid;
}

pl_spawned pl_child_spawn(pl_child *child, const pl_program *program)
{
    birth plan = {.program = program,
                  .environment = environment_with(program->environment),
                  .parent = getpid()};
    if (plan.environment == NULL || !pl_pipe(plan.why, 0)) {
        free(plan.environment);
        return PL_NO_PROCESS;
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = start(&plan);
    int number = errno;
    if (pid > 0)
        adopt(child, pid);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(plan.why[1]);
    /* Another thread's fork may hold the pipe open, so wait for it only under an emulator, whose
     * vfork is a fork. */
    const double patience = plan.shared || pid < 0 ? 0 : PL_LONGEST_WAIT;
    const bool refused =
        pl_poll(&(struct pollfd){.fd = plan.why[0], .events = POLLIN}, 1, patience) > 0 &&
        pl_read_all(plan.why[0], &number, sizeof number) > 0;
    close(plan.why[0]);
    free(plan.environment);
    if (refused)
        pl_child_reap(child);
    errno = number;
    return pid < 0 ? PL_NO_PROCESS : refused ? PL_NO_PROGRAM : PL_SPAWNED;
}

bool pl_child_ended(const pl_child *child)
{
    siginfo_t info;
    return !wait_for(child, &info, WNOHANG | WNOWAIT) || info.si_pid != 0;
}

bool pl_child_await(const pl_child *child, double deadline)
{
    siginfo_t info;
    if (deadline > pl_now() + PL_LONGEST_WAIT)
        wait_for(child, &info, WNOWAIT);
    while (!pl_child_ended(child)) {
        const double left = deadline - pl_now();
        if (left <= 0)
            return false;
        await_descriptor(child, POLLIN, child->fd >= 0 ? left : pl_sooner(left, POLL_SECONDS));
    }
    return true;
}

void pl_child_signal(const pl_child *child, int signal)
{
    const bool sent = child->pid > 0 && child->fd >= 0 &&
                      syscall(SYS_pidfd_send_signal, child->fd, signal, NULL, 0) == 0;
    if (!sent && !pl_child_ended(child))
        kill(child->pid, signal);
}

void pl_child_signal_group(const pl_child *child, int signal)
{
    if (is_unreaped(child))
        kill(-child->pid, signal);
}

/* From Linux 6.15 on, the descriptor keeps the status of a process that someone else reaped. */
static int status_of_reaped(const pl_child *child)
{
    for (int attempt = 0; child->fd >= 0 && attempt < 2; attempt++) {
        exit_info info = {.mask = PIDFD_INFO_EXIT};
        /* Not ioctl(), whose request is an int in musl and a long in glibc. */
        const bool answered = syscall(SYS_ioctl, child->fd, PIDFD_GET_INFO, &info) == 0;
        if (answered && (info.mask & PIDFD_INFO_EXIT) != 0)
            return info.exit_code;
        if (!answered && errno != ESRCH)
            break;
        /* The reaping is under way, and hangs the descriptor up when it is done. */
        await_descriptor(child, 0, 0.1);
    }
    return PL_STATUS_LOST;
}

int pl_child_reap(pl_child *child)
{
    if (child->pid == 0)
        return PL_STATUS_LOST;
    siginfo_t info;
    const int status = !wait_for(child, &info, 0)   ? status_of_reaped(child)
                       : info.si_code == CLD_EXITED ? info.si_status << 8
                                                    : info.si_status;
    pl_close(&child->fd);
    child->pid = 0;
    return status;
}

const char *pl_status_text_into(int status, char *text, size_t size)
{
    if (status == PL_STATUS_LOST)
        snprintf(text, size, "died");
    else if (WIFSIGNALED(status))
        snprintf(text, size, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(text, size, "exited with status %d", WEXITSTATUS(status));
    return text;
}

int pl_status_for_shell(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void pl_block_supervisor_signals(sigset_t *blocked, sigset_t *before)
{
    static const int wanted[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(blocked);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        if (!is_ignored(wanted[i]))
            sigaddset(blocked, wanted[i]);
    pthread_sigmask(SIG_BLOCK, blocked, before);
}
