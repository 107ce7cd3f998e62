/* Which backend serves a reach. */
#ifndef PL_LOCK_CHOOSE_H
#define PL_LOCK_CHOOSE_H

#include "loader/loader.h"

/* Loads it, and checks that its locks reach that far. */
int pl_lock_choose(plait_scope *scope, plait_reach reach, const pl_plugin **plugin);

#endif
