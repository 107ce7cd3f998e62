/* The exec backend: workers are fresh processes, so the caller's threads and mutexes do not matter.
 */
#include "common/keeping.h"

static const plait_host *host;

static int hosts(plait_roster *roster)
{
    return pl_read_keeping(host, PL_KEEPING_KEYS("exec"), roster->keeping);
}

static int start(plait_launch *launch)
{
    return launch->run(launch, NULL, launch->command);
}

static const plait_setting settings[] = {PL_KEEPING_SETTINGS, {0}};

static const plait_launcher launcher = {
    .size = sizeof launcher,
    .flags = PLAIT_LAUNCH_LOCAL,
    .start = start,
    .hosts = hosts,
};

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .level = 2,
    .name = "exec",
    .summary = "Fresh processes on this machine, for programs that cannot fork",
    .settings = settings,
    .launcher = &launcher,
};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
