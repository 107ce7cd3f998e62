/* plait journal: what a journal holds, as text or as JSON. */
#include "listing.h"

#include <inttypes.h>
#include <time.h>

typedef struct report {
    cli_listing listing;
    size_t jobs;
} report;

static void add_object(const plait_journal_job *job, void *context)
{
    pl_json *json = &((report *)context)->listing.document;
    char text[sizeof "18446744073709551615"];
    pl_json_open(json, NULL, '{');
    snprintf(text, sizeof text, "%016" PRIx64, job->id);
    pl_json_string(json, "id", text);
    pl_json_string(json, "kind", job->kind);
    pl_json_string(json, "task", job->task);
    pl_json_string(json, "file", job->file);
    pl_json_string(json, "build", job->build);
    pl_json_string(json, "label", job->label);
    /* Many readers of JSON would round a number of 64 bits. */
    snprintf(text, sizeof text, "%" PRIu64, job->seed);
    pl_json_string(json, "seed", text);
    if (job->count == UINT64_MAX)
        pl_json_string(json, "count", NULL);
    else
        pl_json_number(json, "count", "%" PRIu64, job->count);
    pl_json_number(json, "recorded", "%" PRIu64, job->recorded);
    pl_json_number(json, "delivered", "%" PRIu64, job->delivered);
    pl_json_number(json, "runs", "%" PRIu64, job->runs);
    pl_json_number(json, "bytes", "%" PRIu64, job->bytes);
    pl_json_number(json, "time", "%" PRId64, job->time);
    pl_json_close(json, '}');
}

static void print_job(const plait_journal_job *job, void *context)
{
    ((report *)context)->jobs++;
    cli_print_text(stdout, job->task);
    fputs(" (", stdout);
    cli_print_text(stdout, job->kind);
    printf("): %" PRIu64 " item%s recorded", job->recorded, job->recorded == 1 ? "" : "s");
    if (job->count == UINT64_MAX)
        printf(", %" PRIu64 " delivered\n", job->delivered);
    else
        printf(" of %" PRIu64 "\n", job->count);
    cli_print_detail("label", job->label);
    cli_print_detail("file", job->file);
    cli_print_detail("build", job->build);

    char text[128];
    snprintf(text, sizeof text, "%016" PRIx64 ", with seed %" PRIu64, job->id, job->seed);
    cli_print_detail("id", text);
    const time_t began = (time_t)job->time;
    struct tm local = {0};
    localtime_r(&began, &local);
    const int length = snprintf(text, sizeof text, "%" PRIu64 ", the latest at ", job->runs);
    strftime(text + length, sizeof text - (size_t)length, "%F %T %z", &local);
    cli_print_detail("runs", text);
    snprintf(text, sizeof text, "%" PRIu64, job->bytes);
    cli_print_detail("bytes", text);
}

static int show(report *self, const char *directory)
{
    pl_json *json = &self->listing.document;
    json->lines = 2;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "directory", directory);
    pl_json_open(json, "jobs", '[');
    uint64_t damaged = 0;
    const int code =
        plait_journal_list(directory, self->listing.json ? add_object : print_job, self, &damaged);
    pl_json_close(json, ']');
    pl_json_number(json, "damaged_bytes", "%" PRIu64, damaged);
    pl_json_close(json, '}');
    if (code == PLAIT_OK && self->listing.json)
        return cli_print_document(json);
    pl_buffer_free(&json->text);
    if (code != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    if (self->jobs == 0)
        puts("No job is recorded.");
    if (damaged > 0)
        printf("%" PRIu64 " bytes are torn or damaged; the items in them will run again.\n",
               damaged);
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    report self = {0};
    if (cli_listing_parse(&self.listing, argc, argv, 1) != CLI_OK)
        return CLI_USAGE;
    plait_value setting = {.text = self.listing.words[0]};
    if (setting.text == NULL && plait_setting_get("journal", &setting) != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    if (setting.text[0] == '\0')
        return cli_usage("name a directory, or set `journal`; see `plait journal --help`");
    return show(&self, setting.text);
}

static const cli_command journal = {
    .name = "journal",
    .summary = "Show the jobs that a journal holds",
    .help = "Usage: plait journal [--json] [DIRECTORY]\n"
            "\n"
            "Shows the jobs in a journal, and how many of their items are recorded. It\n"
            "changes nothing. DIRECTORY is by default that of the setting `journal`.\n"
            "To clear a journal, remove its directory.\n"
            "\n"
            "  --json   print an object with the array jobs, and damaged_bytes\n",
    .run = run,
};
CLI_COMMAND(journal);
