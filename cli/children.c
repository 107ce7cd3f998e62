#include "children.h"

#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sigset_t original_mask;

double cli_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int cli_signals_open(void)
{
    /* Our descriptors must not take the place of a standard stream that is closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
    static const int wanted[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        struct sigaction action;
        /* As under nohup. */
        if (sigaction(wanted[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &set, &original_mask);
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

void cli_poll_until(struct pollfd *fds, size_t count, double deadline)
{
    const double left = deadline - cli_now();
    (void)poll(fds, count, left <= 0 ? 0 : left > 60 ? 60000 : (int)(left * 1000) + 1);
}

static bool detach(void)
{
    const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return setsid() >= 0 && null >= 0 && dup2(null, STDIN_FILENO) >= 0;
}

/* In the child. Returns only after a failure. */
static void become(const cli_launch *launch, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, launch->orphan_signal) != 0 || getppid() != parent ||
        (launch->detached && !detach()) ||
        (launch->kept_fd != 0 && fcntl(launch->kept_fd, F_SETFD, 0) != 0) ||
        (launch->output_fd != 0 && (dup2(launch->output_fd, STDOUT_FILENO) < 0 ||
                                    dup2(launch->output_fd, STDERR_FILENO) < 0)))
        return;
    for (const char *const *at = launch->environment; at != NULL && at[0] != NULL; at += 2)
        if ((at[1] != NULL ? setenv(at[0], at[1], 1) : unsetenv(at[0])) != 0)
            return;
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    execvp(launch->argv[0], launch->argv);
}

pid_t cli_launch_program(const cli_launch *launch)
{
    int why[2];
    if (pipe2(why, O_CLOEXEC) != 0)
        return -1;
    const pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        become(launch, parent);
        const int number = errno;
        _exit(write(why[1], &number, sizeof number) > 0 ? 127 : 126);
    }
    int number = errno;
    close(why[1]);
    if (pid > 0 && read(why[0], &number, sizeof number) == (ssize_t)sizeof number) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(why[0]);
    errno = number;
    return pid;
}

bool cli_has_ended(pid_t pid, int *status)
{
    return pid > 0 && waitpid(pid, status, WNOHANG) == pid;
}

void cli_kill_detached(pid_t pid)
{
    if (pid > 0 && kill(-pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

const char *cli_describe_end(int status)
{
    static char text[96];
    if (WIFSIGNALED(status))
        snprintf(text, sizeof text, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(text, sizeof text, "exited with status %d", WEXITSTATUS(status));
    return text;
}
