#include "listing.h"

#include <string.h>

int cli_listing_parse(cli_listing *listing, int argc, char **argv, size_t most_words)
{
    size_t words = 0;
    *listing = (cli_listing){0};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0)
            listing->json = true;
        else if (argv[i][0] != '-' && words < most_words)
            listing->words[words++] = argv[i];
        else
            return cli_usage("unexpected argument \"%s\"; see `plait %s --help`", argv[i], argv[0]);
    }
    return CLI_OK;
}

void cli_json_object(const char *const *members)
{
    for (const char *joint = "{"; members[0] != NULL; members += 2, joint = ", ") {
        printf("%s\"%s\": ", joint, members[0]);
        cli_print_json(stdout, members[1]);
    }
}

void cli_json_row(cli_listing *listing, const char *const *members)
{
    fputs(listing->rows++ == 0 ? "[\n  " : ",\n  ", stdout);
    cli_json_object(members);
}

void cli_json_end_rows(const cli_listing *listing)
{
    puts(listing->rows == 0 ? "[]" : "\n]");
}

void cli_print_detail(const char *label, const char *text)
{
    if (text == NULL || *text == '\0')
        return;
    printf("    %-14s", label);
    cli_print_text(stdout, text);
    putchar('\n');
}
