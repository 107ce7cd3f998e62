/* example: a launcher for Plait. It puts a prefix, such as `srun -n1` or `docker exec -i box`, in
 * front of the command that starts workers.
 *
 * A launcher only starts that command. Messages, heartbeats, crashes and keeping workers between
 * jobs are the host's. */
#include <plait/plugin.h>

#include <stdio.h>
#include <string.h>

static const plait_host *host;

static int start(plait_launch *launch)
{
    plait_value setting;
    const int code = host->setting("example.prefix", &setting);
    if (code != PLAIT_OK)
        return code;

    char text[1024];
    if (snprintf(text, sizeof text, "%s", setting.text) >= (int)sizeof text)
        return host->fail(PLAIT_ECONFIG, "example.prefix is too long");
    const char *prefix[sizeof text / 2 + 1];
    char *rest = NULL;
    size_t count = 0;
    while ((prefix[count] = strtok_r(count == 0 ? text : NULL, " ", &rest)) != NULL)
        count++;
    /* If the prefix hands its arguments to a shell, as ssh does, quote each word for it. */
    return launch->run(launch, prefix, launch->command);
}

static const plait_setting settings[] = {
    {"prefix", PLAIT_SETTING_TEXT, PLAIT_SETTING_LOCAL, "env", "What starts the workers", NULL},
    {0}};

static const plait_launcher launcher = {.size = sizeof launcher, .start = start};

static const plait_plugin plugin = {.size = sizeof plugin,
                                    .level = 2,
                                    .name = "example",
                                    .summary = "Workers behind a command prefix",
                                    .settings = settings,
                                    .launcher = &launcher};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
