/* Plugins as a scope's settings name them. */
#include "loader/table.h"

#include "base/error.h"
#include "common/linkage.h"
#include "loader/admit.h"
#include "settings/assignment.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *search_path(const plait_scope *scope)
{
    return scope->core[PL_SET_PLUGIN_PATH].text;
}

static void add_available(pl_buffer *text, const plait_scope *scope)
{
    pl_names found = {0};
    if (!pl_loader_names(search_path(scope), &found))
        text->failed = true;
    for (size_t i = 0; i < found.count; i++)
        pl_buffer_printf(text, "%s%s", i == 0 ? "; available: " : ", ", found.names[i]);
    if (pl_program_is_static())
        pl_buffer_printf(text, "; " PL_STATIC_LIMIT);
    else if (found.count == 0)
        pl_buffer_printf(text, "; none is installed beside the library or in plugin_path");
    free(found.names);
}

/* Turns what pl_loader_get gave into an error that says what, from where, and why. */
static int explain(int code, const plait_scope *scope, const char *role, const char *name,
                   const char *origin, const char *path)
{
    pl_buffer text = {0};
    pl_buffer_printf(&text, "%s \"%.100s\"", role, name);
    if (origin != NULL)
        pl_buffer_printf(&text, " (from %s)", origin);
    if (code == PLAIT_ENOTFOUND) {
        pl_buffer_printf(&text, " not found");
        if (strchr(name, '/') != NULL)
            pl_buffer_printf(&text, " (give its name here, and its directory in plugin_path)");
        add_available(&text, scope);
        code = PLAIT_EBACKEND;
    } else {
        pl_buffer_printf(&text, " cannot be loaded%s%s: %s", *path != '\0' ? " from " : "", path,
                         plait_last_error()->message);
    }
    code = text.failed ? pl_fail_memory() : pl_fail(code, "%s", text.data);
    pl_buffer_free(&text);
    return code;
}

static int load(const plait_scope *scope, const char *role, const char *name, const char *origin,
                const pl_plugin **plugin)
{
    char path[PATH_MAX];
    int code = pl_loader_get(search_path(scope), name, plugin, path);
    if (code != PLAIT_OK)
        return explain(code, scope, role, name, origin, path);
    for (size_t i = 0; code == PLAIT_OK && i < (*plugin)->declared_count; i++) {
        const pl_declared *declared = &(*plugin)->declared[i];
        const pl_assignment *given = pl_assignment_find(scope, declared);
        plait_value value;
        if (given != NULL)
            code = pl_raise(pl_assignment_read(given, declared, &value));
    }
    return code;
}

int pl_plugin_load(const plait_scope *scope, const char *name, const char *origin,
                   const pl_plugin **plugin)
{
    return load(scope, "backend", name, origin, plugin);
}

static bool is_listed(const pl_plugin_list *list, const pl_plugin *plugin)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->plugins[i] == plugin)
            return true;
    return false;
}

static int add_to_list(const plait_scope *scope, pl_core_setting setting, const char *role,
                       const char *name, pl_plugin_list *list)
{
    const char *origin = scope->core[setting].origin;
    const pl_plugin *plugin = NULL;
    const int code = load(scope, role, name, origin, &plugin);
    if (code != PLAIT_OK || is_listed(list, plugin))
        return code;
    if (list->count == PL_MAX_LISTED)
        return pl_fail(PLAIT_ECONFIG, "%s (from %s) lists more than %d plugins",
                       pl_core_declared[setting].setting.key, origin, PL_MAX_LISTED);
    list->plugins[list->count++] = plugin;
    const char *fallback = setting == PL_SET_BACKEND ? plugin->plugin.fallback : NULL;
    return fallback != NULL ? add_to_list(scope, setting, role, fallback, list) : PLAIT_OK;
}

int pl_plugin_load_list(const plait_scope *scope, pl_core_setting setting, pl_plugin_list *list)
{
    const plait_value *value = &scope->core[setting];
    const char *role = setting == PL_SET_OBSERVERS ? "observer" : "backend";
    pl_span rest = pl_span_of(value->text);
    pl_span part;
    list->count = 0;
    while (pl_span_next(&rest, ',', &part)) {
        part = pl_span_trim(part);
        if (part.at == part.end)
            continue;
        char name[4 * PL_NAME_MAX];
        snprintf(name, sizeof name, "%.*s", PL_SPAN(part));
        const int code = add_to_list(scope, setting, role, name, list);
        if (code != PLAIT_OK)
            return code;
    }
    return PLAIT_OK;
}

static void ignore(const plait_plugin_info *info, void *context)
{
    (void)info, (void)context;
}

static int tell_of_all(const plait_scope *scope, plait_plugin_info_fn *each, void *context)
{
    pl_names found = {0};
    bool whole = pl_loader_names(search_path(scope), &found);
    for (size_t i = 0; whole && i < found.count; i++) {
        char path[PATH_MAX];
        const pl_plugin *plugin = NULL;
        const int code = pl_loader_get(search_path(scope), found.names[i], &plugin, path);
        if (code == PLAIT_OK) {
            each(&(plait_plugin_info){found.names[i], plugin->path, NULL, &plugin->plugin},
                 context);
        } else if (code == PLAIT_ENOMEM) {
            whole = false;
        } else if (code != PLAIT_ENOTFOUND) {
            const plait_error *why = plait_error_keep(plait_last_error());
            each(&(plait_plugin_info){found.names[i], path[0] != '\0' ? path : NULL, why->message,
                                      NULL},
                 context);
            plait_error_free(why);
        }
    }
    free(found.names);
    return whole ? PLAIT_OK : pl_fail_memory();
}

int plait_plugins_list(const char *name, plait_plugin_info_fn *each, void *context)
{
    if (each == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_plugins_list: the callback is NULL");
    const plait_scope *scope = pl_scope_current();
    int code = PLAIT_OK;
    if (name == NULL) {
        code = tell_of_all(scope, each, context);
    } else {
        const pl_plugin *plugin = NULL;
        code = load(scope, "plugin", name, NULL, &plugin);
        if (code == PLAIT_OK)
            each(&(plait_plugin_info){plugin->plugin.name, plugin->path, NULL, &plugin->plugin},
                 context);
    }
    return scope->error != NULL ? pl_fail_with(scope->error) : code;
}

int pl_plugin_declaration(const plait_scope *scope, const char *name, const char *origin,
                          const pl_declared **declared)
{
    *declared = pl_registry_find(name);
    if (*declared != NULL)
        return PLAIT_OK;

    const size_t size = strcspn(name, ".");
    int code = PLAIT_ENOTFOUND;
    if (name[size] == '.' && size <= PL_NAME_MAX) {
        pl_name owner = {0};
        char path[PATH_MAX];
        const pl_plugin *plugin = NULL;
        for (size_t i = 0; i < size; i++)
            owner[i] = pl_lower(name[i]);
        code = pl_loader_get(search_path(scope), owner, &plugin, path);
        if (code != PLAIT_OK && code != PLAIT_ENOTFOUND)
            return explain(code, scope, "plugin", owner, origin, path);
    }
    /* The misspelt part may be the plugin's name, so any of them may hold the nearest key. */
    if (code == PLAIT_ENOTFOUND && strpbrk(name, "._") != NULL &&
        tell_of_all(scope, ignore, NULL) != PLAIT_OK)
        return PLAIT_ENOMEM;
    *declared = pl_registry_find(name);
    return *declared != NULL ? PLAIT_OK : pl_raise(pl_unknown_key(PLAIT_ENOTFOUND, name, origin));
}
