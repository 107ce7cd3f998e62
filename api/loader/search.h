/* Where plugins are: in the directories of `plugin_path`, then in plait/ beside the library. */
#ifndef PL_SEARCH_H
#define PL_SEARCH_H

#include "settings/registry.h"

#include <sys/stat.h>

typedef char pl_name[PL_NAME_MAX + 1];

/* Starts zeroed; free `names`. */
typedef struct pl_names {
    pl_name *names;
    size_t count;
} pl_names;

/* Lower-case letters, digits, '_' and '-', so that a name is never a path. */
bool pl_is_plugin_name(const char *name);

/* Keeps the names sorted, and each once. These two return false without memory. */
bool pl_names_add(pl_names *names, const char *name);
bool pl_search_all(const char *plugin_path, pl_names *names);

/* Finds the first file of that name, and writes its path in PATH_MAX bytes. It looks beside the
 * library only if `beside`. */
bool pl_search(const char *plugin_path, bool beside, const char *name, char *path,
               struct stat *info);

#endif
