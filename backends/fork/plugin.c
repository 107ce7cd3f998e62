/* The fork backend: workers are child processes, so an item may crash or hang without harm. */
#include "common/keeping.h"
#include "lock.h"

static const plait_host *host;

static const plait_setting settings[] = {
    {"warm", PLAIT_SETTING_BOOLEAN, 0, "false", "Keep workers between self-contained jobs", NULL},
    PL_KEEPING_SETTINGS,
    {0},
};

static int open_session(plait_session *session)
{
    plait_keeping keeping = {.size = sizeof keeping};
    plait_value warm;
    int code = host->setting("fork.warm", &warm);
    if (code == PLAIT_OK)
        code = pl_read_keeping(host, PL_KEEPING_KEYS("fork"), &keeping);
    if (code != PLAIT_OK)
        return code;
    keeping.warm = warm.integer != 0;
    return host->keeper->open_forks(session, &keeping);
}

static plait_transport transport;

static plait_plugin plugin = {
    .size = sizeof plugin,
    .level = 2,
    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_INHERIT | PLAIT_CAP_OUTPUT,
    .name = "fork",
    .summary = "Child processes, which may crash or hang without harm",
    .settings = settings,
    .transport = &transport,
};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    const plait_transport *kept = host->keeper->transport;
    transport = (plait_transport){.size = sizeof transport,
                                  .open = open_session,
                                  .send = kept->send,
                                  .wait = kept->wait,
                                  .close = kept->close,
                                  .notify = kept->notify};
    plugin.lock = fork_lock_init(host);
    return plugin.lock != NULL ? &plugin : NULL;
}
