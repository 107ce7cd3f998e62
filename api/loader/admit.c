#include "loader/admit.h"

#include "base/error.h"
#include "common/library.h"
#include "common/linkage.h"
#include "loader/search.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))
#define TRANSPORT_CAPS                                                                             \
    (PLAIT_CAP_ISOLATION | PLAIT_CAP_INHERIT | PLAIT_CAP_REMOTE | PLAIT_CAP_OUTPUT)
#define TEAM_CAPS (PLAIT_CAP_SHARED_MEMORY | PLAIT_CAP_CALLER_ONLY)

int pl_plugin_open(const char *path, plait_plugin_init_fn **init)
{
    if (pl_program_is_static())
        return pl_fail(PLAIT_EBACKEND, PL_STATIC_LIMIT);
    const char *flaw = pl_library_flaw(path);
    if (flaw != NULL)
        return pl_fail(PLAIT_EBACKEND, "%s", flaw);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (handle == NULL) {
        const char *why = dlerror();
        const size_t size = strlen(path);
        if (why != NULL && strncmp(why, path, size) == 0 && strncmp(why + size, ": ", 2) == 0)
            why += size + 2;
        return pl_fail(PLAIT_EBACKEND, "%s", why != NULL ? why : "dlopen failed");
    }
    void *symbol = dlsym(handle, "plait_plugin_init");
    if (symbol == NULL) {
        dlclose(handle);
        return pl_fail(PLAIT_EBACKEND, "it is not a Plait plugin: it exports no plait_plugin_init");
    }
    memcpy(init, &symbol, sizeof *init);
    return PLAIT_OK;
}

/* Each struct starts with its size. Members past ours are optional by contract: a plugin that
 * depends on them says so with its `level`. */
static int copy_struct(void *ours, size_t known, const void *theirs, size_t least, const char *type)
{
    size_t given = 0;
    memcpy(&given, theirs, sizeof given);
    if (given < least || given % sizeof(void *) != 0)
        return pl_fail(PLAIT_EBACKEND, "its %s has the size %zu; set `size` to sizeof(%s)", type,
                       given, type);
    memcpy(ours, theirs, given < known ? given : known);
    memcpy(ours, &known, sizeof known);
    return PLAIT_OK;
}

static int copy_parts(pl_plugin *self)
{
    plait_plugin *plugin = &self->plugin;
    int code = PLAIT_OK;
    if (plugin->transport != NULL) {
        code = copy_struct(&self->transport, sizeof self->transport, plugin->transport,
                           END_OF(plait_transport, close), "plait_transport");
        plugin->transport = &self->transport;
    }
    if (code == PLAIT_OK && plugin->launcher != NULL) {
        code = copy_struct(&self->launcher, sizeof self->launcher, plugin->launcher,
                           END_OF(plait_launcher, start), "plait_launcher");
        plugin->launcher = &self->launcher;
    }
    if (code == PLAIT_OK && plugin->lock != NULL) {
        code = copy_struct(&self->lock, sizeof self->lock, plugin->lock,
                           END_OF(plait_lock_backend, release), "plait_lock_backend");
        plugin->lock = &self->lock;
    }
    return code;
}

/* The keeper carries a launcher's jobs, so to the rest of the core it is a transport. */
static int complete_launcher(pl_plugin *self)
{
    plait_plugin *plugin = &self->plugin;
    if (plugin->team != NULL || plugin->transport != NULL)
        return pl_fail(
            PLAIT_EBACKEND,
            "it has both a launcher and a team or transport; a plugin may have only one");
    if (self->launcher.start == NULL)
        return pl_fail(PLAIT_EBACKEND, "its launcher lacks start");
    if (plugin->capabilities != 0)
        return pl_fail(PLAIT_EBACKEND,
                       "it claims capabilities, but a launcher's follow from its flags");
    self->transport = *pl_host.keeper->transport;
    plugin->transport = &self->transport;
    plugin->capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_OUTPUT |
                           ((self->launcher.flags & PLAIT_LAUNCH_LOCAL) ? 0 : PLAIT_CAP_REMOTE);
    return PLAIT_OK;
}

