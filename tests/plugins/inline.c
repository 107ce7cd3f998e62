/* A transport whose one desk outlasts each job. It runs chunks in the caller, one for each `wait`,
 * and serves one caller at a time. */
#include <plait/plugin.h>

#include <stdlib.h>
#include <string.h>

enum { WORKERS = 4 };

static const plait_transport_host *core;
static plait_worker worker = {.size = sizeof worker};
static plait_loaded *job;
static plait_chunk queued[WORKERS];
static unsigned turn;

static int begin(plait_session *session)
{
    static _Alignas(64) char desk[64 << 20];
    worker.desk = desk;
    session->workers = session->workers < WORKERS ? session->workers : WORKERS;
    memset(queued, 0, sizeof queued);
    core->note(desk, 0);
    core->job_load(&job, session->job, session->arg);
    return PLAIT_OK;
}

static int queue(plait_session *session, const plait_chunk *chunk)
{
    (void)session;
    queued[chunk->worker] = *chunk;
    return PLAIT_OK;
}

static int run_one(plait_session *session)
{
    const plait_chunk chunk = queued[++turn % WORKERS];
    queued[turn % WORKERS].ticket = 0;
    if (chunk.ticket == 0)
        return PLAIT_OK;
    plait_bytes message = {malloc(chunk.head.size + chunk.body.size),
                           chunk.head.size + chunk.body.size};
    memcpy(mempcpy((void *)message.data, chunk.head.data, chunk.head.size),
           chunk.body.size > 0 ? chunk.body.data : "", chunk.body.size);
    plait_bytes reply;
    const int code = core->run(job, &worker, message, &reply);
    free((void *)message.data);
    return code != PLAIT_OK ? code : core->deliver(session, chunk.worker, reply);
}

static void notify(plait_session *session, uint64_t note)
{
    (void)session;
    core->note(worker.desk, note);
}

static void end(plait_session *session)
{
    (void)session;
    core->job_free(job);
}

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static const plait_transport transport = {.size = sizeof transport,
                                              .open = begin,
                                              .send = queue,
                                              .wait = run_one,
                                              .close = end,
                                              .notify = notify};
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "inline", .transport = &transport};
    core = host->transport;
    return &plugin;
}
