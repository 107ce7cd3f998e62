/* Settings and scopes. Include <plait.h>. */
#ifndef PLAIT_SETTINGS_H
#define PLAIT_SETTINGS_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Applies "key=value key?=value ..." to this thread until the matching plait_pop. `?=` yields to
 * the environment and the files. A bad scope is pushed all the same, and calls inside it fail. */
PLAIT_API int plait_push(const char *settings);
PLAIT_API void plait_pop(void);

static inline void plait_scope_end_(const int *pushed)
{
    (void)pushed;
    plait_pop();
}

/* plait_push, to the end of the enclosing block. */
#define PLAIT_SCOPE(settings)                                                                      \
    __attribute__((cleanup(plait_scope_end_), unused))                                             \
    const int PLAIT_JOIN(plait_scope_, __COUNTER__) = plait_push(settings)

typedef struct plait_scope plait_scope;

/* Captures this thread's settings. plait_scope_adopt pushes them on any thread, until plait_pop. */
PLAIT_API int plait_scope_capture(plait_scope **scope);
PLAIT_API int plait_scope_adopt(plait_scope *scope);
PLAIT_API void plait_scope_free(plait_scope *scope);

/* Reads the environment and the files again. They are otherwise read once, on first use. */
PLAIT_API int plait_settings_reload(void);

/* A setting's value. Its strings last as long as the scope that it was read in. */
typedef struct plait_value {
    const char *text;
    const char *origin; /* "default", "scope", a variable's name, or "FILE:LINE" */
    int64_t integer;    /* of an integer, a size, a boolean, or a choice's position */
    double seconds;     /* of a duration; PLAIT_FOREVER for "never" */
} plait_value;

PLAIT_END_DECLS

#endif
