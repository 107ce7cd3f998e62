/* Assignments as they were written, and how a scope's values follow from them.
 *
 * A function that returns an error gives a new one, or NULL, and leaves the thread's own alone. */
#ifndef PL_ENTRY_H
#define PL_ENTRY_H

#include "settings/registry.h"

#define PL_ENTRY_WEAK 0x1U    /* written with ?= */
#define PL_ENTRY_FILE 0x2U    /* from a config file */
#define PL_ENTRY_FOREIGN 0x4U /* from another machine, so it sets nothing secret or local */

/* The settings that never pass between machines. */
#define PL_PRIVATE_FLAGS (PLAIT_SETTING_SECRET | PLAIT_SETTING_URL | PLAIT_SETTING_LOCAL)

typedef struct pl_entry {
    struct pl_entry *next;
    unsigned flags;
    char *text;
    const char *origin;
    char key[]; /* in lower case */
} pl_entry;

const plait_error *pl_config_error(const char *format, ...) PLAIT_PRINTF(1, 2);
const plait_error *pl_memory_error(void);
/* Makes an error the thread's own, frees it, and returns its code; PLAIT_OK for NULL. */
int pl_raise(const plait_error *error);

/* Puts an entry at the front of a list, where it is the strongest. */
const plait_error *pl_entry_add(pl_entry **list, pl_span key, pl_span text, const char *origin,
                                unsigned flags);
void pl_entries_free(pl_entry *list);

/* The entry that decides a setting in a scope, or NULL for its default. */
const pl_entry *pl_entry_find(const plait_scope *scope, const pl_declared *declared);
/* What an entry, or the default for NULL, means. */
const plait_error *pl_entry_read(const pl_entry *entry, const pl_declared *declared,
                                 plait_value *value);
/* Adds what the setting accepts, in words. */
void pl_declared_describe(const pl_declared *declared, pl_buffer *out);

/* Parsers. The bytes of a file may be anything; `path` only names it. */
const plait_error *pl_parse_scope(pl_entry **list, const char *text);
const plait_error *pl_parse_ini(pl_entry **list, pl_span bytes, const char *path);
/* The files and the environment. What was read before an error is kept. */
const plait_error *pl_read_layers(pl_entry **list);

/* A new scope of one reference, which takes over `entries` and `error`; a root if `parent` is NULL.
 * Without memory it is pl_scope_exhausted. */
plait_scope *pl_scope_new(plait_scope *parent, pl_entry *entries, const plait_error *error);
/* Lasting roots that hold only the defaults. The second one's error is PLAIT_ENOMEM. */
plait_scope *pl_scope_defaults(void);
plait_scope *pl_scope_exhausted(void);

/* Made by the first call of a process, and the same in those that are forked from it later. */
uint64_t pl_family_key(void);
/* Has plait_cpus read the quota and the allocation again. */
void pl_cpus_forget(void);

/* One value that pl_setting has read in a scope. */
typedef struct pl_memo {
    struct pl_memo *next;
    const char *name;
    plait_value value;
} pl_memo;

#endif
