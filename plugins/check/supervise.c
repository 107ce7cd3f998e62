/* Runs one check's process under a time limit, and reads its verdict. */
#include "check.h"

#include "common/child.h"
#include "common/clock.h"
#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* ENDED, LATE, or a signal's number. The child is not reaped, so its group's id stays ours. */
static int await(const pl_child *child, double seconds, const sigset_t *signals)
{
    const double deadline = pl_now() + seconds;
    while (!pl_child_ended(child)) {
        const double left = deadline - pl_now();
        if (left <= 0)
            return LATE;
        const struct timespec pause = pl_timespec(pl_sooner(left, 0.1));
        const int number = sigtimedwait(signals, NULL, &pause);
        if (number > 0 && number != SIGCHLD)
            return number;
    }
    return ENDED;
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
    int log = pl_fd_lift(open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const pl_program program = {.argv = command,
                                .environment = (const char *[]){"TMPDIR", directory, NULL},
                                .grouping = PL_OWN_GROUP,
                                .orphan_signal = SIGTERM,
                                .output_fd = log};
    pl_child child;
    int end = ENDED;
    if (log < 0 || pl_child_spawn(&child, &program) != PL_SPAWNED) {
        fail(outcome, "cannot run %s: %s", command[0], strerror(errno));
    } else {
        end = await(&child, limit, signals);
        if (end != ENDED) {
            pl_child_signal_group(&child, SIGTERM);
            await(&child, GRACE, signals);
        }
        pl_child_signal_group(&child, SIGKILL);
        const int status = pl_child_reap(&child);
        read_tail(log, outcome);
        judge(which->name, end != ENDED, status, limit, outcome);
    }
    pl_close(&log);
    return end;
}

void check_supervise(const check *which, char *const *command, double time_limit,
                     check_outcome *outcome)
{
    sigset_t signals;
    sigset_t before;
    pl_block_supervisor_signals(&signals, &before);

    memset(outcome, 0, sizeof *outcome);
    const double start = pl_now();
    char directory[PATH_MAX];
    if (check_make_directory(directory, sizeof directory)) {
        const int end = run_in(directory, which, command, time_limit, &signals, outcome);
        check_remove_tree(directory);
        if (end > 0)
            raise(end);
    } else {
        fail(outcome, "cannot make %s: %s; set TMPDIR", directory, strerror(errno));
    }
    outcome->seconds = pl_now() - start;
    sigprocmask(SIG_SETMASK, &before, NULL);
}
