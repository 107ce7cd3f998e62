/* plait status: what a backend's server knows, as tables, JSON or metrics. */
#include "metrics.h"

#include "common/futex.h"
#include "common/size.h"

#include <plait/plugin.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_COLUMNS = 16 };

typedef struct report {
    plait_report_fn *row;
    void *context;
    int code;
    size_t tables;
    pl_json json;
    const char *preamble; /* goes before the first table */
    /* For text: the current table's cells, escaped, each ended by a NUL; first the headings. */
    pl_buffer cells;
    size_t columns;
    size_t widths[MOST_COLUMNS];
    bool short_of_memory;
} report;

static bool is_unknown(const plait_field *field)
{
    return field->text != NULL && field->number == PLAIT_FIELD_DECIMAL &&
           !cli_is_decimal(field->text);
}

static void json_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    report *self = context;
    pl_json *json = &self->json;
    if (count == 0) {
        if (self->tables++ > 0)
            pl_json_close(json, ']');
        pl_json_open(json, table, '[');
        return;
    }
    pl_json_open(json, NULL, '{');
    for (size_t i = 0; i < count; i++) {
        if (is_unknown(&fields[i]))
            pl_json_string(json, fields[i].name, NULL);
        else if (fields[i].text != NULL && fields[i].number == PLAIT_FIELD_DECIMAL)
            pl_json_number(json, fields[i].name, "%s", fields[i].text);
        else if (fields[i].text != NULL)
            pl_json_string(json, fields[i].name, fields[i].text);
        else
            pl_json_number(json, fields[i].name, "%" PRId64, fields[i].number);
    }
    pl_json_close(json, '}');
}

/* Of UTF-8 text. */
static size_t characters_in(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void add_cell(report *self, size_t column, const plait_field *field)
{
    const size_t start = self->cells.size;
    if (field->text != NULL && (field->text[0] == '\0' || is_unknown(field)))
        pl_buffer_printf(&self->cells, "-");
    else if (field->text != NULL)
        pl_buffer_add_printable(&self->cells, field->text, strlen(field->text));
    else
        pl_buffer_printf(&self->cells, "%" PRId64, field->number);
    if (!self->cells.failed)
        self->widths[column] =
            pl_max(self->widths[column], characters_in(self->cells.data + start));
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
            printf("  %s%*s", text, (int)(self->widths[column] - characters_in(text)), "");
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
        printf("%s%c%s\n", self->tables++ == 0 ? self->preamble : "\n",
               toupper((unsigned char)table[0]), table + (table[0] != '\0'));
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
    else if (transport->report(self->row, self->context) != PLAIT_OK)
        self->code = cli_fail("%s", plait_last_error()->message);
}

static void ask(report *self, const char *backend, plait_report_fn *row, void *context)
{
    self->row = row;
    self->context = context;
    if (plait_plugins_list(backend, ask_plugin, self) != PLAIT_OK)
        self->code = cli_fail("%s", plait_last_error()->message);
}

static int show_metrics(const char *backend)
{
    report self = {.code = CLI_OK};
    cli_metrics metrics = {0};
    ask(&self, backend, cli_metrics_add, &metrics);
    const int status = self.code == CLI_OK ? cli_metrics_print(&metrics) : self.code;
    cli_metrics_free(&metrics);
    return status;
}

static int show_json(const char *backend, bool on_one_line)
{
    report self = {.code = CLI_OK, .json.lines = on_one_line ? 0 : 2};
    pl_json_open(&self.json, NULL, '{');
    ask(&self, backend, json_row, &self);
    if (self.code != CLI_OK) {
        pl_buffer_free(&self.json.text);
        return self.code;
    }
    if (self.tables > 0)
        pl_json_close(&self.json, ']');
    pl_json_close(&self.json, '}');
    return cli_print_document(&self.json);
}

static int show_text(const char *backend, const char *preamble)
{
    report self = {.code = CLI_OK, .preamble = preamble};
    ask(&self, backend, text_row, &self);
    end_table(&self);
    return self.short_of_memory ? cli_fail("out of memory") : self.code;
}

typedef struct request {
    const char *backend;
    bool json;
    bool metrics;
    bool watch;
    double interval;
} request;

static int show(const request *asked, bool first)
{
    static const char clear_screen[] = "\033[H\033[2J";
    if (asked->metrics)
        return show_metrics(asked->backend);
    if (asked->json)
        return show_json(asked->backend, asked->watch);
    const bool redraws = asked->watch && isatty(STDOUT_FILENO);
    return show_text(asked->backend, redraws ? clear_screen : first ? "" : "\n");
}

static int parse(request *asked, int argc, char **argv)
{
    const char *interval = NULL;
    const cli_option options[] = {{"json", .flag = &asked->json},
                                  {"metrics", .flag = &asked->metrics},
                                  {"watch", .flag = &asked->watch},
                                  {"interval", .value = &interval},
                                  {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, options, &words) != CLI_OK)
        return CLI_USAGE;
    if (words.count > 1)
        return cli_usage("unexpected argument \"%s\"; see `plait status --help`", words.at[1]);
    if (asked->metrics && (asked->json || asked->watch))
        return cli_usage("--metrics goes with neither --json nor --watch");
    if (interval != NULL && !asked->watch)
        return cli_usage("--interval needs --watch");
    char *end = NULL;
    asked->interval = interval != NULL ? strtod(interval, &end) : 1;
    if (interval != NULL &&
        (*end != '\0' || !(asked->interval >= 0.01 && asked->interval <= 86400)))
        return cli_usage("--interval takes seconds, from 0.01 to 86400, not \"%s\"", interval);
    asked->backend = words.count > 0 ? words.at[0] : "remote";
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    request asked = {0};
    if (parse(&asked, argc, argv) != CLI_OK)
        return CLI_USAGE;
    const int status = show(&asked, true);
    /* A server that has answered once is worth waiting for. */
    while (status == CLI_OK && asked.watch && fflush(stdout) == 0 && !ferror(stdout)) {
        pl_sleep(asked.interval);
        show(&asked, false);
    }
    return status;
}

static const cli_command status = {
    .name = "status",
    .summary = "Show the jobs, workers, tasks, queues and locks on a server",
    .help = "Usage: plait status [--json] [--watch [--interval SECONDS]] [BACKEND]\n"
            "       plait status --metrics [BACKEND]\n"
            "\n"
            "Shows the running jobs, the workers and what they run, their tasks, the queues\n"
            "and the held locks on the server that remote.url names. BACKEND, by default\n"
            "remote, may name another that can report on itself.\n"
            "\n"
            "  --json              print an object with the arrays jobs, workers, tasks,\n"
            "                      queues and locks\n"
            "  --watch             show it again and again; with --json, an object a line\n"
            "  --interval SECONDS  how often; by default, every second\n"
            "  --metrics           print gauges in Prometheus's text format\n",
    .run = run,
};
CLI_COMMAND(status);
