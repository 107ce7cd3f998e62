#include "listing.h"

#include <string.h>

int cli_listing_parse(cli_listing *listing, int argc, char **argv, size_t most_words)
{
    *listing = (cli_listing){0};
    const cli_option options[] = {{"json", .flag = &listing->json}, {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, options, &words) != CLI_OK)
        return CLI_USAGE;
    if (words.count > most_words)
        return cli_usage("unexpected argument \"%s\"; see `plait %s --help`", words.at[most_words],
                         argv[0]);
    memcpy(listing->words, words.at, words.count * sizeof *words.at);
    return CLI_OK;
}

void cli_listing_begin(cli_listing *listing)
{
    listing->document.lines = 1;
    if (listing->json)
        pl_json_open(&listing->document, NULL, '[');
}

int cli_listing_end(cli_listing *listing)
{
    if (listing->document.depth > 0)
        pl_json_close(&listing->document, ']');
    return cli_print_document(&listing->document);
}

void cli_print_detail(const char *label, const char *text)
{
    if (text == NULL || *text == '\0')
        return;
    printf("    %-14s", label);
    cli_print_text(stdout, text);
    putchar('\n');
}
