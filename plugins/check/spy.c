/* The spy stands between the host and the plugin, and so sees what no job's result shows. It is
 * registered under the plugin's name, and starts the plugin with a host table of its own. */
#include "check.h"

#include "common/fd.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

check_findings check_spy;

static plait_plugin_init_fn *their_init;
static const plait_host *host;
static plait_plugin theirs;
static plait_transport their_transport;
static plait_lock_backend their_lock;
static plait_launcher their_launcher;

/* The transport's callback that this thread is in, if any. */
static _Thread_local const char *callback;
static _Thread_local unsigned sleeps;

static void forget_errors(void)
{
    host->fail(PLAIT_ESKIPPED, "no callback has failed");
}

static int explained(const char *name, int code)
{
    REQUIRE(code == PLAIT_OK || host->last_error()->code == code,
            "`%s` returned %s without calling host->fail with it", name, plait_code_name(code));
    return code;
}

static void enter(const char *name)
{
    callback = name;
    sleeps = 0;
    forget_errors();
}

static int leave(const plait_session *session, int code)
{
    const char *name = callback;
    callback = NULL;
    REQUIRE(code != PLAIT_OK || (session->workers >= 1 && session->workers <= session->most),
            "`%s` left `workers` at %u, outside 1 to %u", name, session->workers, session->most);
    return explained(name, code);
}

static int spy_open(plait_session *session)
{
    enter("open");
    return leave(session, their_transport.open(session));
}

static int spy_send(plait_session *session, const plait_chunk *chunk)
{
    /* What a transport keeps a pointer to is gone before it can read it. */
    static _Thread_local plait_chunk copy;
    copy = *chunk;
    enter("send");
    const int code = their_transport.send(session, &copy);
    memset(&copy, 0xff, sizeof copy);
    return leave(session, code);
}

int check_spy_wait(plait_session *session)
{
    enter("wait");
    const double start = pl_now();
    const int code = their_transport.wait(session);
    check_spy.in_wait += pl_now() - start;
    REQUIRE(sleeps <= 1, "`wait` slept %u times before it returned", sleeps);
    return leave(session, code);
}

static int spy_wait(plait_session *session)
{
    return check_spy.wait != NULL ? check_spy.wait(session) : check_spy_wait(session);
}

void check_spy_notify(plait_session *session, uint64_t note)
{
    enter("notify");
    their_transport.notify(session, note);
    callback = NULL;
}

static void spy_close(plait_session *session)
{
    enter("close");
    their_transport.close(session);
    callback = NULL;
}

static int spy_team(plait_work work, unsigned workers)
{
    forget_errors();
    return explained("team", theirs.team(work, workers));
}

static int spy_acquire(plait_lock_claim *claim, double timeout)
{
    forget_errors();
    const int code = their_lock.acquire(claim, timeout);
    return code == PLAIT_ETIMEOUT ? code : explained("acquire", code);
}

static int spy_start(plait_launch *launch)
{
    forget_errors();
    return explained("start", their_launcher.start(launch));
}

static void require_callback(const char *function)
{
    REQUIRE(callback != NULL, "the host's `%s` was called on a thread other than the job's",
            function);
}

static int spy_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout)
{
    require_callback("poll");
    if (check_spy.poll_fails) {
        host->fail(PLAIT_ESYSTEM, "poll was made to fail");
        return -1;
    }
    const bool sleeping = timeout > 0 && strcmp(callback, "wait") == 0;
    const double start = pl_now();
    const int ready = host->transport->poll(
        session, fds, count, check_spy.wait != NULL ? pl_sooner(timeout, 2e-3) : timeout);
    sleeps += sleeping;
    check_spy.asleep += sleeping ? pl_now() - start : 0;
    return ready;
}

static int spy_deliver(plait_session *session, unsigned worker, plait_bytes reply)
{
    require_callback("deliver");
    REQUIRE(worker < session->most, "a reply came from worker %u of %u", worker, session->most);
    return host->transport->deliver(session, worker, reply);
}

