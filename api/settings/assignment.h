/* Assignments as they were written, and how a scope's values follow from them.
 *
 * A function that returns an error gives a new one, or NULL, and leaves the thread's own alone. */
#ifndef PL_ASSIGNMENT_H
#define PL_ASSIGNMENT_H

#include "base/error.h"
#include "settings/registry.h"

#define PL_ASSIGNMENT_WEAK 0x1U    /* written with ?= */
#define PL_ASSIGNMENT_FILE 0x2U    /* from a config file */
#define PL_ASSIGNMENT_FOREIGN 0x4U /* from another machine, so it sets nothing secret or local */
#define PL_ASSIGNMENT_JOB 0x8U     /* copied from a section for a job whose label matched */

/* The origin of what a program pushes. */
#define PL_SCOPE_ORIGIN "scope"

/* The settings that never pass between machines. */
#define PL_PRIVATE_FLAGS (PLAIT_SETTING_SECRET | PLAIT_SETTING_URL | PLAIT_SETTING_LOCAL)

typedef struct pl_assignment {
    struct pl_assignment *next;
    unsigned flags;
    char *text;
    const char *origin;
    const char
        *glob;  /* of its [job "GLOB"] section, or NULL. With one, it decides nothing itself */
    char key[]; /* in lower case */
} pl_assignment;

#define pl_config_error(...) pl_error_plain(PLAIT_ECONFIG, __VA_ARGS__)
/* Makes an error the thread's own, frees it, and returns its code; PLAIT_OK for NULL. */
int pl_raise(const plait_error *error);

/* Puts an assignment at the front of a list, where it is the strongest. */
const plait_error *pl_assignment_add(pl_assignment **list, pl_span key, pl_span text,
                                     const char *origin, unsigned flags);
/* The same in a [job "GLOB"] section, unless `glob` is NULL. */
const plait_error *pl_assignment_add_for(pl_assignment **list, const char *glob, pl_span key,
                                         pl_span text, const char *origin, unsigned flags);
void pl_assignments_free(pl_assignment *list);

/* The assignment that decides a setting in a scope, or NULL for its default. */
const pl_assignment *pl_assignment_find(const plait_scope *scope, const pl_declared *declared);
/* What an assignment, or the default for NULL, means. */
const plait_error *pl_assignment_read(const pl_assignment *given, const pl_declared *declared,
                                      plait_value *value);
/* Adds what the setting accepts, in words. */
void pl_declared_describe(const pl_declared *declared, pl_buffer *out);

/* Parsers. The bytes of a file may be anything; `path` only names it. */
const plait_error *pl_parse_scope(pl_assignment **list, const char *text);
const plait_error *pl_parse_ini(pl_assignment **list, pl_span bytes, const char *path);
/* The files and the environment. What was read before an error is kept. */
const plait_error *pl_read_layers(pl_assignment **list);

/* A new scope of one reference, which takes over `assignments` and `error`; a root if `parent` is
 * NULL. Without memory it is pl_scope_exhausted. */
plait_scope *pl_scope_new(plait_scope *parent, pl_assignment *assignments,
                          const plait_error *error);
/* Lasting roots that hold only the defaults. The second one's error is PLAIT_ENOMEM. */
plait_scope *pl_scope_defaults(void);
plait_scope *pl_scope_exhausted(void);

/* A new scope within `parent`, with what its job sections give to a job that has this label. */
plait_scope *pl_scope_new_for_job(plait_scope *parent, const char *label);
/* Adds text that is the same for any two labels which those sections treat alike. */
void pl_sections_matching(const plait_scope *scope, const char *label, pl_buffer *out);
/* Gives the scope a `placement` of its own. */
void pl_scope_place(plait_scope *scope);

/* Made by the first call of a process, and the same in those that are forked from it later. */
uint64_t pl_family_key(void);
/* In a fresh process that is to count as such a fork. */
void pl_family_join(uint64_t key);
/* Has plait_cpus read the quota and the allocation again. */
void pl_cpus_forget(void);

/* One value that plait_setting_get has read in a scope. */
typedef struct pl_memo {
    struct pl_memo *next;
    const char *name;
    plait_value value;
} pl_memo;

#endif
