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

/* Prints them between `quote`s, and the first after `first`. False if there are none. */
static bool print_capabilities(const plait_plugin *plugin, const char *first, const char *quote)
{
    const unsigned has = plugin->capabilities;
    const struct {
        bool present;
        const char *name;
    } all[] = {{has & PLAIT_CAP_SHARED_MEMORY, "shared-memory"},
               {has & PLAIT_CAP_CALLER_ONLY, "caller-only"},
               {has & PLAIT_CAP_ISOLATION, "isolation"},
               {has & PLAIT_CAP_INHERIT, "inherit"},
               {has & PLAIT_CAP_REMOTE, "remote"},
               {plugin->lock != NULL, "locks"},
               {plugin->observe != NULL, "events"}};
    bool any = false;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        if (all[i].present)
            printf("%s%s%s%s", any ? ", " : first, quote, all[i].name, quote);
        any = any || all[i].present;
    }
    return any;
}

static void print_json(const plait_plugin_info *info, void *context)
{
    const plait_plugin *plugin = info->plugin;
    const bool loaded = plugin != NULL;
    const char *summary = loaded ? plugin->summary : NULL;
    const char *kind = loaded ? kind_of(plugin) : NULL;
    const char *locks = loaded ? locks_of(plugin) : NULL;
    const char *const members[] = {"name",        info->name, "path",  info->path, "error",
                                   info->problem, "summary",  summary, "kind",     kind,
                                   "locks",       locks,      NULL};
    cli_json_row(context, members);
    fputs(", \"capabilities\": [", stdout);
    if (loaded)
        print_capabilities(plugin, "", "\"");
    fputs("]}", stdout);
}

static void print_text(const plait_plugin_info *info, void *context)
{
    cli_listing *listing = context;
    const plait_plugin *plugin = info->plugin;
    listing->rows++;
    if (plugin == NULL) {
        puts(info->name);
        cli_print_detail("cannot load", info->problem);
    } else {
        printf("%s (%s)%s", info->name, kind_of(plugin), *plugin->summary != '\0' ? ": " : "");
        cli_print_text(stdout, plugin->summary);
        putchar('\n');
        if (print_capabilities(plugin, "    capabilities  ", ""))
            putchar('\n');
        cli_print_detail("locks exclude", locks_of(plugin));
    }
    cli_print_detail("path", info->path);
}

static int run(int argc, char **argv)
{
    cli_listing listing;
    if (cli_listing_parse(&listing, argc, argv, 1) != CLI_OK)
        return CLI_USAGE;
    const int code =
        plait_plugins_list(listing.words[0], listing.json ? print_json : print_text, &listing);
    if (listing.json)
        cli_json_end_rows(&listing);
    if (code != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    if (listing.rows == 0)
        return cli_fail("no plugin is installed beside the library or in plugin_path");
    return CLI_OK;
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
