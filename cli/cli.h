/* What the subcommands of `plait` share. */
#ifndef CLI_H
#define CLI_H

#include <plait.h>

#include <stdio.h>

enum { CLI_OK = 0, CLI_FAILED = 1, CLI_USAGE = 2 };

typedef struct cli_command {
    const char *name;
    const char *summary; /* one line, for `plait --help` */
    const char *help;    /* whole, for `plait NAME --help`, which main answers */
    /* argv[0] is the subcommand. Returns the exit status. */
    int (*run)(int argc, char **argv);
} cli_command;

/* At file scope: adds a subcommand, so that the build decides which ones there are. */
#define CLI_COMMAND(command)                                                                       \
    __attribute__((constructor)) static void add_##command(void)                                   \
    {                                                                                              \
        cli_add(&(command));                                                                       \
    }                                                                                              \
    struct cli_command

void cli_add(const cli_command *command);

/* Print "plait: ..." to standard error, escaped, and return CLI_FAILED or CLI_USAGE. */
int cli_fail(const char *format, ...) PLAIT_PRINTF(1, 2);
int cli_usage(const char *format, ...) PLAIT_PRINTF(1, 2);

/* Writes text that is safe on a terminal; writes a JSON string with its quotes, or null. */
void cli_print_text(FILE *out, const char *text);
void cli_print_json(FILE *out, const char *text);

#endif
