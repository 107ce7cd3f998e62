/* Finds, loads and checks plugins. */
#ifndef PL_LOADER_H
#define PL_LOADER_H

#include "settings/scope.h"

/* A loaded plugin, which lives for good. The structs are our own full-sized copies, and
 * the pointers in `plugin` point at the ones here, or are NULL. */
typedef struct pl_plugin {
    plait_plugin plugin;
    plait_transport transport;
    plait_lock_backend lock;
    plait_launcher launcher;
    const char *path;                   /* NULL if it is built in, or was registered */
    const struct pl_declared *declared; /* its settings */
    size_t declared_count;
} pl_plugin;

#define PL_MAX_LISTED 16

typedef struct pl_plugin_list {
    size_t count;
    const pl_plugin *plugins[PL_MAX_LISTED];
} pl_plugin_list;

/* Loads `name` from the scope's plugin path, and checks the scope's values for its settings.
 * `origin` says in an error where the name came from. */
int pl_plugin_load(const plait_scope *scope, const char *name, const char *origin,
                   const pl_plugin **plugin);

/* Loads every plugin that a setting lists, separated by commas. */
int pl_plugin_load_list(const plait_scope *scope, pl_core_setting setting, pl_plugin_list *list);

/* Finds a setting's declaration, and loads the plugin that its name begins with if need be.
 * PLAIT_ENOTFOUND suggests the nearest name. `origin` may be NULL. */
int pl_plugin_declaration(const plait_scope *scope, const char *name, const char *origin,
                          const struct pl_declared **declared);

/* The table that plugins get. It is defined above all that it points to, in host/. */
extern const plait_host pl_host;

#endif
