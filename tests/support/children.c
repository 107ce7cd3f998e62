#include "support/children.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

void die_with(pid_t parent)
{
    /* In a new pid namespace, the parent's id reads as 0. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || (getppid() != parent && getppid() != 0))
        _exit(1);
}

pid_t child_fork(void)
{
    const pid_t parent = getpid();
    const pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0)
        die_with(parent);
    return pid;
}

pid_t child_start(int (*body)(void *), void *argument)
{
    const pid_t pid = child_fork();
    if (pid == 0)
        _exit(body(argument));
    return pid;
}

int wait_status(pid_t pid)
{
    int status = -1;
    while (waitpid(pid, &status, 0) < 0)
        CHECK(errno == EINTR);
    return status;
}

int child_join(pid_t pid)
{
    const int status = wait_status(pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int in_child(int (*body)(void *), void *argument)
{
    return child_join(child_start(body, argument));
}

int child_end(pid_t pid, int signal)
{
    CHECK(pid > 0 && kill(pid, signal) == 0);
    return wait_status(pid);
}

pid_t program_start(const char *const *argv)
{
    const pid_t pid = child_fork();
    if (pid != 0)
        return pid;
    const int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    _exit(127);
}

bool program_succeeds(const char *const *argv)
{
    return child_end(program_start(argv), 0) == 0;
}

bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool is_asleep(pid_t id)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/task/%d/stat", id, id);
    FILE *stat = fopen(text, "re");
    const bool read = stat != NULL && fgets(text, sizeof text, stat) != NULL;
    CHECK(stat == NULL || fclose(stat) == 0);
    return read && strstr(text, ") S ") != NULL;
}

bool forbid_call(long number, int error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}
