/* The fork backend: workers are child processes, so an item may crash or hang without harm. */
#include "fork.h"
#include "lock.h"
#include "stacks.h"

const plait_host *fork_host;

static const plait_setting settings[] = {
    {"warm", PLAIT_SETTING_BOOLEAN, 0, "false", "Keep workers between self-contained jobs", NULL},
    {"idle", PLAIT_SETTING_DURATION, 0, "1m", "How long warm workers wait for another job", NULL},
    {"max_items", PLAIT_SETTING_INTEGER, 0, "0",
     "Replace a worker after this many items; 0 for never", NULL},
    {"max_memory", PLAIT_SETTING_SIZE, 0, "0",
     "What a worker may allocate, beyond what it inherits; 0 for no limit", NULL},
    {0},
};

static plait_plugin plugin = {
    .size = sizeof plugin,
    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_INHERIT,
    .name = "fork",
    .summary = "Child processes, which may crash or hang without harm",
    .settings = settings,
    .transport = &fork_transport,
};

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    fork_host = host;
    plugin.lock = fork_lock_init(host);
    stacks_init();
    return plugin.lock != NULL ? &plugin : NULL;
}
