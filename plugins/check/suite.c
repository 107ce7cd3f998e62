/* The list of checks, and how one starts. */
#include "check.h"

#include "common/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

check_subject check_the;

static void load(void)
{
    check_load();
    REQUIRE(strchr(check_the.plugin->summary, '\n') == NULL, "its `summary` is not one line");
}

static const check loading[] = {{"plugin/load", 0, load, "it loads, and its struct is sound"}, {0}};

static const check *const groups[] = {
    loading,         check_maps,    check_workers,      check_errors,
    check_streams,   check_reduces, check_callers,      check_cancels,
    check_isolation, check_lives,   check_surroundings, check_descendants,
    check_leaks,     check_manners, check_contract,     check_launchers,
    check_locks,     check_holders, check_sharing,      check_observers};

const check *check_at(size_t position)
{
    for (size_t g = 0; g < CHECK_COUNT(groups); g++)
        for (const check *each = groups[g]; each->name != NULL; each++)
            if (position-- == 0)
                return each;
    return NULL;
}

bool check_has(unsigned traits)
{
    return (check_the.traits & traits) == traits;
}

plait_reach check_reach(void)
{
    if (check_has(CHECK_LOCKS_CLUSTER))
        return PLAIT_REACH_CLUSTER;
    return check_has(CHECK_LOCKS_HOST) ? PLAIT_REACH_HOST : PLAIT_REACH_WORKERS;
}

void check_fail_if_bound(const char *fault)
{
    if (check_has(CHECK_TRANSPORT) && check_the.plugin->level < 2)
        check_skip("%s, which only a transport below level 2 may allow", fault);
    check_fail("%s", fault);
}

static unsigned when(bool condition, unsigned traits)
{
    return condition ? traits : 0;
}

static bool is_the_keepers(const plait_transport *transport)
{
    pl_image its;
    pl_image plait;
    return pl_image_at((uintptr_t)transport->wait, &its) &&
           pl_image_at((uintptr_t)plait_version(), &plait) && its.bias == plait.bias;
}

static unsigned launcher_traits(const plait_launcher *launcher)
{
    return launcher == NULL ? 0
                            : CHECK_LAUNCHER | CHECK_OWNED |
                                  when(launcher->flags & PLAIT_LAUNCH_LOCAL, CHECK_NEAR);
}

static unsigned map_traits(const plait_plugin *plugin)
{
    const unsigned claims = plugin->capabilities;
    if (plugin->team != NULL)
        return CHECK_MAPS | CHECK_TEAM | CHECK_LOCAL | CHECK_STOPS | CHECK_NOTES |
               when(!(claims & PLAIT_CAP_CALLER_ONLY), CHECK_PARALLEL);
    if (plugin->transport == NULL)
        return 0;
    return CHECK_MAPS | CHECK_PARALLEL | CHECK_PROCESSES | launcher_traits(plugin->launcher) |
           when(!is_the_keepers(plugin->transport), CHECK_TRANSPORT) |
           when(claims & PLAIT_CAP_INHERIT, CHECK_LOCAL) |
           when((claims & PLAIT_CAP_ISOLATION) && !(claims & PLAIT_CAP_REMOTE), CHECK_OWNED) |
           when(plugin->transport->report != NULL, CHECK_REPORTS) |
           when(claims & PLAIT_CAP_ISOLATION, CHECK_ISOLATION | CHECK_STOPS) |
           when(claims & PLAIT_CAP_REMOTE, CHECK_REMOTE) |
           when(plugin->transport->notify != NULL, CHECK_STOPS | CHECK_NOTES);
}

static unsigned lock_traits(const plait_lock_backend *lock)
{
    if (lock == NULL)
        return 0;
    return CHECK_LOCKS | when(lock->extent >= PLAIT_LOCK_FORKS, CHECK_LOCKS_FORKS) |
           when(lock->extent >= PLAIT_LOCK_HOST, CHECK_LOCKS_HOST) |
           when(lock->extent >= PLAIT_LOCK_CLUSTER, CHECK_LOCKS_CLUSTER) |
           when(lock->flags & PLAIT_LOCK_FILES, CHECK_LOCKS_FILES) |
           when(lock->flags & PLAIT_LOCK_LEASED, CHECK_LOCKS_LEASED) |
           when(lock->owner != NULL, CHECK_LOCKS_OWNER) |
           when(lock->place != NULL, CHECK_LOCKS_PLACE) |
           when(lock->evict != NULL, CHECK_LOCKS_BREAK);
}

static void set(const char *variable, const char *value)
{
    REQUIRE(setenv(variable, value, 1) == 0, "out of memory");
}

/* Through the environment, which reaches every thread. The user's other settings still apply. */
static void select_subject(const check *which)
{
    static const char *const lock_variables[] = {[PLAIT_REACH_WORKERS] = "PLAIT_LOCK_WORKERS",
                                                 [PLAIT_REACH_HOST] = "PLAIT_LOCK_HOST",
                                                 [PLAIT_REACH_CLUSTER] = "PLAIT_LOCK_CLUSTER"};
    set("PLAIT_WORKERS", "4");
    set("PLAIT_PROGRESS", "off");
    set("PLAIT_LOCK_ENABLED", "true");
    set("PLAIT_LOCK_CLUSTER_DIR", check_directory());
    if (check_has(CHECK_MAPS))
        set("PLAIT_BACKEND", check_the.name);
    const bool whole = (which->needs & ~(unsigned)(CHECK_ANY | CHECK_SPIED)) == 0;
    if (which->needs >= CHECK_LOCKS || (whole && check_has(CHECK_LOCKS)))
        set(lock_variables[check_reach()], check_the.name);
    if (which->needs == CHECK_OBSERVER || (whole && check_has(CHECK_OBSERVER))) {
        set("PLAIT_OBSERVERS", check_the.name);
        /* Whatever it writes to a relative path is thrown away. */
        REQUIRE(chdir(check_directory()) == 0, "cannot enter %s", check_directory());
    }
    REQUIRE_OK(plait_settings_reload());
}

static void note_plugin(const plait_plugin_info *info, void *unused)
{
    (void)unused;
    check_the.plugin = info->plugin;
    check_the.traits = CHECK_ANY | when(info->path != NULL, CHECK_SPIED) |
                       map_traits(info->plugin) | lock_traits(info->plugin->lock) |
                       when(info->plugin->observe != NULL, CHECK_OBSERVER);
}

void check_load(void)
{
    if (plait_plugins_list(check_the.name, note_plugin, NULL) != PLAIT_OK)
        check_fail("%s", plait_last_error()->message);
}

int check_run(const check *which, const char *plugin, double time_limit, char *const *command)
{
    check_begin(which->name);
    check_the = (check_subject){.name = plugin, .patience = time_limit / 2, .command = command};
    if (which->needs & CHECK_SPIED)
        check_spy_install();
    if (which->needs != 0) {
        check_load();
        select_subject(which);
        /* mpirun and its like start their workers with the same command. */
        if (plait_is_worker()) {
            check_remove_tree(check_directory());
            return plait_serve();
        }
    }
    which->run();

    char detail[16] = "";
    if (which == loading)
        snprintf(detail, sizeof detail, "%u", check_the.traits);
    check_pass(detail);
    return 0;
}
