/* From the name that a program gives to the name that a backend gets. */
#ifndef PL_LOCK_NAME_H
#define PL_LOCK_NAME_H

#include "loader/loader.h"

/* "workers", "host" or "cluster". */
const char *pl_reach_name(plait_reach reach);

/* The rules that hold on every backend. */
int pl_name_check(const char *name, plait_reach reach);

int pl_name_resolve(char resolved[PLAIT_LOCK_NAME_MAX], const char *name, plait_reach reach,
                    const pl_plugin *plugin);

#endif