static const char *flaw_of(const plait_plugin *plugin)
{
    const plait_transport *transport = plugin->transport;
    const plait_lock_backend *lock = plugin->lock;
    if (plugin->team == NULL && transport == NULL && lock == NULL && plugin->observe == NULL)
        return "it provides no team, transport, lock or observer";
    if (plugin->team != NULL && transport != NULL)
        return "it has both a team and a transport; a plugin may have only one";
    if (transport == NULL && (plugin->capabilities & TRANSPORT_CAPS))
        return "it claims a capability that only a transport can have";
    if ((plugin->capabilities & (PLAIT_CAP_OUTPUT | PLAIT_CAP_ISOLATION)) == PLAIT_CAP_OUTPUT)
        return "it claims PLAIT_CAP_OUTPUT without PLAIT_CAP_ISOLATION";
    if (plugin->team == NULL && (plugin->capabilities & TEAM_CAPS))
        return "it claims a capability that only a team can have";
    if (transport != NULL && (transport->open == NULL || transport->send == NULL ||
                              transport->wait == NULL || transport->close == NULL))
        return "its transport lacks one of open, send, wait and close";
    if (lock == NULL)
        return NULL;
    if (lock->acquire == NULL || lock->release == NULL)
        return "its lock lacks acquire or release";
    if ((lock->flags & PLAIT_LOCK_LEASED) && lock->renew == NULL)
        return "its lock is leased, but lacks renew";
    if ((unsigned)lock->extent > PLAIT_LOCK_CLUSTER)
        return "its lock has an extent that this version of Plait does not know";
    return NULL;
}

static int check_name(const char *given, const char *expected)
{
    if (given == NULL || !pl_is_plugin_name(given))
        return pl_fail(PLAIT_EBACKEND,
                       "its `name` must be 1 to %u lower-case letters, digits, '_' or '-'",
                       PL_NAME_MAX);
    if (expected != NULL && strcmp(given, expected) != 0)
        return pl_fail(PLAIT_EBACKEND, "it calls itself \"%s\", so its file must be plait-%s.so",
                       given, given);
    return PLAIT_OK;
}

/* Loading may fail after this and be tried again, but an init that has succeeded must not rerun. */
static const plait_plugin *start(plait_plugin_init_fn *init)
{
    typedef struct started {
        struct started *next;
        plait_plugin_init_fn *init;
        const plait_plugin *given;
    } started;
    static started *all;
    for (const started *at = all; at != NULL; at = at->next)
        if (at->init == init)
            return at->given;
    started *added = malloc(sizeof *added);
    if (added == NULL) {
        pl_fail_memory();
        return NULL;
    }
    const uint64_t errors = pl_self.errors;
    const plait_plugin *given = init(&pl_host);
    if (given != NULL) {
        *added = (started){all, init, given};
        all = added;
        return given;
    }
    free(added);
    if (pl_self.errors == errors)
        pl_fail(PLAIT_EBACKEND, "its plait_plugin_init returned NULL, and gave no reason");
    else if (plait_last_error()->code != PLAIT_ENOMEM)
        pl_fail(PLAIT_EBACKEND, "%s", plait_last_error()->message);
    return NULL;
}

int pl_plugin_admit(pl_plugin *plugin, plait_plugin_init_fn *init, const char *name)
{
    const plait_plugin *given = start(init);
    if (given == NULL)
        return plait_last_error()->code;

    plait_plugin *ours = &plugin->plugin;
    int code = copy_struct(ours, sizeof *ours, given, END_OF(plait_plugin, name), "plait_plugin");
    if (code == PLAIT_OK && ours->level > PLAIT_PLUGIN_LEVEL)
        code = pl_fail(PLAIT_EBACKEND,
                       "it needs a newer Plait: plugin level %u, where Plait %s has level %u",
                       ours->level, plait_version(), PLAIT_PLUGIN_LEVEL);
    if (code == PLAIT_OK)
        code = check_name(ours->name, name);
    if (code == PLAIT_OK)
        code = copy_parts(plugin);
    if (code == PLAIT_OK && ours->launcher != NULL)
        code = complete_launcher(plugin);
    if (code != PLAIT_OK)
        return code;
    const char *flaw = flaw_of(ours);
    if (flaw != NULL)
        return pl_fail(PLAIT_EBACKEND, "%s", flaw);
    if (ours->team != NULL)
        ours->capabilities |= PLAIT_CAP_SHARED_MEMORY;
    if (ours->summary == NULL)
        ours->summary = "";
    return PLAIT_OK;
}
