#ifndef PL_LOG_H
#define PL_LOG_H

#include "settings/scope.h"

static inline bool pl_log_enabled(const plait_scope *scope, plait_log_level level)
{
    return scope->core[PL_SET_LOG].integer >= (int64_t)level;
}

/* Logs one line, escaped, if this thread's scope asks for that level. */
void pl_log(plait_log_level level, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Logs a warning, whatever `log` says. */
void pl_warn(const char *format, ...) PLAIT_PRINTF(1, 2);

/* The job that a line is about, for JSON. Either may be NULL. */
typedef struct pl_log_subject {
    const char *label;
    const char *backend;
} pl_log_subject;

/* Logs a message that is ready, whatever `log` says. `job` may be NULL. */
void pl_log_text(plait_log_level level, const pl_log_subject *job, const pl_buffer *message);

#endif
