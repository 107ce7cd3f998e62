/* Wraps a sound plugin, and gives it the fault that the variable FAULT names. */
#include <plait/plugin.h>

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

plait_plugin_init_fn sound_init;

static const plait_host *host;
static const plait_plugin *sound;

static int drop_first_chunk(plait_session *session, const plait_chunk *chunk)
{
    static bool dropped;
    if (dropped)
        return sound->transport->send(session, chunk);
    dropped = true;
    return PLAIT_OK;
}

static void leave_workers_running(plait_session *session)
{
    (void)session;
}

/* In the middle of a long reply there are results, which no framing protects. */
static int corrupt(plait_session *session, unsigned worker, plait_bytes reply)
{
    if (reply.size > 100000)
        ((char *)reply.data)[reply.size / 2] ^= 1;
    return host->transport->deliver(session, worker, reply);
}

static int open_without_forks(plait_session *session)
{
    const int code = sound->transport->open(session);
    session->inherit = 0;
    return code;
}

static int run_in_caller(plait_session *session, const plait_chunk *chunk)
{
    static _Alignas(64) char desk[64 << 20];
    static char message[1 << 20];
    plait_worker worker = {.size = sizeof worker, .desk = memset(desk, 0, 4096)};
    memcpy(message, chunk->head.data, chunk->head.size);
    if (chunk->body.size > 0)
        memcpy(message + chunk->head.size, chunk->body.data, chunk->body.size);
    plait_loaded *job = NULL;
    plait_bytes reply = {message, chunk->head.size + chunk->body.size};
    host->transport->job_load(&job, session->job, session->arg);
    int code = host->transport->run(job, &worker, reply, &reply);
    if (code == PLAIT_OK)
        code = host->transport->deliver(session, chunk->worker, reply);
    host->transport->job_free(job);
    return code;
}

static int hang(plait_work work, unsigned workers)
{
    (void)work, (void)workers;
    for (;;)
        pause();
}

static int work_alone(plait_work work, unsigned workers)
{
    (void)workers;
    return sound->team(work, 1);
}

static int leak(plait_work work, unsigned workers)
{
    open("/dev/null", O_RDONLY);
    return sound->team(work, workers);
}

static int quit(plait_work work, unsigned workers)
{
    (void)work, (void)workers;
    _exit(0);
}

static int grant_twice(plait_lock_claim *claim, double timeout)
{
    const int code = sound->lock->acquire(claim, timeout);
    if (code != PLAIT_ETIMEOUT)
        return code;
    claim->state = (void *)(intptr_t)-1;
    claim->token = 1;
    return PLAIT_OK;
}

static int repeat_token(plait_lock_claim *claim, double timeout)
{
    const int code = sound->lock->acquire(claim, timeout);
    claim->token = code == PLAIT_OK;
    return code;
}

static pid_t loader;

static int exclude_only_forks(plait_lock_claim *claim, double timeout)
{
    const char *name = claim->name;
    char own[PLAIT_LOCK_NAME_MAX + 16];
    snprintf(own, sizeof own, "%s.%d", name, (int)loader);
    claim->name = own;
    const int code = sound->lock->acquire(claim, timeout);
    claim->name = name;
    return code;
}

#define FAULT(name, member, replacement)                                                           \
    if (strcmp(fault, name) == 0)                                                                  \
    (member) = (replacement)

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    static plait_host their_host;
    static plait_transport_host their_transport_host;
    static plait_plugin plugin;
    static plait_transport transport;
    static plait_lock_backend lock;
    host = given;
    loader = getpid();
    their_host = *given;
    their_transport_host = *given->transport;
    their_host.transport = &their_transport_host;
    sound = sound_init(&their_host);
    plugin = *sound;
    if (sound->transport != NULL) {
        transport = *sound->transport;
        plugin.transport = &transport;
    }
    if (sound->lock != NULL) {
        lock = *sound->lock;
        plugin.lock = &lock;
    }

    const char *fault = getenv("FAULT");
    if (fault == NULL)
        return &plugin;
    FAULT("drops-a-chunk", transport.send, drop_first_chunk);
    FAULT("returns-early", transport.close, leave_workers_running);
    FAULT("corrupts", their_transport_host.deliver, corrupt);
    FAULT("lacks-isolation", transport.open, open_without_forks);
    FAULT("lacks-isolation", transport.send, run_in_caller);
    FAULT("hangs", plugin.team, hang);
    FAULT("works-alone", plugin.team, work_alone);
    FAULT("leaks", plugin.team, leak);
    FAULT("quits", plugin.team, quit);
    FAULT("is-empty", plugin.team, NULL);
    FAULT("grants-twice", lock.acquire, grant_twice);
    FAULT("repeats-tokens", lock.acquire, repeat_token);
    FAULT("overstates-extent", lock.acquire, exclude_only_forks);
    return &plugin;
}