static int spy_lost(plait_session *session, uint64_t ticket, int started, const char *why)
{
    require_callback("lost");
    return host->transport->lost(session, ticket, started, why);
}

static int spy_job_inherit(plait_loaded **loaded, plait_session *session)
{
    REQUIRE(session->inherit, "a worker inherits the job, but `open` did not set `inherit`");
    return host->transport->job_inherit(loaded, session);
}

static int spy_setting(const char *name, plait_value *value)
{
    plait_value mark;
    if (check_spy.marked && host->setting(CHECK_MARK, &mark) == PLAIT_OK)
        REQUIRE(mark.integer == CHECK_MARK_VALUE,
                "`%s` was read on a thread that lacks the scope of the call", name);
    return host->setting(name, value);
}

/* Both structs start with their size. */
static void copy_sized(void *ours, size_t size, const void *given)
{
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    memcpy(ours, given, given_size < size ? given_size : size);
    memcpy(ours, &size, sizeof size);
}

static void wrap(plait_plugin *plugin)
{
    static plait_transport transport;
    static plait_lock_backend lock;
    static plait_launcher launcher;
    if (theirs.launcher != NULL) {
        copy_sized(&their_launcher, sizeof launcher, theirs.launcher);
        launcher = their_launcher;
        launcher.start = spy_start;
        plugin->launcher = &launcher;
    }
    if (theirs.team != NULL)
        plugin->team = spy_team;
    if (theirs.transport != NULL) {
        copy_sized(&their_transport, sizeof transport, theirs.transport);
        transport = their_transport;
        transport.open = spy_open;
        transport.send = spy_send;
        transport.wait = spy_wait;
        transport.close = spy_close;
        transport.notify = transport.notify != NULL ? check_spy_notify : NULL;
        plugin->transport = &transport;
    }
    if (theirs.lock != NULL) {
        copy_sized(&their_lock, sizeof lock, theirs.lock);
        lock = their_lock;
        lock.acquire = spy_acquire;
        plugin->lock = &lock;
    }
}

static const plait_plugin *spy_init(const plait_host *given)
{
    static plait_host table;
    static plait_transport_host transport_table;
    static plait_plugin plugin;
    host = given;
    transport_table = *given->transport;
    transport_table.poll = spy_poll;
    transport_table.deliver = spy_deliver;
    transport_table.lost = spy_lost;
    transport_table.job_inherit = spy_job_inherit;
    table = *given;
    table.setting = spy_setting;
    table.transport = &transport_table;
    const plait_plugin *started = their_init(&table);
    if (started == NULL)
        return NULL;
    copy_sized(&theirs, sizeof theirs, started);
    plugin = theirs;
    wrap(&plugin);
    return &plugin;
}

static void tell_path(const plait_plugin_info *info, void *pipe)
{
    REQUIRE(info->path != NULL && pl_write_all(*(int *)pipe, info->path, strlen(info->path)),
            "cannot learn the plugin's file");
}

static void find_path(void *pipe)
{
    REQUIRE_OK(plait_plugins_list(check_the.name, tell_path, pipe));
}

void check_spy_install(void)
{
    /* To find the file is to start the plugin, and that may happen only once in a process. */
    int ends[2];
    char path[PATH_MAX] = "";
    REQUIRE(pl_pipe(ends, 0), "cannot make a pipe");
    const pid_t finder = check_fork(find_path, &ends[1]);
    pl_close(&ends[1]);
    pl_read_all(ends[0], path, sizeof path - 1);
    pl_close(&ends[0]);
    check_reap(finder);

    check_spy.object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = check_spy.object != NULL ? dlsym(check_spy.object, "plait_plugin_init") : NULL;
    REQUIRE(symbol != NULL, "cannot load %s: %s", path, dlerror());
    memcpy(&their_init, &symbol, sizeof their_init);
    REQUIRE_OK(plait_plugin_register(spy_init));
}
