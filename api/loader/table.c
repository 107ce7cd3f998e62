#include "loader/table.h"

#include "base/error.h"
#include "base/global.h"
#include "common/cpus.h"
#include "loader/admit.h"
#include "loader/builtin.h"
#include "settings/log.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct row {
    pl_plugin plugin;
    const struct row *next;
    plait_plugin_init_fn *init;
    /* Of a file: which it is. */
    dev_t device;
    ino_t inode;
    const char *plugin_path; /* the search path that led to it; NULL if it was registered */
    char strings[];
} row;

static const row *_Atomic rows;

/* A plugin's constructors and init run under the loader's lock, and may call back. */
static _Thread_local bool loading;

static const row *find(const char *name)
{
    const row *at = atomic_load_explicit(&rows, memory_order_acquire);
    while (at != NULL && strcmp(at->plugin.plugin.name, name) != 0)
        at = at->next;
    return at;
}

/* The lock also keeps a fork from copying the dynamic linker halfway through our dlopen. */
static int begin_loading(pl_affinity *affinity)
{
    if (loading)
        return pl_fail(PLAIT_ESTATE, "no plugin can be loaded while another one starts");
    pl_global_lock(PL_GLOBAL_LOADER);
    loading = true;
    /* With OMP_PROC_BIND set, libgomp pins the thread that loads it. */
    pl_affinity_save(affinity);
    return PLAIT_OK;
}

static void end_loading(const pl_affinity *affinity)
{
    pl_affinity_restore(affinity);
    loading = false;
    pl_global_unlock(PL_GLOBAL_LOADER);
}

/* Takes over `fresh`. */
static int add(row *fresh, const char *name)
{
    pl_plugin *plugin = &fresh->plugin;
    int code = pl_plugin_admit(plugin, fresh->init, name);
    if (code == PLAIT_OK && find(plugin->plugin.name) != NULL)
        code =
            pl_fail(PLAIT_ESTATE, "a plugin named \"%s\" is already in use", plugin->plugin.name);
    if (code == PLAIT_OK)
        code = pl_registry_add(plugin->plugin.name, plugin->plugin.settings, &plugin->declared,
                               &plugin->declared_count);
    if (code != PLAIT_OK) {
        free(fresh);
        return code;
    }
    fresh->next = atomic_load(&rows);
    atomic_store_explicit(&rows, fresh, memory_order_release);
    return PLAIT_OK;
}

/* `path` is empty for a plugin that is built in. */
static int add_found(const char *plugin_path, const char *name, const char *path,
                     const struct stat *info)
{
    plait_plugin_init_fn *init = pl_builtin_find(name);
    const int code = path[0] != '\0' ? pl_plugin_open(path, &init) : PLAIT_OK;
    if (code != PLAIT_OK)
        return code;
    const size_t path_size = strlen(path) + 1;
    const size_t search_size = strlen(plugin_path) + 1;
    row *fresh = calloc(1, sizeof *fresh + path_size + search_size);
    if (fresh == NULL)
        return pl_fail_memory();
    fresh->init = init;
    if (path[0] != '\0') {
        fresh->device = info->st_dev;
        fresh->inode = info->st_ino;
        fresh->plugin.path = memcpy(fresh->strings, path, path_size);
    }
    fresh->plugin_path = memcpy(fresh->strings + path_size, plugin_path, search_size);
    return add(fresh, name);
}

/* Refuse, rather than silently run one file where the settings name another. */
static int check_same(const row *loaded, const char *path, const struct stat *info)
{
    const char *used = loaded->plugin.path;
    if (loaded->plugin_path == NULL ||
        (used != NULL && (strcmp(used, path) == 0 ||
                          (loaded->device == info->st_dev && loaded->inode == info->st_ino))))
        return PLAIT_OK;
    return pl_fail(PLAIT_EBACKEND, "this process already uses %s under that name",
                   used != NULL ? used : "a built-in plugin");
}

static int search_and_load(const char *plugin_path, const char *name, char *path)
{
    pl_affinity affinity;
    int code = begin_loading(&affinity);
    if (code != PLAIT_OK)
        return code;
    struct stat info;
    const row *loaded = find(name);
    /* A built-in plugin stands in for the one beside the library, so plugin_path comes first. */
    const bool built_in = pl_builtin_find(name) != NULL;
    const bool found = pl_search(plugin_path, !built_in, name, path, &info);
    if (!found)
        path[0] = '\0';
    if (loaded != NULL)
        code = found ? check_same(loaded, path, &info) : PLAIT_OK;
    else
        code = found || built_in ? add_found(plugin_path, name, path, &info) : PLAIT_ENOTFOUND;
    end_loading(&affinity);
    if (code == PLAIT_OK && loaded == NULL)
        pl_log(PLAIT_LOG_DEBUG, "loaded the plugin \"%s\" from %s", name,
               found ? path : "the library");
    return code;
}

int pl_loader_get(const char *plugin_path, const char *name, const pl_plugin **plugin, char *path)
{
    path[0] = '\0';
    const row *loaded = find(name);
    if (loaded == NULL ||
        (loaded->plugin_path != NULL && strcmp(loaded->plugin_path, plugin_path) != 0)) {
        const int code =
            pl_is_plugin_name(name) ? search_and_load(plugin_path, name, path) : PLAIT_ENOTFOUND;
        if (code != PLAIT_OK)
            return code;
        loaded = find(name);
    }
    *plugin = &loaded->plugin;
    return PLAIT_OK;
}

bool pl_loader_names(const char *plugin_path, pl_names *names)
{
    for (const row *at = atomic_load(&rows); at != NULL; at = at->next)
        if (!pl_names_add(names, at->plugin.plugin.name))
            return false;
    return pl_builtin_names(names) && pl_search_all(plugin_path, names);
}

static int add_registered(plait_plugin_init_fn *init)
{
    for (const row *at = atomic_load(&rows); at != NULL; at = at->next)
        if (at->init == init)
            return PLAIT_OK;
    row *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return pl_fail_memory();
    fresh->init = init;
    return add(fresh, NULL);
}

int plait_plugin_register(plait_plugin_init_fn *init)
{
    if (init == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_plugin_register: the function is NULL");
    pl_affinity affinity;
    int code = begin_loading(&affinity);
    if (code != PLAIT_OK)
        return code;
    code = add_registered(init);
    end_loading(&affinity);
    if (code != PLAIT_OK)
        return pl_fail(code, "cannot register the plugin: %s", plait_last_error()->message);
    return PLAIT_OK;
}
