/* What the subcommands of `plait` share. */
#ifndef CLI_H
#define CLI_H

#include "common/json.h"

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

/* An option sets either `value`, to the last one given, or `flag`. With `count`, `value` is an
 * array with room for every argument, and gets each one given. */
typedef struct cli_option {
    const char *name;
    const char **value;
    size_t *count;
    bool *flag;
    char letter; /* of its short form, if it has one */
} cli_option;

/* The arguments that are not options. */
typedef struct cli_words {
    bool are_command; /* set by the caller: the first word ends the options, as "--" does */
    char **at;        /* ends with NULL */
    size_t count;
    size_t before_dashes; /* how many came before a "--" */
} cli_words;

/* Takes up to 16 options, which end with a NULL name, and moves the words to the front of argv.
 * Returns CLI_OK, or CLI_USAGE once it has said why. */
int cli_parse(int argc, char **argv, const cli_option *options, cli_words *words);

/* Print "plait: ..." to standard error, escaped, and return CLI_FAILED or CLI_USAGE. */
int cli_fail(const char *format, ...) PLAIT_PRINTF(1, 2);
int cli_usage(const char *format, ...) PLAIT_PRINTF(1, 2);

/* Writes text that is safe on a terminal. */
void cli_print_text(FILE *out, const char *text);
/* Prints the document, if one was begun, and frees it. Returns CLI_OK or CLI_FAILED. */
int cli_print_document(pl_json *json);

#endif
