/* plait status: what a backend's server knows, as tables or as JSON. */
#include "listing.h"

#include "common/size.h"

#include <plait/plugin.h>

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_COLUMNS = 16 };

typedef struct report {
    cli_listing listing;
    int code;
    size_t tables;
    /* For text: the current table's cells, escaped, each ended by a NUL; first the headings. */
    pl_buffer cells;
    size_t columns;
    size_t widths[MOST_COLUMNS];
    bool short_of_memory;
} report;

static void json_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    report *self = context;
    pl_json *json = &self->listing.document;
    if (count == 0) {
        if (self->tables++ > 0)
            pl_json_close(json, ']');
        pl_json_open(json, table, '[');
        return;
    }
    pl_json_open(json, NULL, '{');
    for (size_t i = 0; i < count; i++) {
        if (fields[i].text != NULL)
            pl_json_string(json, fields[i].name, fields[i].text);
        else
            pl_json_number(json, fields[i].name, "%" PRId64, fields[i].number);
    }
    pl_json_close(json, '}');
}

static void add_cell(report *self, size_t column, const plait_field *field)
{
    const size_t start = self->cells.size;
    if (field->text != NULL)
        pl_buffer_add_printable(&self->cells, field->text, strlen(field->text));
    else
        pl_buffer_printf(&self->cells, "%" PRId64, field->number);
    self->widths[column] = pl_max(self->widths[column], self->cells.size - start);
    pl_buffer_add(&self->cells, "", 1);
}

static void end_table(report *self)
{
    self->short_of_memory |= self->cells.failed;
    if (self->tables > 0 && self->columns == 0)
        puts("  none");
    for (size_t at = 0, cell = 0;
         self->columns > 0 && !self->short_of_memory && at < self->cells.size;) {
        const char *text = self->cells.data + at;
        const size_t column = cell++ % self->columns;
        if (column + 1 < self->columns)
            printf("  %-*s", (int)self->widths[column], text);
        else
            printf("  %s\n", text);
        at += strlen(text) + 1;
    }
    pl_buffer_free(&self->cells);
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
    }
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
    pl_json *json = &self.listing.document;
    json->lines = 2;
    pl_json_open(json, NULL, '{');
    if (plait_plugins_list(backend, ask_plugin, &self) != PLAIT_OK)
        self.code = cli_fail("%s", plait_last_error()->message);
    if (!self.listing.json) {
        end_table(&self);
    } else if (self.code == CLI_OK) {
        if (self.tables > 0)
            pl_json_close(json, ']');
        pl_json_close(json, '}');
        return cli_print_document(json);
    }
    pl_buffer_free(&json->text);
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
