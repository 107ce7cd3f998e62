#include "config.h"

#include "loader/builtin.h"

#include <string.h>

/* api/builtin.mk gives each plait_plugin_init such a name. */
#define DECLARE(name) plait_plugin_init_fn pl_builtin_##name;
PL_BUILTINS(DECLARE)

#define ROW(name) {#name, pl_builtin_##name},
static const struct builtin {
    const char *name;
    plait_plugin_init_fn *init;
} builtins[] = {PL_BUILTINS(ROW){NULL, NULL}};

plait_plugin_init_fn *pl_builtin_find(const char *name)
{
    const struct builtin *at = builtins;
    while (at->name != NULL && strcmp(at->name, name) != 0)
        at++;
    return at->init;
}

bool pl_builtin_names(pl_names *names)
{
    for (const struct builtin *at = builtins; at->name != NULL; at++)
        if (!pl_names_add(names, at->name))
            return false;
    return true;
}
