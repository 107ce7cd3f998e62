/* The smallest team: it lends no threads, so the caller does everything. */
#include <plait/plugin.h>

static int lend_nothing(plait_work work, unsigned workers)
{
    (void)work;
    (void)workers;
    return PLAIT_OK;
}

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static const plait_plugin plugin = {
        .size = sizeof plugin,
        .capabilities = PLAIT_CAP_SHARED_MEMORY | PLAIT_CAP_CALLER_ONLY,
        .name = "serial",
        .summary = "One item after another, on the calling thread",
        .team = lend_nothing,
    };
    (void)host;
    return &plugin;
}
