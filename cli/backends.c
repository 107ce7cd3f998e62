/* plait backends: the plugins in reach, and what each can do or why it cannot load. */
#include "listing.h"

#include <plait/plugin.h>

static const char *kind_of(const plait_plugin *plugin)
{
    if (plugin->team != NULL)
        return "team";
    if (plugin->transport != NULL)
        return "transport";
    return plugin->lock != NULL ? "lock" : "observer";
}

static const char *locks_of(const plait_plugin *plugin)
{
    static const char *const extents[] = {[PLAIT_LOCK_THREADS] = "threads",
                                          [PLAIT_LOCK_FORKS] = "forks",
                                          [PLAIT_LOCK_HOST] = "host",
                                          [PLAIT_LOCK_CLUSTER] = "cluster"};
    return plugin->lock != NULL ? extents[plugin->lock->extent] : NULL;
}

enum { MOST_CAPABILITIES = 8 };

static size_t capabilities_of(const plait_plugin *plugin, const char *names[MOST_CAPABILITIES])
{
    const unsigned has = plugin->capabilities;
    const struct {
        bool present;
        const char *name;
    } all[MOST_CAPABILITIES] = {{has & PLAIT_CAP_SHARED_MEMORY, "shared-memory"},
                                {has & PLAIT_CAP_CALLER_ONLY, "caller-only"},
                                {has & PLAIT_CAP_ISOLATION, "isolation"},
                                {has & PLAIT_CAP_INHERIT, "inherit"},
                                {has & PLAIT_CAP_REMOTE, "remote"},
                                {has & PLAIT_CAP_OUTPUT, "output"},
                                {plugin->lock != NULL, "locks"},
                                {plugin->observe != NULL, "events"}};
    size_t count = 0;
    for (size_t i = 0; i < MOST_CAPABILITIES; i++)
        if (all[i].present)
            names[count++] = all[i].name;
    return count;
}

static void add_json(const plait_plugin_info *info, pl_json *json)
{
    const plait_plugin *plugin = info->plugin;
    const bool loaded = plugin != NULL;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", info->name);
    pl_json_string(json, "path", info->path);
    pl_json_string(json, "error", info->problem);
    pl_json_string(json, "summary", loaded ? plugin->summary : NULL);
    pl_json_string(json, "kind", loaded ? kind_of(plugin) : NULL);
    pl_json_string(json, "locks", loaded ? locks_of(plugin) : NULL);
    pl_json_open(json, "capabilities", '[');
    const char *names[MOST_CAPABILITIES];
    for (size_t i = 0, count = loaded ? capabilities_of(plugin, names) : 0; i < count; i++)
        pl_json_string(json, NULL, names[i]);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

static void print_text(const plait_plugin_info *info)
{
    const plait_plugin *plugin = info->plugin;
    if (plugin == NULL) {
        puts(info->name);
        cli_print_detail("cannot load", info->problem);
    } else {
        printf("%s (%s)%s", info->name, kind_of(plugin), *plugin->summary != '\0' ? ": " : "");
        cli_print_text(stdout, plugin->summary);
        putchar('\n');
        const char *names[MOST_CAPABILITIES];
        for (size_t i = 0, count = capabilities_of(plugin, names); i < count; i++)
            printf("%s%s%s", i == 0 ? "    capabilities  " : ", ", names[i],
                   i + 1 == count ? "\n" : "");
        cli_print_detail("locks exclude", locks_of(plugin));
    }
    cli_print_detail("path", info->path);
}

typedef struct report {
    cli_listing listing;
    bool any;
} report;

static void show(const plait_plugin_info *info, void *context)
{
    report *self = context;
    self->any = true;
    if (self->listing.json)
        add_json(info, &self->listing.document);
    else
        print_text(info);
}

static int run(int argc, char **argv)
{
    report self = {0};
    if (cli_listing_parse(&self.listing, argc, argv, 1) != CLI_OK)
        return CLI_USAGE;
    cli_listing_begin(&self.listing);
    const int code = plait_plugins_list(self.listing.words[0], show, &self);
    const int status = cli_listing_end(&self.listing);
    if (code != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    if (!self.any)
        return cli_fail("no plugin is installed beside the library or in plugin_path");
    return status;
}

static const cli_command backends = {
    .name = "backends",
    .summary = "List the backends and what each can do",
    .help = "Usage: plait backends [--json] [NAME]\n"
            "\n"
            "Loads every plugin in plugin_path and beside the library, and shows its kind,\n"
            "capabilities and path, or why it cannot load. With a NAME it shows only that\n"
            "one, and fails if it cannot be used.\n"
            "\n"
            "  --json   print an array of objects with name, path, error, summary, kind,\n"
            "           locks and capabilities\n",
    .run = run,
};
CLI_COMMAND(backends);
