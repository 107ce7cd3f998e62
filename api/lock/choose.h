/* Which backend serves a reach. */
#ifndef PL_LOCK_CHOOSE_H
#define PL_LOCK_CHOOSE_H

#include "loader/loader.h"

/* Loads it, and checks that its locks reach that far. */
int pl_lock_choose(plait_scope *scope, plait_reach reach, const pl_plugin **plugin);

/* The name of the workers' backend for items of this job: as for the outermost caller. */
int pl_lock_inherited_choice(const pl_frame *frame, const char **name, const char **origin);

/* A backend that excludes forks has a random mark once it is ready to be inherited. Processes with
 * the same mark share its locks. 0 if it has none. */
uint64_t pl_lock_mark(const pl_plugin *plugin);
void pl_lock_add_marks(pl_buffer *out);

#endif
