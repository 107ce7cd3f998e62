/* A launcher's faults. */
#include "broken.h"

#include <stdio.h>
#include <string.h>

/* Hands the command to a shell, as ssh does, with each word between those quotes. */
static int run_quoted(plait_launch *launch, const char *quote)
{
    char line[8192] = "exec";
    for (const char *const *word = launch->command; *word != NULL; word++)
        snprintf(line + strlen(line), sizeof line - strlen(line), " %s%s%s", quote, *word, quote);
    return launch->run(launch, (const char *const[]){"sh", "-c", line, NULL}, NULL);
}

static int run_within(plait_launch *launch, const char *script)
{
    return launch->run(launch, (const char *const[]){"sh", "-c", script, "sh", NULL},
                       launch->command);
}

static int start(plait_launch *launch)
{
    misbehave();
    if (fault("starts-nothing"))
        return PLAIT_OK;
    if (fault("starts-twice"))
        sound->launcher->start(launch);
    if (fault("quotes-badly"))
        return run_quoted(launch, "\"");
    if (fault("changes-bytes"))
        return run_within(launch, "\"$@\" | stdbuf -o0 tr -d '\\r'");
    if (fault("buffers"))
        return run_within(launch, "tr a a | \"$@\"");
    if (fault("is-not-local"))
        return run_within(launch, "\"$@\"; exit");
    if (fault("waits"))
        nap(0.11);
    const int code = sound->launcher->start(launch);
    return code != PLAIT_OK && fault("fails-without-a-word") ? -1 : code;
}

void break_launcher(plait_plugin *plugin)
{
    static plait_launcher launcher;
    launcher = *sound->launcher;
    launcher.start = fault("lacks-start") ? NULL : start;
    launcher.flags |= fault("is-not-local") ? PLAIT_LAUNCH_LOCAL : 0;
    plugin->launcher = &launcher;
}
