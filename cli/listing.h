/* What the subcommands that list things share. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli.h"

#include <stdbool.h>

#define CLI_MOST_WORDS 2U

typedef struct cli_listing {
    bool json;
    const char *words[CLI_MOST_WORDS]; /* the arguments that are not options; NULL if absent */
    size_t rows;                       /* how many were printed */
} cli_listing;

/* Takes --json, and at most `most_words` other arguments. */
int cli_listing_parse(cli_listing *listing, int argc, char **argv, size_t most_words);

/* Prints an object of one line, up to but without its closing brace, as an array's next element.
 * `members` holds names and values in turn, and ends with a NULL name. */
void cli_json_row(cli_listing *listing, const char *const *members);
void cli_json_object(const char *const *members);
void cli_json_end_rows(const cli_listing *listing);

/* Prints "    label  text" on a line, unless `text` is NULL or empty. */
void cli_print_detail(const char *label, const char *text);

#endif
