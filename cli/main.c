/* The `plait` command: finds the subcommand, and answers --help and --version. */
#include "cli.h"
#include "map.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MOST_COMMANDS 32U

/* In order of name. */
static const cli_command *commands[MOST_COMMANDS];
static size_t command_count;

void cli_add(const cli_command *command)
{
    if (command_count == MOST_COMMANDS)
        abort();
    size_t at = command_count++;
    for (; at > 0 && strcmp(commands[at - 1]->name, command->name) > 0; at--)
        commands[at] = commands[at - 1];
    commands[at] = command;
}

static const cli_command *find(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static void print_overview(FILE *out)
{
    fputs("Usage: plait COMMAND [ARGUMENT...]\n"
          "       plait --help | --version\n"
          "\n"
          "Shows and uses Plait's backends, settings and locks.\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < command_count; i++)
        fprintf(out, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`plait COMMAND --help` tells more.\n", out);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        /* A backend under `plait check` or `plait map` may start this program, with no arguments.
         */
        map_task_admit();
        if (plait_is_worker())
            return plait_serve();
        print_overview(stderr);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        printf("plait %s\n", plait_version());
        return CLI_OK;
    }
    const bool help_first = is_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help_first && argc == 2) {
        print_overview(stdout);
        return CLI_OK;
    }
    const char *name = argv[help_first ? 2 : 1];
    const cli_command *command = find(name);
    if (command == NULL)
        return cli_usage("unknown %s \"%s\"; `plait --help` lists them",
                         name[0] == '-' ? "option" : "command", name);
    /* Only straight after the name, since later arguments may be another program's. */
    if (help_first || (argc > 2 && is_help(argv[2]))) {
        fputs(command->help, stdout);
        return CLI_OK;
    }
    return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    /* One write a line, since the programs that we start write there too. */
    static char line[1 << 16];
    setvbuf(stderr, line, _IOLBF, sizeof line);
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_fail("cannot write to standard output: %s", strerror(errno));
        return status != CLI_OK ? status : CLI_FAILED;
    }
    return status;
}
