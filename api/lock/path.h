/* The paths and directories of locks. */
#ifndef PL_LOCK_PATH_H
#define PL_LOCK_PATH_H

#include <plait/plugin.h>

/* The absolute spelling of `path` with no symbolic link, "." or "..". It need not exist. */
int pl_lock_path_resolve(char resolved[PLAIT_LOCK_NAME_MAX], const char *path);

/* Creates the missing directories above a resolved path. */
int pl_lock_path_make_parents(const char *path);

/* The user's own directory for locks: created if need be, and checked. */
int pl_lock_path_private(char resolved[PLAIT_LOCK_NAME_MAX]);

#endif
