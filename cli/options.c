/* The one option loop of every subcommand. */
#include "cli.h"

#include <getopt.h>
#include <string.h>

/* getopt_long gives FIRST_LONG + i for the long form of options[i]. */
enum { MOST_OPTIONS = 16, WORD = 1, FIRST_LONG = 256 };

int cli_parse(int argc, char **argv, const cli_option *options, cli_words *words)
{
    struct option names[MOST_OPTIONS + 1] = {0};
    char letters[2 * MOST_OPTIONS + sizeof "-:"] = "-:";
    for (int i = 0; i < MOST_OPTIONS && options[i].name != NULL; i++) {
        const bool valued = options[i].value != NULL;
        names[i] = (struct option){options[i].name, valued, NULL, FIRST_LONG + i};
        if (options[i].letter != '\0')
            sprintf(letters + strlen(letters), "%c%s", options[i].letter, valued ? ":" : "");
    }
    words->at = argv + 1;
    words->count = 0;
    optind = 0;
    for (int at = 1, found; (found = getopt_long(argc, argv, letters, names, NULL)) != -1;
         at = optind) {
        if (found == ':')
            return cli_usage("%s needs a value", argv[at]);
        if (found == '?')
            return cli_usage("unknown option \"%s\"; see `plait %s --help`", argv[at], argv[0]);
        if (found == WORD)
            words->at[words->count++] = argv[at];
        if (found == WORD && words->are_command)
            break;
        for (int i = 0; names[i].name != NULL; i++) {
            if (found != FIRST_LONG + i && found != options[i].letter)
                continue;
            if (options[i].value != NULL)
                options[i].value[options[i].count != NULL ? (*options[i].count)++ : 0] = optarg;
            else
                *options[i].flag = true;
        }
    }
    words->before_dashes = words->count;
    while (optind < argc)
        words->at[words->count++] = argv[optind++];
    words->at[words->count] = NULL;
    return CLI_OK;
}
