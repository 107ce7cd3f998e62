/* The plugins of this process. A name means one plugin, from its first use on. */
#ifndef PL_TABLE_H
#define PL_TABLE_H

#include "loader/loader.h"
#include "loader/search.h"

/* Finds or loads a plugin. PLAIT_ENOTFOUND sets no error; any other says only why, and leaves the
 * file's name in `path`, which has PATH_MAX bytes. */
int pl_loader_get(const char *plugin_path, const char *name, const pl_plugin **plugin, char *path);

/* The names of those that are loaded or could be. False without memory. */
bool pl_loader_names(const char *plugin_path, pl_names *names);

#endif
