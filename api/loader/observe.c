#include "loader/observe.h"

#include "base/error.h"

#include <stdlib.h>

static int load_observers(const plait_scope *scope, pl_plugin_list *list)
{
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
    void *cached = atomic_load_explicit(&scope->cache[PL_CACHE_OBSERVERS], memory_order_acquire);
    if (cached == NULL) {
        pl_plugin_list *fresh = malloc(sizeof *fresh);
        const int code = fresh != NULL ? load_observers(scope, fresh) : pl_fail_memory();
        if (code == PLAIT_OK &&
            atomic_compare_exchange_strong(&scope->cache[PL_CACHE_OBSERVERS], &cached, fresh))
            cached = fresh;
        else
            free(fresh);
        if (cached == NULL)
            return code;
    }
    const pl_plugin_list *list = cached;
    *observers = list->count > 0 ? list : NULL;
    return PLAIT_OK;
}

void pl_observe(const pl_plugin_list *observers, const plait_event *event)
{
    for (size_t i = 0; observers != NULL && i < observers->count; i++)
        observers->plugins[i]->plugin.observe(event);
}
