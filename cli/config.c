/* plait config: each setting's value, where it came from, and what it is for. */
#include "listing.h"

#include <plait/plugin.h>

#include <string.h>

typedef struct report {
    cli_listing listing;
    const plait_error *known; /* the failure of the settings as a whole, which `run` prints */
    bool failed;
} report;

static void add_json(const plait_setting_info *info, pl_json *json)
{
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", info->name);
    pl_json_string(json, "value", info->text);
    pl_json_string(json, "origin", info->origin);
    pl_json_string(json, "error", info->problem);
    pl_json_string(json, "variable", info->variable);
    pl_json_string(json, "default", info->fallback);
    pl_json_string(json, "accepts", info->accepts);
    pl_json_string(json, "help", info->help);
    pl_json_close(json, '}');
}

static void note_problem(report *self, const plait_setting_info *info)
{
    if (info->problem == NULL)
        return;
    self->failed = true;
    if (self->known == NULL || strcmp(info->problem, self->known->message) != 0)
        cli_fail("%s", info->problem);
}

static void ignore_plugin(const plait_plugin_info *info, void *context)
{
    (void)info;
    (void)context;
}

static bool names_plugins(const char *key)
{
    static const char *const keys[] = {"backend",    "observers", "lock.workers",
                                       "lock.local", "lock.host", "lock.cluster"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* Only a warning: a program may bring its own plugins. */
static void warn_of_missing_plugins(const plait_setting_info *info)
{
    static const char separators[] = ", \t";
    if (!names_plugins(info->name) || strcmp(info->text, info->fallback) == 0)
        return;
    for (const char *at = info->text; *(at += strspn(at, separators)) != '\0';) {
        char name[256];
        const size_t size = strcspn(at, separators);
        snprintf(name, sizeof name, "%.*s", (int)size, at);
        if (plait_plugins_list(name, ignore_plugin, NULL) != PLAIT_OK)
            cli_fail("warning: %s (from %s): %s", info->name, info->origin,
                     plait_last_error()->message);
        at += size;
    }
}

static void print_row(const plait_setting_info *info, void *context)
{
    report *self = context;
    if (info->help == NULL) {
        /* Only a warning: it may be for a plugin that other programs have. */
        cli_fail("warning: %s", info->problem);
        return;
    }
    if (self->listing.json) {
        add_json(info, &self->listing.document);
    } else {
        printf("%s = ", info->name);
        cli_print_text(stdout, *info->text != '\0' ? info->text : "\"\"");
        fputs("  (", stdout);
        cli_print_text(stdout, info->origin);
        fputs(")\n    ", stdout);
        cli_print_text(stdout, info->help);
        putchar('\n');
    }
    note_problem(self, info);
    if (self->known == NULL)
        warn_of_missing_plugins(info);
}

static void print_one(const plait_setting_info *info, void *context)
{
    report *self = context;
    note_problem(self, info);
    if (self->failed || self->known != NULL)
        return;
    if (self->listing.json) {
        add_json(info, &self->listing.document);
    } else {
        cli_print_text(stdout, info->text);
        putchar('\n');
    }
}

static int run(int argc, char **argv)
{
    report self = {0};
    const char *label = NULL;
    const cli_option options[] = {
        {"json", .flag = &self.listing.json}, {"job", .value = &label}, {0}};
    cli_words words = {0};
    if (cli_parse(argc, argv, options, &words) != CLI_OK)
        return CLI_USAGE;
    if (words.count > 2)
        return cli_usage("unexpected argument \"%s\"; see `plait config --help`", words.at[2]);
    const char *key = words.count == 2 ? words.at[1] : NULL;
    if (words.count > 0 && (strcmp(words.at[0], "get") != 0 || key == NULL))
        return cli_usage("expected `plait config` or `plait config get KEY`");

    if (plait_push_job(label) != PLAIT_OK)
        self.known = plait_error_keep(plait_last_error());
    if (key == NULL)
        cli_listing_begin(&self.listing);
    const int code = plait_settings_list(key, key != NULL ? print_one : print_row, &self);
    plait_pop();
    plait_error_free(self.known);
    const int status = cli_listing_end(&self.listing);
    if (code != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    return self.failed ? CLI_FAILED : status;
}

static const cli_command config = {
    .name = "config",
    .summary = "Show the settings and where each came from",
    .help = "Usage: plait config [--job LABEL] [--json]\n"
            "       plait config get KEY [--job LABEL] [--json]\n"
            "\n"
            "Shows the value, origin and purpose of each setting, or the bare value of one.\n"
            "Secrets and passwords appear as ***. It warns of unknown keys and of backends\n"
            "that cannot be loaded, and fails on a bad value. See plait.conf(5).\n"
            "\n"
            "  --job LABEL  show what a job with this label gets from [job \"GLOB\"] sections\n"
            "  --json       print objects with name, value, origin, error, variable,\n"
            "               default, accepts and help\n",
    .run = run,
};
CLI_COMMAND(config);
