/* The remote backend: workers on any machine that reaches a Redis or Valkey server. */
#include "config.h"

static const plait_transport transport = {
    .size = sizeof transport,
    .open = remote_open,
    .send = remote_send,
    .wait = remote_wait,
    .close = remote_close,
    .notify = remote_notify,
    .is_worker = remote_is_worker,
    .serve = remote_serve,
    .report = remote_report,
};

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_REMOTE | PLAIT_CAP_OUTPUT,
    .name = "remote",
    .summary = "Workers that come and go on any machine, through a Redis or Valkey server",
    .settings = remote_settings,
    .transport = &transport,
    .lock = &remote_lock_backend,
};

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    remote_host = host;
    return &plugin;
}
