/* A transport's faults: in its callbacks, and in how it uses the host's. */
#include "broken.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct delivery {
    plait_session *session;
    unsigned worker;
    plait_bytes reply;
} delivery;

static void *deliver_elsewhere(void *argument)
{
    const delivery *d = argument;
    host->transport->deliver(d->session, d->worker, d->reply);
    return NULL;
}

static int deliver(plait_session *session, unsigned worker, plait_bytes reply)
{
    pthread_t thread;
    /* In the middle of a long reply there are results, which no framing protects. */
    if (fault("corrupts") && reply.size > 100000)
        ((char *)reply.data)[reply.size / 2] ^= 1;
    if (fault("delivers-elsewhere") &&
        pthread_create(&thread, NULL, deliver_elsewhere, &(delivery){session, worker, reply}) == 0)
        return pthread_join(thread, NULL);
    return host->transport->deliver(session, fault("misnumbers") ? session->most : worker, reply);
}

static int lost(plait_session *session, uint64_t ticket, int started, const char *why)
{
    return fault("keeps-losses-quiet") ? PLAIT_OK
                                       : host->transport->lost(session, ticket, started, why);
}

static int sleep_in_poll(plait_session *session, struct pollfd *fds, size_t count, double timeout)
{
    if (fault("sleeps-twice"))
        host->transport->poll(session, NULL, 0, 1e-4);
    if (fault("sleeps-elsewhere"))
        poll(fds, count, 20);
    const bool slept = fault("sleeps-elsewhere") || fault("spins");
    return host->transport->poll(session, fds, count, slept ? 0 : timeout);
}

static int job_load(plait_loaded **loaded, plait_bytes job, plait_bytes arg)
{
    if (fault("misaligns-arg"))
        arg.data =
            memcpy((char *)aligned_alloc(64, (arg.size / 64 + 2) * 64) + 16, arg.data, arg.size);
    const int code = host->transport->job_load(loaded, job, arg);
    if (fault("reuses-arg"))
        memset((void *)arg.data, 0, arg.size);
    return code;
}

static void job_free(plait_loaded *loaded)
{
    if (!fault("keeps-jobs"))
        host->transport->job_free(loaded);
}

static int run(plait_loaded *loaded, plait_worker *worker, plait_bytes chunk, plait_bytes *reply)
{
    if (fault("ignores-a-signal"))
        signal(SIGUSR2, SIG_IGN);
    if (fault("runs-twice"))
        host->transport->run(loaded, worker, chunk, reply);
    return host->transport->run(loaded, worker, chunk, reply);
}

static void note(void *desk, uint64_t value)
{
    static void *first;
    first = first != NULL ? first : desk;
    if (!(fault("notes-one-worker") && desk != first) && !(fault("keeps-notes") && value == 0))
        host->transport->note(desk, value);
}

static void change_surroundings(void)
{
    if (fault("changes-directory-inside") && chdir("/proc") != 0)
        abort();
    if (fault("clears-the-environment"))
        clearenv();
    if (fault("lowers-a-limit"))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){99, 99});
    if (fault("closes-the-input"))
        close(STDIN_FILENO);
    if (fault("leaves-the-group"))
        setpgid(0, 0);
    if (fault("is-nice"))
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
}

static int worker_begin(void *desk)
{
    if (fault("outlives-its-caller"))
        prctl(PR_SET_PDEATHSIG, 0);
    change_surroundings();
    return fault("skips-begin") ? PLAIT_OK : host->transport->worker_begin(desk);
}

static void worker_end(void)
{
    if (!fault("skips-end"))
        host->transport->worker_end();
}

static int salvage(void *desk, uint64_t ticket, int status, plait_bytes *reply)
{
    return !fault("skips-salvage") &&
           host->transport->salvage(desk, ticket, fault("drops-the-status") ? -1 : status, reply);
}

void break_transport_host(plait_transport_host *table)
{
    table->deliver = deliver;
    table->lost = lost;
    table->poll = sleep_in_poll;
    table->job_load = job_load;
    table->job_free = job_free;
    table->run = run;
    table->note = note;
    table->worker_begin = worker_begin;
    table->worker_end = worker_end;
    table->salvage = salvage;
}

static int open_session(plait_session *session)
{
    misbehave();
    const int code = sound->transport->open(session);
    if (fault("overstates-workers"))
        session->workers = session->most + 1;
    if (fault("waits-in-send"))
        session->depth = 2;
    if (fault("forgets-inherit") || fault("lacks-isolation"))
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

static const plait_chunk *postponed;

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    static bool began;
    const bool first = !began;
    began = true;
    if (fault("drops-a-chunk") && first)
        return PLAIT_OK;
    if (fault("keeps-the-struct") && first) {
        postponed = chunk;
        return PLAIT_OK;
    }
    if (fault("lacks-isolation"))
        return run_in_caller(session, chunk);
    plait_chunk sent = *chunk;
    if (fault("drops-the-body"))
        sent.body.size = 0;
    return sound->transport->send(session, &sent);
}

static int wait_for_replies(plait_session *session)
{
    const plait_chunk *chunk = postponed;
    postponed = NULL;
    const int code =
        chunk != NULL ? sound->transport->send(session, chunk) : sound->transport->wait(session);
    return fault("fails-without-a-word") && code != PLAIT_OK ? -1 : code;
}

static void close_session(plait_session *session)
{
    if (!fault("closes-early"))
        sound->transport->close(session);
}

static int always(void)
{
    return 1;
}

static int report(plait_report_fn *row, void *context)
{
    if (!fault("skips-the-heading"))
        row("workers", NULL, 0, context);
    row("workers", &(plait_field){.name = "count"}, 1, context);
    return PLAIT_OK;
}

void break_transport(plait_plugin *plugin)
{
    static plait_transport transport;
    transport = *sound->transport;
    transport.open = open_session;
    transport.send = send_chunk;
    transport.wait = fault("lacks-wait") ? NULL : wait_for_replies;
    transport.close = close_session;
    transport.report = report;
    if (fault("is-always-a-worker"))
        transport.is_worker = always;
    if (fault("never-serves"))
        transport.serve = NULL;
    static const char *const bound[] = {"changes-directory-inside",
                                        "clears-the-environment",
                                        "lowers-a-limit",
                                        "closes-the-input",
                                        "leaves-the-group",
                                        "is-nice",
                                        "claims-level-2"};
    for (size_t i = 0; i < sizeof bound / sizeof *bound; i++)
        plugin->level = fault(bound[i]) ? 2 : plugin->level;
    plugin->transport = &transport;
}
