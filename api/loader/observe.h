/* Tells the scope's observers of events. */
#ifndef PL_OBSERVE_H
#define PL_OBSERVE_H

#include "loader/loader.h"

/* Loads them once for a scope. `*observers` is NULL if there are none, and lives with the scope. */
int pl_observers(plait_scope *scope, const pl_plugin_list **observers);
void pl_observe(const pl_plugin_list *observers, const plait_event *event);

#endif
