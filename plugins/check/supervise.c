/* Runs one check's process under a time limit, and reads its verdict. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a launcher has to end its own processes. */
#define GRACE 3.0

enum { ENDED = 0, LATE = -1 };

static void fail(check_outcome *outcome, const char *format, ...) PLAIT_PRINTF(2, 3);
static void fail(check_outcome *outcome, const char *format, ...)
{
    outcome->verdict = CHECK_FAILED;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->detail, sizeof outcome->detail, format, arguments);
    va_end(arguments);
}

static _Noreturn void become(char *const *command, const char *directory, int log)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* The log first, since it may be descriptor 0. */
    if (dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
        freopen("/dev/null", "r", stdin) != NULL && setenv("TMPDIR", directory, 1) == 0)
        execvp(command[0], command);
    dprintf(log, "cannot run %s: %s\n", command[0], strerror(errno));
    _exit(127);
}

/* ENDED, LATE, or a signal's number. The child is not reaped, so its group's id stays ours. */
static int await(pid_t child, double seconds, const sigset_t *signals)
{
    const double deadline = check_now() + seconds;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0)
            return ENDED;
        const double left = deadline - check_now();
        if (left <= 0)
            return LATE;
        const struct timespec pause = {0, (long)((left < 0.1 ? left : 0.1) * 1e9)};
        const int number = sigtimedwait(signals, NULL, &pause);
        if (number > 0 && number != SIGCHLD)
            return number;
    }
}

/* Moves the first line that begins with `word` and the check's name from the output to `detail`. */
static bool take_line(check_outcome *outcome, const char *word, const char *name, char *detail)
{
    char mark[128];
    const size_t marked = (size_t)snprintf(mark, sizeof mark, "\n%s %s: ", word, name);
    char *line = strstr(outcome->output, mark);
    if (line == NULL)
        return false;
    const char *text = line + marked;
    const size_t length = strcspn(text, "\n");
    if (detail != NULL)
        snprintf(detail, sizeof outcome->detail, "%.*s", (int)length, text);
    const char *rest = text + length + (text[length] != '\0');
    memmove(line, rest, strlen(rest) + 1);
    return true;
}

static void read_tail(int log, check_outcome *outcome)
{
    const off_t room = sizeof outcome->output - 1;
    const off_t size = lseek(log, 0, SEEK_END);
    const ssize_t got = pread(log, outcome->output, (size_t)room, size > room ? size - room : 0);
    for (ssize_t i = 0; i < got; i++)
        if (outcome->output[i] == '\0')
            outcome->output[i] = ' ';
}

static void judge(const char *name, bool late, int status, double limit, check_outcome *outcome)
{
    const bool passed = take_line(outcome, "PASS", name, outcome->detail);
    const bool skipped = take_line(outcome, "SKIP", name, outcome->detail);
    const char *after = passed || skipped ? " on its way out" : "";
    if (take_line(outcome, "FAIL", name, outcome->detail)) {
        outcome->verdict = CHECK_FAILED;
        while (take_line(outcome, "FAIL", name, NULL))
            continue;
    } else if (late) {
        fail(outcome, "it hung%s: no end within %g s", after, limit);
    } else if (WIFSIGNALED(status)) {
        fail(outcome, "the calling process died%s: %s", after, strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) != 0 || !(passed || skipped)) {
        fail(outcome, "the calling process exited with %d%s", WEXITSTATUS(status), after);
    } else {
        outcome->verdict = skipped ? CHECK_SKIPPED : CHECK_PASSED;
    }
}

/* Returns the signal that interrupted it, if above 0. */
static int run_in(const char *directory, const check *which, char *const *command, double limit,
                  const sigset_t *signals, check_outcome *outcome)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/log", directory);
    const int log = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const pid_t child = log >= 0 ? fork() : -1;
    if (child == 0)
        become(command, directory, log);
    int end = ENDED;
    if (child < 0) {
        fail(outcome, "cannot start it: %s", strerror(errno));
    } else {
        setpgid(child, child);
        end = await(child, limit, signals);
        if (end != ENDED && kill(-child, SIGTERM) == 0)
            await(child, GRACE, signals);
        kill(-child, SIGKILL);
        int status = 0;
        waitpid(child, &status, 0);
        read_tail(log, outcome);
        judge(which->name, end != ENDED, status, limit, outcome);
    }
    if (log >= 0)
        close(log);
    return end;
}

void check_supervise(const check *which, char *const *command, double time_limit,
                     check_outcome *outcome)
{
    static const int watched[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < CHECK_COUNT(watched); i++) {
        struct sigaction action;
        if (sigaction(watched[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, watched[i]);
    }
    sigprocmask(SIG_BLOCK, &signals, &before);

    memset(outcome, 0, sizeof *outcome);
    const double start = check_now();
    char directory[PATH_MAX];
    if (check_make_directory(directory, sizeof directory)) {
        const int end = run_in(directory, which, command, time_limit, &signals, outcome);
        check_remove_tree(directory);
        if (end > 0)
            raise(end);
    } else {
        fail(outcome, "cannot make %s: %s; set TMPDIR", directory, strerror(errno));
    }
    outcome->seconds = check_now() - start;
    sigprocmask(SIG_SETMASK, &before, NULL);
}
