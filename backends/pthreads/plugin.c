#include "lock.h"
#include "pool.h"

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static plait_plugin plugin = {
        .size = sizeof plugin,
        .capabilities = PLAIT_CAP_SHARED_MEMORY,
        .name = "pthreads",
        .summary = "A pool of threads that lasts; the caller works too",
        .team = pool_team,
    };
    plugin.lock = pthreads_lock_init(host);
    return pool_init(host) == PLAIT_OK ? &plugin : NULL;
}
