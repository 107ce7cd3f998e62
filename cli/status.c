/* plait status: what a backend's server knows, as tables or as JSON. */
#include "listing.h"

#include <plait/plugin.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 16 };

typedef struct report {
    cli_listing listing;
    int code;
    size_t tables;
    /* For text: the current table's cells, escaped, each ended by a NUL; first the headings. */
    FILE *cells;
    char *text;
    size_t size;
    size_t columns;
    size_t widths[MOST_COLUMNS];
    bool short_of_memory;
} report;

static void json_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    report *self = context;
    if (count == 0) {
        fputs(self->tables++ == 0 ? "{\n  " : "],\n  ", stdout);
        cli_print_json(stdout, table);
        fputs(": [", stdout);
        self->listing.rows = 0;
        return;
    }
    fputs(self->listing.rows++ == 0 ? "\n    {" : ",\n    {", stdout);
    for (size_t i = 0; i < count; i++) {
        fputs(i == 0 ? "" : ", ", stdout);
        cli_print_json(stdout, fields[i].name);
        fputs(": ", stdout);
        if (fields[i].text != NULL)
            cli_print_json(stdout, fields[i].text);
        else
            printf("%" PRId64, fields[i].number);
    }
    putchar('}');
}

static void add_cell(report *self, size_t column, const plait_field *field)
{
    const long start = ftell(self->cells);
    if (field->text != NULL)
        cli_print_text(self->cells, field->text);
    else
        fprintf(self->cells, "%" PRId64, field->number);
    const long width = ftell(self->cells) - start;
    if (width > (long)self->widths[column])
        self->widths[column] = (size_t)width;
    fputc('\0', self->cells);
}

static void end_table(report *self)
{
    if (self->cells == NULL)
        return;
    const bool whole = !ferror(self->cells);
    self->short_of_memory |= fclose(self->cells) != 0 || !whole;
    self->cells = NULL;
    if (self->columns == 0)
        puts("  none");
    for (size_t at = 0, cell = 0; self->columns > 0 && !self->short_of_memory && at < self->size;) {
        const size_t column = cell++ % self->columns;
        if (column + 1 < self->columns)
            printf("  %-*s", (int)self->widths[column], self->text + at);
        else
            printf("  %s\n", self->text + at);
        at += strlen(self->text + at) + 1;
    }
    free(self->text);
    self->text = NULL;
}

static void text_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    report *self = context;
    if (count == 0) {
        end_table(self);
        printf("%s%c%s\n", self->tables++ == 0 ? "" : "\n", toupper((unsigned char)table[0]),
               table + (table[0] != '\0'));
        self->columns = 0;
        memset(self->widths, 0, sizeof self->widths);
        self->cells = open_memstream(&self->text, &self->size);
        self->short_of_memory |= self->cells == NULL;
    }
    if (self->cells == NULL)
        return;
    if (self->columns == 0)
        for (; self->columns < count && self->columns < MOST_COLUMNS; self->columns++)
            add_cell(self, self->columns, &(plait_field){.text = fields[self->columns].name});
    for (size_t i = 0; i < self->columns && i < count; i++)
        add_cell(self, i, &fields[i]);
}

static void ask_plugin(const plait_plugin_info *info, void *context)
{
    report *self = context;
    const plait_transport *transport = info->plugin != NULL ? info->plugin->transport : NULL;
    if (transport == NULL || transport->report == NULL)
        self->code = cli_fail("backend \"%s\" has no status to show", info->name);
    else if (transport->report(self->listing.json ? json_row : text_row, self) != PLAIT_OK)
        self->code = cli_fail("%s", plait_last_error()->message);
}

static int run(int argc, char **argv)
{
    report self = {.code = CLI_OK};
    if (cli_listing_parse(&self.listing, argc, argv, 1) != CLI_OK)
        return CLI_USAGE;
    const char *backend = self.listing.words[0] != NULL ? self.listing.words[0] : "remote";
    if (plait_plugins_list(backend, ask_plugin, &self) != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    end_table(&self);
    if (self.listing.json && self.code == CLI_OK)
        puts(self.tables == 0 ? "{}" : "]\n}");
    return self.short_of_memory ? cli_fail("out of memory") : self.code;
}

static const cli_command status = {
    .name = "status",
    .summary = "Show the workers, tasks, queues and locks on a server",
    .help = "Usage: plait status [--json] [BACKEND]\n"
            "\n"
            "Shows the workers, their tasks, the queues and the held locks on the server\n"
            "that remote.url names. BACKEND, by default remote, may name another that\n"
            "can report on itself.\n"
            "\n"
            "  --json   print an object with the arrays workers, tasks, queues and locks\n",
    .run = run,
};
CLI_COMMAND(status);
