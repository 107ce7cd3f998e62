/* What the subcommands that list things share. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli.h"

#include <stdbool.h>

#define CLI_MOST_WORDS 2U

typedef struct cli_listing {
    bool json;
    const char *words[CLI_MOST_WORDS]; /* the arguments that are not options; NULL if absent */
    pl_json document;
} cli_listing;

/* Takes --json, and at most `most_words` other arguments. */
int cli_listing_parse(cli_listing *listing, int argc, char **argv, size_t most_words);

/* With --json, these begin an array of one element a line, and end and print it. */
void cli_listing_begin(cli_listing *listing);
int cli_listing_end(cli_listing *listing);

/* Prints "    label  text" on a line, unless `text` is NULL or empty. */
void cli_print_detail(const char *label, const char *text);

#endif
