/* The keeper's two ways in: as a transport in the caller, and as plait_serve in a fresh process. */
#include "keeper/keeper.h"

#include "base/error.h"
#include "base/shared.h"
#include "common/hash.h"
#include "deal/transport.h"
#include "keeper/agent.h"
#include "keeper/hosts.h"
#include "keeper/local.h"
#include "keeper/warm.h"
#include "keeper/worker_set.h"
#include "settings/registry.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct roster {
    plait_roster public;
    pl_buffer hosts; /* as pl_hosts_open takes them */
} roster;

/* What PL_WORKER_VARIABLE says. */
typedef struct role {
    enum { NO_ROLE, LOCAL, AGENT } kind;
    int channel;
    int bell;
} role;

static role own_role(void)
{
    const char *text = secure_getenv(PL_WORKER_VARIABLE);
    const char *numbers = text != NULL ? strchr(text, ' ') : NULL;
    if (numbers == NULL)
        return (role){NO_ROLE, -1, -1};
    char *rest = NULL;
    const long pid = strtol(numbers, &rest, 10);
    const int channel = (int)strtol(rest, &rest, 10);
    const int bell = (int)strtol(rest, &rest, 10);
    const bool local = strncmp(text, "local ", 6) == 0 && pid == getppid();
    const bool agent = strncmp(text, "agent ", 6) == 0 && pid == getpid();
    return (role){local ? LOCAL : agent ? AGENT : NO_ROLE, channel, bell};
}

bool pl_keeper_is_worker(void)
{
    return own_role().kind != NO_ROLE;
}

int pl_keeper_serve(void)
{
    const role ours = own_role();
    pl_shared_adopt();
    unsetenv(PL_WORKER_VARIABLE);
    unsetenv(PL_SHARED_VARIABLE);
    return ours.kind == LOCAL ? pl_worker_launched(ours.channel, ours.bell) : pl_agent_serve();
}

static int open_forks(plait_session *session, const plait_keeping *given)
{
    plait_keeping keeping;
    const int code = pl_copy_sized(&keeping, sizeof keeping, given, given->size, sizeof keeping,
                                   "plait_keeping");
    if (code != PLAIT_OK)
        return code;
    keeping.warm = keeping.warm && session->task != NULL;
    session->inherit = !keeping.warm;
    return pl_local_open(session, &keeping, NULL, NULL,
                         keeping.warm ? pl_group_key(0, session, &keeping) : 0);
}

static int add_host(plait_roster *public, const char *host, unsigned workers)
{
    pl_buffer *hosts = &((roster *)public)->hosts;
    if (host == NULL || host[0] == '\0')
        return pl_fail(PLAIT_EINVAL, "a launcher has added a host that has no name");
    if (workers > PL_MAX_WORKERS)
        return pl_fail(PLAIT_ELIMIT, "host \"%s\" is to have %u workers, but the most is %u", host,
                       workers, PL_MAX_WORKERS);
    pl_buffer_add_text(hosts, host);
    pl_buffer_add_u64(hosts, workers);
    return hosts->failed ? pl_fail_memory() : PLAIT_OK;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return pl_hash(hash, text, strlen(text) + 1);
}

/* All that decides what a launcher starts, and how. */
static int launch_key(const pl_plugin *plugin, const pl_task_name *task, const roster *where,
                      uint64_t *key)
{
    const plait_value *core = pl_scope_current()->core;
    const double terms[] = {core[PL_SET_HOST_TIMEOUT].seconds, core[PL_SET_START_TIMEOUT].seconds,
                            (double)core[PL_SET_ANY_BUILD].integer, (double)pl_shared_count()};
    uint64_t hash = hash_text(pl_hash((uintptr_t)plugin, terms, sizeof terms), task->build);
    hash = hash_text(hash, task->library != NULL ? task->library : "");
    if (where->hosts.size > 0)
        hash = pl_hash(hash, where->hosts.data, where->hosts.size);
    for (size_t i = 0; i < plugin->declared_count; i++) {
        plait_value value;
        const int code = plait_setting_get(plugin->declared[i].setting.key, &value);
        if (code != PLAIT_OK)
            return code;
        hash = hash_text(hash, value.text);
    }
    *key = hash;
    return PLAIT_OK;
}

static int open_roster(plait_session *session, roster *where)
{
    const pl_dealer *dealer = (const pl_dealer *)session;
    const pl_plugin *plugin = dealer->shared.job->backend;
    const pl_task_name *task = &((const pl_transport_state *)dealer->state)->task;
    const bool local = (plugin->launcher.flags & PLAIT_LAUNCH_LOCAL) != 0;
    int code = plugin->launcher.hosts != NULL ? plugin->launcher.hosts(&where->public) : PLAIT_OK;
    if (code == PLAIT_OK && local && where->hosts.size > 0)
        code = pl_fail(PLAIT_EBACKEND, "launcher \"%s\" is local, but names hosts",
                       plugin->plugin.name);
    if (code == PLAIT_OK && !local && where->hosts.size == 0)
        code = add_host(&where->public, plugin->plugin.name,
                        pl_scope_workers(pl_scope_current(), plait_cpus()));
    uint64_t key = 0;
    if (code == PLAIT_OK)
        code = launch_key(plugin, task, where, &key);
    if (code != PLAIT_OK)
        return code;
    const plait_keeping *keeping = where->public.keeping;
    key = pl_group_key(key, session, keeping);
    return local ? pl_local_open(session, keeping, plugin, task, key)
                 : pl_hosts_open(session, keeping, plugin, task, key,
                                 (plait_bytes){where->hosts.data, where->hosts.size});
}

static int open_launched(plait_session *session)
{
    if (((const pl_session *)session)->job->backend->plugin.launcher == NULL)
        return pl_fail(PLAIT_EBACKEND, "the keeper's own `open` serves only launchers");
    /* Its workers would do the same, without end. */
    if (pl_keeper_is_worker())
        return pl_fail(PLAIT_ESTATE,
                       "this process was started as a worker, but starts a job; " PL_SERVE_ADVICE);
    pl_guard_prepare();
    plait_keeping keeping = {.size = sizeof keeping, .warm = 1, .idle = 60};
    roster where = {.public = {.add = add_host, .keeping = &keeping}};
    const int code = open_roster(session, &where);
    pl_buffer_free(&where.hosts);
    return code;
}

static const pl_group_kind *kind_of(const plait_session *session)
{
    return ((const pl_group *)session->state)->kind;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    return kind_of(session)->send(session, chunk);
}

static int wait_session(plait_session *session)
{
    return kind_of(session)->wait(session);
}

static void close_session(plait_session *session)
{
    kind_of(session)->close(session);
}

static void notify(plait_session *session, uint64_t note)
{
    kind_of(session)->notify(session, note);
}

static const plait_transport transport = {
    .size = sizeof transport,
    .open = open_launched,
    .send = send_chunk,
    .wait = wait_session,
    .close = close_session,
    .notify = notify,
};

const plait_keeper pl_keeper = {
    .size = sizeof pl_keeper,
    .transport = &transport,
    .open_forks = open_forks,
    .process_start = pl_process_start,
    .process_ended = pl_process_ended,
    .process_kill = pl_process_kill,
    .process_reap = pl_process_reap,
    .memory = pl_shared_memory,
};
