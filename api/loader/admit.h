/* Starts a plugin and checks what it returns. An error says only why, for the caller to name the
 * plugin. Call these with PL_GLOBAL_LOADER held. */
#ifndef PL_ADMIT_H
#define PL_ADMIT_H

#include "loader/loader.h"

#define PL_STATIC_LIMIT                                                                            \
    "this program is linked statically, so it can use only plugins that are built in"

/* Opens the file and finds its entry point. */
int pl_plugin_open(const char *path, plait_plugin_init_fn **init);

/* Runs `init` unless it has succeeded before, and copies its structs into a zeroed `plugin`. `name`
 * is what it must be called, or NULL. Call it with PL_GLOBAL_LOADER held. */
int pl_plugin_admit(pl_plugin *plugin, plait_plugin_init_fn *init, const char *name);

#endif
