#include "settings/log.h"

#include "base/global.h"
#include "common/fd.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static plait_log_fn *chosen_sink;
static void *chosen_context;

void plait_log_set_sink(plait_log_fn *sink, void *context)
{
    pl_global_lock(PL_GLOBAL_LOG);
    chosen_sink = sink;
    chosen_context = context;
    pl_global_unlock(PL_GLOBAL_LOG);
}

/* One write, so that the lines of threads and workers do not mix, and no lock of stdio is needed.
 * A reader that has gone must not kill the program with SIGPIPE. */
static void write_to_stderr(plait_log_level level, const char *message)
{
    static const char *const names[] = {"off", "error", "warning", "info", "debug"};
    char head[48];
    snprintf(head, sizeof head, "plait[%ld]: %s: ", (long)getpid(), names[level]);
    const struct iovec parts[] = {
        {head, strlen(head)}, {(char *)message, strlen(message)}, {(char *)"\n", 1}};

    sigset_t broken_pipe;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    sigpending(&pending);
    if (PL_RETRY(writev(STDERR_FILENO, parts, 3)) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void emit(plait_log_level level, const char *message)
{
    /* A sink that calls Plait would otherwise be called again, without end. */
    static _Thread_local bool in_sink;
    pl_global_lock(PL_GLOBAL_LOG);
    plait_log_fn *sink = chosen_sink;
    void *context = chosen_context;
    pl_global_unlock(PL_GLOBAL_LOG);
    if (sink == NULL) {
        write_to_stderr(level, message);
    } else if (!in_sink) {
        in_sink = true;
        sink(level, message, context);
        in_sink = false;
    }
}

void pl_log(plait_log_level level, const char *format, ...)
{
    const int number = errno;
    if (level >= PLAIT_LOG_ERROR && pl_log_enabled(pl_scope_current(), level)) {
        pl_buffer raw = {0};
        pl_buffer line = {0};
        va_list arguments;
        va_start(arguments, format);
        errno = number;
        pl_buffer_vprintf(&raw, format, arguments);
        va_end(arguments);
        if (!raw.failed && raw.size > 0)
            pl_buffer_add_printable(&line, raw.data, raw.size);
        if (!line.failed && line.size > 0)
            emit(level, line.data);
        pl_buffer_free(&raw);
        pl_buffer_free(&line);
    }
    errno = number;
}

void plait_log(plait_log_level level, const char *format, ...) __attribute__((alias("pl_log")));
