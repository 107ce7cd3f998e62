#include "loader/observe.h"

#include "base/error.h"

static int load_observers(plait_scope *scope, void *zeroed)
{
    pl_plugin_list *list = zeroed;
    const int code = pl_plugin_load_list(scope, PL_SET_OBSERVERS, list);
    for (size_t i = 0; code == PLAIT_OK && i < list->count; i++)
        if (list->plugins[i]->plugin.observe == NULL)
            return pl_fail(PLAIT_EBACKEND, "plugin \"%s\" (from %s) is not an observer",
                           list->plugins[i]->plugin.name, scope->core[PL_SET_OBSERVERS].origin);
    return code;
}

int pl_observers(plait_scope *scope, const pl_plugin_list **observers)
{
    *observers = NULL;
    if (scope->core[PL_SET_OBSERVERS].text[0] == '\0')
        return PLAIT_OK;
    static pl_cache cache;
    const pl_plugin_list *list = pl_scope_cached(scope, &cache, sizeof *list, load_observers);
    if (list == NULL)
        return plait_last_error()->code;
    *observers = list->count > 0 ? list : NULL;
    return PLAIT_OK;
}

void pl_observe(const pl_plugin_list *observers, const plait_event *event)
{
    for (size_t i = 0; observers != NULL && i < observers->count; i++)
        observers->plugins[i]->plugin.observe(event);
}
