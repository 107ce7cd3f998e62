/* The remote backend: workers on any machine that reaches a Redis or Valkey server. */
#include "config.h"

static const plait_transport transport = {
    .size = sizeof transport,
    .open = rm_open,
    .send = rm_send,
    .wait = rm_wait,
    .close = rm_close,
    .notify = rm_notify,
    .is_worker = rm_is_worker,
    .serve = rm_serve,
    .report = rm_report,
};

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_REMOTE,
    .name = "remote",
    .summary = "Workers that come and go on any machine, through a Redis or Valkey server",
    .settings = rm_settings,
    .transport = &transport,
    .lock = &rm_lock_backend,
};

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    rm_host = host;
    return &plugin;
}
