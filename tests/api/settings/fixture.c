/* A team that is named after its file, so that one module can stand for many. */
#include <plait/plugin.h>

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static const plait_host *host;
static char name[64];

static const plait_setting settings[] = {
    {"depth", PLAIT_SETTING_INTEGER, 0, "3", "A number", "1..9"},
    {"url", PLAIT_SETTING_TEXT, PLAIT_SETTING_URL, "", "An address", NULL},
    {"secret", PLAIT_SETTING_TEXT, PLAIT_SETTING_SECRET, "", "A password", NULL},
    {0}};

static int team(plait_work work, unsigned workers)
{
    (void)workers;
    host->join(work);
    return PLAIT_OK;
}

static plait_plugin plugin = {.size = sizeof plugin,
                              .name = name,
                              .summary = "A \"test\"\033[2J team",
                              .settings = settings,
                              .team = team};

/* Pins the thread that loads it, as libgomp may. */
__attribute__((constructor)) static void pin(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    Dl_info info;
    host = given;
    if (dladdr(name, &info) == 0 ||
        sscanf(strrchr(info.dli_fname, '/'), "/plait-%63[^.]", name) != 1)
        return NULL;
    if (strcmp(name, "future") == 0)
        plugin.level = PLAIT_PLUGIN_LEVEL + 1;
    if (strcmp(name, "renamed") == 0)
        plugin.name = "original";
    return &plugin;
}
