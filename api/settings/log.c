#include "settings/log.h"

#include "base/global.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/json.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FORMAT_TEXT, FORMAT_JSON };

static plait_log_fn *chosen_sink;
static void *chosen_context;

void plait_log_set_sink(plait_log_fn *sink, void *context)
{
    pl_global_lock(PL_GLOBAL_LOG);
    chosen_sink = sink;
    chosen_context = context;
    pl_global_unlock(PL_GLOBAL_LOG);
}

static const char *const level_names[] = {"off", "error", "warning", "info", "debug"};

/* One write, so that the lines of threads and workers do not mix, and no lock of stdio is needed.
 * A reader that has gone must not kill the program with SIGPIPE. */
static void write_line(const char *head, const char *rest)
{
    const struct iovec parts[] = {
        {(char *)head, strlen(head)}, {(char *)rest, strlen(rest)}, {(char *)"\n", 1}};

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

static void write_json(plait_log_level level, const pl_log_subject *job, const char *message)
{
    const uint64_t microseconds = pl_nanoseconds(CLOCK_REALTIME) / 1000;
    pl_json line = {.compact = true};
    pl_json_open(&line, NULL, '{');
    pl_json_number(&line, "time", "%" PRIu64 ".%06" PRIu64, microseconds / 1000000,
                   microseconds % 1000000);
    pl_json_string(&line, "level", level_names[level]);
    pl_json_number(&line, "pid", "%ld", (long)getpid());
    if (job != NULL) {
        pl_json_string(&line, "label", job->label);
        pl_json_string(&line, "backend", job->backend);
    }
    pl_json_string(&line, "message", message);
    pl_json_close(&line, '}');
    if (!line.text.failed)
        write_line("", line.text.data);
    pl_buffer_free(&line.text);
}

void pl_log_text(plait_log_level level, const pl_log_subject *job, const pl_buffer *message)
{
    /* A sink that calls Plait would otherwise be called again, without end. */
    static _Thread_local bool in_sink;
    const plait_scope *scope = pl_scope_current();
    if (message->failed || message->size == 0)
        return;
    pl_global_lock(PL_GLOBAL_LOG);
    plait_log_fn *sink = chosen_sink;
    void *context = chosen_context;
    pl_global_unlock(PL_GLOBAL_LOG);
    if (sink == NULL && scope->core[PL_SET_LOG_FORMAT].integer == FORMAT_JSON) {
        write_json(level, job, message->data);
        return;
    }
    pl_buffer line = {0};
    pl_buffer_add_printable(&line, message->data, message->size);
    if (!line.failed && sink == NULL) {
        char head[48];
        snprintf(head, sizeof head, "plait[%ld]: %s: ", (long)getpid(), level_names[level]);
        write_line(head, line.data);
    } else if (!line.failed && !in_sink) {
        in_sink = true;
        sink(level, line.data, context);
        in_sink = false;
    }
    pl_buffer_free(&line);
}

PLAIT_PRINTF(2, 0)
static void log_formatted(plait_log_level level, const char *format, va_list arguments)
{
    pl_buffer message = {0};
    pl_buffer_vprintf(&message, format, arguments);
    pl_log_text(level, NULL, &message);
    pl_buffer_free(&message);
}

void pl_log(plait_log_level level, const char *format, ...)
{
    const int number = errno;
    if (level >= PLAIT_LOG_ERROR && pl_log_enabled(pl_scope_current(), level)) {
        va_list arguments;
        va_start(arguments, format);
        errno = number;
        log_formatted(level, format, arguments);
        va_end(arguments);
    }
    errno = number;
}

void pl_warn(const char *format, ...)
{
    const int number = errno;
    va_list arguments;
    va_start(arguments, format);
    log_formatted(PLAIT_LOG_WARNING, format, arguments);
    va_end(arguments);
    errno = number;
}

void plait_log(plait_log_level level, const char *format, ...) __attribute__((alias("pl_log")));
