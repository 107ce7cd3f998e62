/* Nothing that the command started may run on once the lock is gone. A process group would cut it
 * off from the terminal, so the warden adopts its orphans instead, and finds them by parent. */
#include "lock.h"

#include "common/fd.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* From SIGTERM to SIGKILL, in seconds. Another holder may be at work already. */
#define GRACE 2U

/* An order's value is a signal for the command, or STOP. */
#define ORDER SIGRTMIN
#define ORPHANED (SIGRTMIN + 1)
enum { STOP = 0 };

void lock_warden_forward(const pl_child *child, int signal)
{
    sigqueue(child->pid, ORDER, (union sigval){.sival_int = signal});
}

void lock_warden_stop(const pl_child *child)
{
    lock_warden_forward(child, STOP);
    pl_child_signal(child, SIGCONT);
}

static long parent_of(long pid)
{
    char path[32];
    char text[256];
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    pl_read_file(path, text, sizeof text);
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
    pid_t command; /* 0 once we have reaped it, along with any orphans */
    int status;
    bool interrupted; /* the command did not end of its own accord */
    int ending;       /* 0, SIGTERM or SIGKILL */
    bool stopped;     /* the lock is lost, so SIGKILL is to follow */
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
            w->status = pl_status_for_shell(status);
            w->interrupted |= WIFSIGNALED(status) || w->status == 128 + SIGINT;
        }
    return pid == 0;
}

static void pass_on(warden *w, int signal)
{
    w->interrupted |= signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
    if (w->command != 0)
        kill(w->command, signal);
    else
        signal_descendants(signal);
}

static int watch(warden *w, pid_t holder)
{
    sigset_t awaited;
    sigfillset(&awaited);
    while (reap(w) && (w->command != 0 || w->interrupted || w->ending != 0)) {
        /* What an interrupted command leaves was part of its work, and needs the lock too. */
        if (w->command == 0 && w->ending == 0)
            end_all(w, SIGTERM);
        if (w->ending == SIGKILL && !end_all(w, SIGKILL))
            break;
        siginfo_t info;
        const int signal = sigwaitinfo(&awaited, &info);
        if (getppid() != holder || (signal == SIGALRM && w->stopped)) {
            w->ending = SIGKILL;
        } else if (signal == ORDER && info.si_value.sival_int == STOP) {
            end_all(w, SIGTERM);
            w->stopped = true;
            alarm(GRACE);
        } else if (signal == ORDER) {
            pass_on(w, info.si_value.sival_int);
        }
    }
    return w->status;
}

bool lock_warden_start(pl_child *child, char **command, const char *const *environment,
                       const sigset_t *mask, bool ignores_sigchld)
{
    const pid_t holder = getpid();
    const pid_t pid = pl_child_fork(child);
    if (pid != 0)
        return pid > 0;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pl_child_tie(holder, ORPHANED);
    const pl_program program = {.argv = command,
                                .environment = environment,
                                .orphan_signal = SIGKILL,
                                .mask = mask,
                                .ignores_sigchld = ignores_sigchld};
    pl_child running;
    const pl_spawned result = pl_child_spawn(&running, &program);
    if (result == PL_SPAWNED)
        _exit(watch(&(warden){.command = running.pid, .status = CLI_FAILED}, holder));
    const int number = errno;
    cli_fail("cannot run %s: %s", command[0], strerror(number));
    _exit(result == PL_NO_PROCESS ? CLI_FAILED : number == ENOENT ? 127 : 126);
}
