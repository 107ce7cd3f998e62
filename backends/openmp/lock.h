#ifndef OPENMP_LOCK_H
#define OPENMP_LOCK_H

#include <plait/plugin.h>

/* Call it once, from plait_plugin_init. Never NULL. */
const plait_lock_backend *openmp_lock_init(const plait_host *given);

#endif
