#include "support/loopback.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

loopback_hooks loopback;

static const plait_transport_host *host;
static plait_loaded *loaded;
static void *last_desk; /* as it was when the worker died */

static void look_for_notes(plait_worker *self)
{
    if (loopback.cancels != NULL && loopback.cancels())
        host->note(self->desk, PLAIT_NOTE_CANCEL);
    if (last_desk == NULL && loopback.dies != NULL && loopback.dies())
        last_desk = memcpy(aligned_alloc(64, host->desk_size), self->desk, host->desk_size);
}

static plait_worker worker = {.size = sizeof worker, .poll = look_for_notes};

/* The copy is misaligned, and ends where its allocation does. */
static plait_bytes carry(plait_bytes head, plait_bytes body, void (*hook)(char *, size_t *))
{
    size_t size = head.size + body.size;
    char *copy = malloc(size + 1);
    memcpy(copy + 1, head.data, head.size);
    if (body.size > 0)
        memcpy(copy + 1 + head.size, body.data, body.size);
    if (hook != NULL)
        hook(copy + 1, &size);
    copy = realloc(copy, size + 1);
    return (plait_bytes){copy + 1, size};
}

static void drop(plait_bytes carried)
{
    free((char *)carried.data - 1);
}

static int open_session(plait_session *session)
{
    const plait_bytes job = carry(session->job, (plait_bytes){0}, loopback.job);
    host->job_load(&loaded, job, session->arg);
    host->note(worker.desk, 0);
    drop(job);
    return PLAIT_OK;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    const plait_bytes message = carry(chunk->head, chunk->body, loopback.chunk);
    plait_bytes written;
    int code = host->run(loaded, &worker, message, &written);
    drop(message);
    if (code != PLAIT_OK)
        return code;
    if (last_desk != NULL)
        host->salvage(last_desk, chunk->ticket, SIGHUP, &written);
    const plait_bytes reply = carry(written, (plait_bytes){0}, loopback.reply);
    free(last_desk);
    last_desk = NULL;
    const int started = loopback.lose != NULL ? loopback.lose() : -1;
    code = started >= 0 ? host->lost(session, chunk->ticket, started, "the cable was cut")
                        : host->deliver(session, chunk->worker, reply);
    if (code == PLAIT_OK && loopback.twice)
        code = host->deliver(session, chunk->worker, reply);
    drop(reply);
    /* Ignored if it was answered; a damaged reply may have had another ticket. */
    return code != PLAIT_OK ? code : host->lost(session, chunk->ticket, 1, "no reply");
}

static int wait_for_nothing(plait_session *session)
{
    return host->poll(session, NULL, 0, PLAIT_FOREVER) < 0 ? PLAIT_ESYSTEM : PLAIT_OK;
}

static void close_session(plait_session *session)
{
    (void)session;
    host->job_free(loaded);
}

const plait_plugin *loopback_init(const plait_host *given)
{
    static const plait_transport transport = {.size = sizeof transport,
                                              .open = open_session,
                                              .send = send_chunk,
                                              .wait = wait_for_nothing,
                                              .close = close_session};
    static const plait_plugin plugin = {.size = sizeof plugin,
                                        .capabilities = PLAIT_CAP_REMOTE,
                                        .name = "loopback",
                                        .transport = &transport};
    host = given->transport;
    worker.desk = memset(aligned_alloc(64, host->desk_size), 0, host->desk_size);
    return &plugin;
}

void loopback_setup(void)
{
    if (plait_plugin_register(loopback_init) != PLAIT_OK ||
        plait_push("backend=loopback workers=2 max_deliveries=3") != PLAIT_OK)
        abort();
}
