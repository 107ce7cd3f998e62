/* Every setting that the core or a loaded plugin declares. Reading takes no lock. */
#ifndef PL_REGISTRY_H
#define PL_REGISTRY_H

#include "settings/scope.h"
#include "settings/value.h"

/* The longest name of a plugin, and the longest full name of a setting. */
#define PL_NAME_MAX 40U
#define PL_KEY_MAX 120U

/* Lives for good. `setting.key` is the full name. */
typedef struct pl_declared {
    plait_setting setting;
    const struct pl_declared *_Atomic next; /* among the plugins' */
} pl_declared;

extern const pl_declared pl_core_declared[PL_CORE_SETTINGS];

/* Starts from NULL, and ends with it. The core's come first. */
const pl_declared *pl_registry_next(const pl_declared *declared);
const pl_declared *pl_registry_find(const char *key);
/* PL_CORE_SETTINGS for a plugin's. */
pl_core_setting pl_registry_core_id(const pl_declared *declared);

/* Declares all of a plugin's settings, which end with a NULL key, or none. They are then `*count`
 * in a row from `*added`. Call it with PL_GLOBAL_LOADER held. */
int pl_registry_add(const char *plugin, const plait_setting *settings, const pl_declared **added,
                    size_t *count);

/* Letter case does not count, and '.', '-' and '_' are alike, as a variable's name needs. */
bool pl_same_key(const char *one, const char *other);
void pl_add_variable_name(pl_buffer *out, const char *key);

/* A new error for a key that nothing declares, with the nearest that is. `origin` may be NULL. */
const plait_error *pl_unknown_key(int code, const char *key, const char *origin);

#endif
