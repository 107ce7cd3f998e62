/* Settings and scopes. Include <plait.h>.
 *
 * A scope is a set of settings that holds for one thread, and for the jobs that it starts. The
 * guide is settings.md in the manual. */
#ifndef PLAIT_SETTINGS_H
#define PLAIT_SETTINGS_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Applies "key=value key?=value ..." to this thread until the matching plait_pop. `?=` yields to
 * the environment, the files and an enclosing `=`. A value with spaces goes in double quotes, where
 * \" and \\ stand for " and \. A bad scope is pushed all the same, and calls inside it fail. */
PLAIT_API int plait_push(const char *settings);
PLAIT_API void plait_pop(void);

/* Pushes what the config files' [job "GLOB"] sections give to a job with this label, or to one with
 * none for NULL, until the matching plait_pop. That is for reading such a job's settings: jobs
 * apply their own. A bad value fails as in plait_push. */
PLAIT_API int plait_push_job(const char *label);

static inline void plait_scope_end_(const int *pushed)
{
    (void)pushed;
    plait_pop();
}

/* Calls plait_push now, and plait_pop at the end of the enclosing block. */
#define PLAIT_SCOPE(settings)                                                                      \
    __attribute__((cleanup(plait_scope_end_), unused)) const int PLAIT_JOIN(                       \
        plait_scope_, __COUNTER__) = plait_push(settings)

typedef struct plait_scope plait_scope;

/* plait_scope_capture copies this thread's settings into `*scope`, until plait_scope_free.
 * plait_scope_adopt pushes them on any thread, until plait_pop. */
PLAIT_API int plait_scope_capture(plait_scope **scope);
PLAIT_API int plait_scope_adopt(plait_scope *scope);
PLAIT_API void plait_scope_free(plait_scope *scope);

/* Reads the environment and the files again. They are otherwise read once, on first use. */
PLAIT_API int plait_settings_reload(void);

/* What `workers=auto` means on this thread: the least of its CPU affinity, the cgroup quota and the
 * Slurm allocation, and at least 1. */
PLAIT_API unsigned plait_cpus(void);

/* A setting's value. Its strings last as long as the scope that it was read in. */
typedef struct plait_value {
    const char *text;
    const char
        *origin;     /* "default", "scope", a variable's name, or "FILE:LINE" and any job section */
    int64_t integer; /* of an integer, a size, a boolean, or a choice's position */
    double seconds;  /* of a duration; PLAIT_FOREVER for "never" */
} plait_value;

/* Reads a setting, such as "workers" or "fork.warm", in this thread's scope. Secrets are not
 * hidden. "workers" is text, since it may be "auto". An unknown name is PLAIT_ENOTFOUND. */
PLAIT_API int plait_setting_get(const char *name, plait_value *value);

/* A setting, fit to show. Only the library makes these; one is valid during the callback. */
typedef struct plait_setting_info {
    const char *name;
    const char *text; /* the value, with any secret or password replaced by "***" */
    const char *origin;
    const char *problem; /* why the value or the key is bad, or NULL */
    /* These are NULL for a key in the environment or a file that nothing declares, and
     * for a bad value in a job section. */
    const char *variable;
    const char *fallback; /* the default */
    const char *accepts;  /* in words */
    const char *help;
} plait_setting_info;

typedef void plait_setting_info_fn(const plait_setting_info *info, void *context);

/* Tells `each` of the setting `name`. For NULL, it loads every plugin that it can find and tells
 * of all settings, then of unknown keys and of bad values in job sections. In a bad scope it tells
 * what it can, and then fails. */
PLAIT_API int plait_settings_list(const char *name, plait_setting_info_fn *each, void *context);

PLAIT_END_DECLS

#endif
