#include "lock/name.h"

#include "base/error.h"
#include "lock/path.h"

#include <stdio.h>
#include <string.h>

/* Leaves room in a file's name for our suffix, and for a backend's. */
#define LONGEST_BARE 200U

/* The suffix keeps bare names apart from each other's side files, from "." and "..", and from the
 * same name with another reach. */
static const struct {
    const char *name;
    const char *prefix;
    const char *suffix;
} reaches[] = {
    [PLAIT_REACH_WORKERS] = {"workers", "workers/", ".workers"},
    [PLAIT_REACH_HOST] = {"host", "host/", ".lock"},
    [PLAIT_REACH_CLUSTER] = {"cluster", "", ".cluster"},
};

const char *pl_reach_name(plait_reach reach)
{
    return reaches[reach].name;
}

int pl_name_check(const char *name, plait_reach reach)
{
    if ((unsigned)reach > PLAIT_REACH_CLUSTER)
        return pl_fail(PLAIT_EINVAL, "%d is not a lock's reach", (int)reach);
    if (name == NULL || name[0] == '\0')
        return pl_fail(PLAIT_EINVAL, "a lock needs a name");
    const size_t size = strnlen(name, PLAIT_LOCK_NAME_MAX);
    if (size == PLAIT_LOCK_NAME_MAX || (size > LONGEST_BARE && strchr(name, '/') == NULL))
        return pl_fail(PLAIT_ELIMIT,
                       "the lock name \"%.60s...\" is too long: a name has at most %u bytes, and a "
                       "path %u",
                       name, LONGEST_BARE, PLAIT_LOCK_NAME_MAX - 1);
    return PLAIT_OK;
}

static int directory_for(char *directory, const char *name, plait_reach reach,
                         const pl_plugin *plugin)
{
    const bool shared = reach != PLAIT_REACH_HOST && plugin->lock.extent == PLAIT_LOCK_CLUSTER;
    const plait_value *value =
        &pl_scope_current()->core[shared ? PL_SET_LOCK_CLUSTER_DIR : PL_SET_LOCK_DIR];
    if (value->text[0] != '\0')
        return pl_lock_path_resolve(directory, value->text);
    if (!shared)
        return pl_lock_path_private(directory);
    return pl_fail(PLAIT_ECONFIG,
                   "lock \"%s\" has no place on backend \"%s\": set lock.cluster_dir to a "
                   "directory that every machine shares, or name the lock by a path",
                   name, plugin->plugin.name);
}

int pl_name_resolve(char resolved[PLAIT_LOCK_NAME_MAX], const char *name, plait_reach reach,
                    const pl_plugin *plugin)
{
    if (strchr(name, '/') != NULL) {
        const int code = pl_lock_path_resolve(resolved, name);
        if (code == PLAIT_OK && resolved[1] == '\0')
            return pl_fail(PLAIT_EINVAL, "\"%s\" is the root directory, which cannot be a lock",
                           name);
        return code;
    }
    if (!(plugin->lock.flags & PLAIT_LOCK_FILES)) {
        const bool one_reach = plugin->lock.extent <= PLAIT_LOCK_FORKS;
        snprintf(resolved, PLAIT_LOCK_NAME_MAX, "%s%s", one_reach ? "" : reaches[reach].prefix,
                 name);
        return PLAIT_OK;
    }
    const int code = directory_for(resolved, name, reach, plugin);
    if (code != PLAIT_OK)
        return code;
    const size_t length = resolved[1] != '\0' ? strlen(resolved) : 0;
    const size_t room = PLAIT_LOCK_NAME_MAX - length;
    if ((size_t)snprintf(resolved + length, room, "/%s%s", name, reaches[reach].suffix) >= room)
        return pl_fail(PLAIT_ELIMIT, "the directory of lock \"%s\" has too long a path", name);
    return PLAIT_OK;
}
