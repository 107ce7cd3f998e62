/* Nothing that the command started may run on once the lock is gone. A process group would cut it
 * off from the terminal, so the warden adopts its orphans instead, and finds them by parent. */
#include "lock.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* From SIGTERM to SIGKILL, in seconds. Another holder may be at work already. */
#define GRACE 2U

/* An order's value is a signal for the command, or STOP. */
#define ORDER SIGRTMIN
#define ORPHANED (SIGRTMIN + 1)
enum { STOP = 0 };

int lock_shell_status(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void lock_warden_forward(pid_t warden, int signal)
{
    sigqueue(warden, ORDER, (union sigval){.sival_int = signal});
}

void lock_warden_stop(pid_t warden)
{
    lock_warden_forward(warden, STOP);
    kill(warden, SIGCONT);
}

static long parent_of(long pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%ld/stat", pid);
    FILE *file = fopen(text, "re");
    if (file == NULL)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')');
    return name_end != NULL && strlen(name_end) > 4 ? strtol(name_end + 4, NULL, 10) : 0;
}

/* Returns how many it reached. */
static size_t signal_descendants(int signal)
{
    char own[32] = "";
    /* A /proc of another pid namespace has other numbers for everybody. */
    if (readlink("/proc/self", own, sizeof own - 1) < 0 || strtol(own, NULL, 10) != getpid())
        return 0;
    DIR *processes = opendir("/proc");
    if (processes == NULL)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        const long pid = strtol(entry->d_name, NULL, 10);
        long above = pid;
        do
            above = above > 1 ? parent_of(above) : 0;
        while (above != 0 && above != getpid());
        count += above != 0 && kill((pid_t)pid, signal) == 0;
    }
    closedir(processes);
    return count;
}

typedef struct warden {
    pid_t command; /* 0 once it has ended */
    int status;
    int ending; /* 0, SIGTERM or SIGKILL */
} warden;

/* False if nothing is left that we can end. */
static bool end_all(warden *w, int signal)
{
    w->ending = signal;
    return signal_descendants(signal) != 0 || (w->command != 0 && kill(w->command, signal) == 0);
}

/* False if there are no children left. */
static bool reap(warden *w)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == w->command) {
            w->command = 0;
            w->status = lock_shell_status(status);
        }
    return pid == 0;
}

static int watch(warden *w, pid_t holder)
{
    sigset_t awaited;
    sigfillset(&awaited);
    while (reap(w) && (w->command != 0 || w->ending != 0)) {
        if (w->ending == SIGKILL && !end_all(w, SIGKILL))
            break;
        siginfo_t info;
        const int signal = sigwaitinfo(&awaited, &info);
        if (getppid() != holder || (signal == SIGALRM && w->ending != 0)) {
            w->ending = SIGKILL;
        } else if (signal == ORDER && info.si_value.sival_int == STOP) {
            end_all(w, SIGTERM);
            alarm(GRACE);
        } else if (signal == ORDER && w->command != 0) {
            kill(w->command, info.si_value.sival_int);
        }
    }
    return w->status;
}

__attribute__((noreturn)) static void become(char **command, const sigset_t *mask,
                                             const struct sigaction *on_child, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(CLI_FAILED);
    /* A signal that is pending must not go to a handler of ours. */
    for (int signal = 1; signal < SIGRTMIN; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    const int number = errno;
    cli_fail("cannot run %s: %s", command[0], strerror(number));
    _exit(number == ENOENT ? 127 : 126);
}

pid_t lock_warden_start(char **command, const char *token, const sigset_t *mask,
                        const struct sigaction *on_child)
{
    const pid_t holder = getpid();
    const pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, ORPHANED);
    if (getppid() != holder)
        _exit(CLI_FAILED);
    const pid_t self = getpid();
    warden w = {.command = setenv("PLAIT_LOCK_TOKEN", token, 1) == 0 ? fork() : -1,
                .status = CLI_FAILED};
    if (w.command == 0)
        become(command, mask, on_child, self);
    if (w.command < 0)
        _exit(cli_fail("cannot start %s: %s", command[0], strerror(errno)));
    _exit(watch(&w, holder));
}
