/* The team that is the host's own pool, and a lock for threads. */
#include "lock.h"

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static plait_plugin plugin = {
        .size = sizeof plugin,
        .level = 2,
        .capabilities = PLAIT_CAP_SHARED_MEMORY,
        .name = "pthreads",
        .summary = "A pool of threads that lasts; the caller works too",
    };
    if (host->level >= plugin.level)
        plugin.team = host->team;
    plugin.lock = pthreads_lock_init(host);
    return &plugin;
}
