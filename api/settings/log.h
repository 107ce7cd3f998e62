#ifndef PL_LOG_H
#define PL_LOG_H

#include "settings/scope.h"

static inline bool pl_log_enabled(const plait_scope *scope, plait_log_level level)
{
    return scope->core[PL_SET_LOG].integer >= (int64_t)level;
}

/* Logs one line, escaped, if this thread's scope asks for that level. */
void pl_log(plait_log_level level, const char *format, ...) PLAIT_PRINTF(2, 3);

#endif
