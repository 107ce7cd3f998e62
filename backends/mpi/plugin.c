#include "module.h"

static const plait_setting settings[] = {
    {"timeout", PLAIT_SETTING_DURATION, PLAIT_SETTING_LOCAL, "2m",
     "How long ranks wait for each other when the program starts and when it ends", NULL},
    {"arg_cache", PLAIT_SETTING_SIZE, PLAIT_SETTING_LOCAL, "1GiB",
     "How many bytes of large args each rank keeps, so that later jobs need not send them", NULL},
    {0},
};

static const plait_transport transport = {
    .size = sizeof transport,
    .open = mpi_deal_open,
    .send = mpi_deal_send,
    .wait = mpi_deal_wait,
    .close = mpi_deal_close,
    .notify = mpi_deal_notify,
    .is_worker = mpi_is_worker,
    .serve = mpi_serve,
};

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .capabilities = PLAIT_CAP_REMOTE,
    .name = "mpi",
    .summary = "The other ranks of a program that mpirun or srun started",
    .settings = settings,
    .transport = &transport,
};

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    mpi_host = host;
    return &plugin;
}
