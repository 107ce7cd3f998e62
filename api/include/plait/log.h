/* The log, which is silent until the `log` setting names a level. Include <plait.h>. */
#ifndef PLAIT_LOG_H
#define PLAIT_LOG_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

typedef enum plait_log_level {
    PLAIT_LOG_OFF,
    PLAIT_LOG_ERROR,
    PLAIT_LOG_WARNING,
    PLAIT_LOG_INFO,
    PLAIT_LOG_DEBUG
} plait_log_level;

/* A sink for the log. It gets one line, without its newline, and may run on any thread and in
 * forked workers. */
typedef void plait_log_fn(plait_log_level level, const char *message, void *context);

/* Replaces the process's sink. NULL restores the default, which writes to standard error. */
PLAIT_API void plait_log_set_sink(plait_log_fn *sink, void *context);

/* For libraries that are built on Plait: logs a line, if this thread's scope asks for the level. */
PLAIT_API void plait_log(plait_log_level level, const char *format, ...) PLAIT_PRINTF(2, 3);

PLAIT_END_DECLS

#endif
