/* plait worker: keeps workers of a program running on this machine. */
#include "cli.h"
#include "supervisor.h"

#include <signal.h>

static int supervise(supervisor *self)
{
    self->orphan_signal = SIGTERM;
    bool asked = false;
    for (supervisor_update(self); !supervisor_is_gone(self); supervisor_update(self)) {
        if (self->failed && !self->leaving) {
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
            "\n"
            "Starts PROGRAM as workers for the server that remote.url names, and replaces\n"
            "those that die. Its main must begin with\n"
            "\n"
            "    if (plait_is_worker()) return plait_serve();\n"
            "\n"
            "With --load, the workers serve the tasks of a shared library, for any program.\n"
            "\n"
            "SIGTERM or Ctrl-C lets the workers finish their chunks and leave. SIGQUIT or a\n"
            "second Ctrl-C hands the chunks back at once.\n"
            "\n" SUPERVISOR_OPTIONS,
    .run = run,
};
CLI_COMMAND(worker);
