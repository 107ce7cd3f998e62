/* The settings that fill in a plait_keeping, for the plugins that have them. */
#ifndef PL_KEEPING_H
#define PL_KEEPING_H

#include <plait/plugin.h>

// clang-format off
#define PL_KEEPING_SETTINGS \
    {"idle", PLAIT_SETTING_DURATION, 0, "1m", "How long warm workers wait for another job", NULL}, \
    {"max_items", PLAIT_SETTING_INTEGER, 0, "0", \
     "Replace a worker after this many items; 0 for never", NULL}, \
    {"max_memory", PLAIT_SETTING_SIZE, 0, "0", \
     "What a worker may allocate, beyond what it inherits; 0 for no limit", NULL}
// clang-format on

#define PL_KEEPING_KEYS(name) name ".idle", name ".max_items", name ".max_memory"

static inline int pl_read_keeping(const plait_host *host, const char *idle, const char *max_items,
                                  const char *max_memory, plait_keeping *keeping)
{
    const char *const keys[] = {idle, max_items, max_memory};
    plait_value values[3];
    for (size_t i = 0; i < 3; i++) {
        const int code = host->setting(keys[i], &values[i]);
        if (code != PLAIT_OK)
            return code;
    }
    keeping->idle = values[0].seconds;
    keeping->max_items = (size_t)values[1].integer;
    keeping->max_memory = (size_t)values[2].integer;
    return PLAIT_OK;
}

#endif
