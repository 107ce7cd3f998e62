/* plait worker: keeps workers of a program running on this machine. */
#include "cli.h"
#include "crew.h"

#include <signal.h>

static int supervise(cli_crew *crew)
{
    crew->orphan_signal = SIGTERM;
    bool asked = false;
    for (cli_crew_tend(crew); !cli_crew_is_gone(crew); cli_crew_tend(crew)) {
        if (crew->failed && !crew->leaving) {
            cli_crew_dismiss(crew, SIGTERM);
            continue;
        }
        cli_crew_wait(crew, PLAIT_FOREVER);
        bool from_terminal;
        for (int signal; (signal = cli_signals_next(crew->signals, &from_terminal)) != 0;) {
            if (signal == SIGQUIT || (asked && signal == SIGINT))
                cli_crew_stop(crew);
            else
                cli_crew_dismiss(crew, SIGTERM);
            asked = true;
        }
    }
    return crew->failed ? CLI_FAILED : CLI_OK;
}

static int run(int argc, char **argv)
{
    cli_crew crew;
    int status = cli_crew_init(&crew, argc, argv);
    if (status == CLI_OK)
        status = supervise(&crew);
    cli_crew_free(&crew);
    return status;
}

static const cli_command worker = {
    .name = "worker",
    .summary = "Run a program as workers of the remote backend",
    .help = "Usage: plait worker [-j N] [--start-timeout S] -- PROGRAM [ARGUMENT...]\n"
            "\n"
            "Starts PROGRAM as workers for the server that remote.url names, and replaces\n"
            "those that die. Its main must begin with\n"
            "\n"
            "    if (plait_is_worker()) return plait_serve();\n"
            "\n"
            "SIGTERM or Ctrl-C lets the workers finish their chunks and leave. SIGQUIT or a\n"
            "second Ctrl-C hands the chunks back at once.\n"
            "\n" CLI_CREW_OPTIONS,
    .run = run,
};
CLI_COMMAND(worker);
