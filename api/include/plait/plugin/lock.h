#ifndef PLAIT_PLUGIN_LOCK_H
#define PLAIT_PLUGIN_LOCK_H

#include <plait.h>

typedef struct plait_lock_backend {
    size_t size;
} plait_lock_backend;

#endif
