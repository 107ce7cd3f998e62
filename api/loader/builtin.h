/* The plugins that configure built into the library. */
#ifndef PL_BUILTIN_H
#define PL_BUILTIN_H

#include "loader/search.h"

/* The entry point of the one with that name, or NULL. */
plait_plugin_init_fn *pl_builtin_find(const char *name);
/* False without memory. */
bool pl_builtin_names(pl_names *names);

#endif
