/* plait worker: keeps workers of a program running on this machine. */
#include "cli.h"
#include "service.h"
#include "supervisor.h"

#include <signal.h>
#include <string.h>

static int supervise(supervisor *self)
{
    static const char ready[] = "READY=1";
    static const char stopping[] = "STOPPING=1";
    self->orphan_signal = SIGTERM;
    bool asked = false;
    const char *told = NULL;
    for (supervisor_update(self); !supervisor_is_gone(self); supervisor_update(self)) {
        supervisor_reap_orphans(self);
        const char *state = self->leaving ? stopping : supervisor_has_started(self) ? ready : NULL;
        if (state != told)
            cli_notify(told = state);
        if ((self->failed || supervisor_is_idle(self)) && !self->leaving) {
            supervisor_dismiss(self, SIGTERM);
            continue;
        }
        supervisor_wait(self, PLAIT_FOREVER);
        bool from_terminal;
        for (int signal; (signal = cli_signals_next(self->signals, &from_terminal)) != 0;) {
            if (signal == SIGQUIT || (asked && signal == SIGINT))
                supervisor_stop(self);
            else
                supervisor_dismiss(self, SIGTERM);
            asked = true;
        }
    }
    return self->failed ? CLI_FAILED : CLI_OK;
}

static int run(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--health") == 0)
        return cli_health(argc - 1, argv + 1);
    supervisor workers;
    int status = supervisor_init(&workers, argc, argv, false);
    if (status == CLI_OK)
        status = supervise(&workers);
    supervisor_free(&workers);
    return status;
}

static const cli_command worker = {
    .name = "worker",
    .summary = "Run a program as workers of the remote backend",
    .help = "Usage: plait worker [-j N] [--start-timeout S] -- PROGRAM [ARGUMENT...]\n"
            "       plait worker [-j N] [--start-timeout S] --load LIBRARY\n"
            "       plait worker --health [PROGRAM]\n"
            "\n"
            "Starts PROGRAM as workers for the server that remote.url names, and replaces\n"
            "those that die. Its main must begin with\n"
            "\n"
            "    if (plait_is_worker()) return plait_serve();\n"
            "\n"
            "With --load, the workers serve the tasks of a shared library, for any program.\n"
            "\n"
            "SIGTERM or Ctrl-C lets the workers finish their chunks and leave. SIGQUIT or a\n"
            "second Ctrl-C hands the chunks back at once. The setting remote.drain_timeout\n"
            "bounds the wait, and with remote.idle the command ends when work does.\n"
            "\n" SUPERVISOR_OPTIONS
            "  --health              start nothing; exit with 0 if this host has a live worker\n",
    .run = run,
};
CLI_COMMAND(worker);
