/* example: a transport for Plait. It forks for each chunk, and messages pass in shared memory.
 * A transport only carries them: the host makes them, runs them and reads them. */
#include <plait/plugin.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const plait_host *host;

typedef struct slot { /* One for each worker. Only the pages that are touched cost memory. */
    _Alignas(64) char desk[64 << 20], bytes[64 << 20];
    plait_bytes reply; /* in `bytes`, once there is one */
    uint64_t ticket;
    pid_t pid; /* above 0 while it runs */
} slot;

static int begin(plait_session *session)
{
    if (host->transport->desk_size > 64 << 20)
        return host->fail(PLAIT_EBACKEND, "example: this host needs larger desks");
    session->inherit = 1;
    session->state = mmap(NULL, session->workers * sizeof(slot), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return session->state != MAP_FAILED ? PLAIT_OK : host->fail(PLAIT_ENOMEM, "cannot map slots");
}

static _Noreturn void work(plait_session *session, slot *s, size_t size)
{
    plait_worker worker = {.size = sizeof worker, .desk = memset(s->desk, 0, 4096)};
    plait_loaded *job = NULL;
    plait_bytes out;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || host->transport->worker_begin(s->desk))
        _exit(1);
    host->transport->job_inherit(&job, session); /* If this fails, the reply says so. */
    if (!host->transport->run(job, &worker, (plait_bytes){s->bytes, size}, &out) &&
        out.size <= sizeof s->bytes)
        s->reply = (plait_bytes){memmove(s->bytes, out.data, out.size), out.size};
    host->transport->worker_end();
    _exit(0);
}

static int start(plait_session *session, const plait_chunk *chunk)
{
    slot *s = (slot *)session->state + chunk->worker;
    const plait_bytes head = chunk->head, body = chunk->body;
    if (head.size + body.size > sizeof s->bytes)
        return host->fail(PLAIT_ELIMIT, "chunk too long");
    memcpy(mempcpy(s->bytes, head.data, head.size), body.size > 0 ? body.data : "", body.size);
    s->ticket = chunk->ticket, s->reply.size = 0;
    const pid_t pid = fork();
    if (pid == 0)
        work(session, s, head.size + body.size);
    return (s->pid = pid) > 0 ? PLAIT_OK : host->fail(PLAIT_ESYSTEM, "cannot fork a worker");
}

static int collect(plait_session *session)
{
    plait_value pause;
    if (host->setting("example.pause", &pause) != PLAIT_OK)
        return host->last_error()->code;
    for (unsigned w = 0; w < session->workers; w++) {
        slot *s = (slot *)session->state + w;
        int status = -1;
        if (s->pid <= 0 || waitpid(s->pid, &status, WNOHANG) == 0)
            continue;
        s->pid = 0;
        if (s->reply.size > 0 || host->transport->salvage(s->desk, s->ticket, status, &s->reply))
            return host->transport->deliver(session, w, s->reply);
        return host->transport->lost(session, s->ticket, 0, "its worker died as it started");
    }
    return host->transport->poll(session, NULL, 0, pause.seconds) < 0 ? PLAIT_ESYSTEM : PLAIT_OK;
}

static void end(plait_session *session)
{
    for (slot *s = session->state; s < (slot *)session->state + session->workers; s++)
        if (s->pid > 0 && kill(s->pid, SIGKILL) == 0)
            waitpid(s->pid, NULL, 0);
    munmap(session->state, session->workers * sizeof(slot));
}

static const plait_setting settings[] = {
    {"pause", PLAIT_SETTING_DURATION, 0, "0.2ms", "How often to look for replies", "..1s"}, {0}};
static const plait_transport transport = {
    .size = sizeof transport, .open = begin, .send = start, .wait = collect, .close = end};
static const plait_plugin plugin = {.size = sizeof plugin,
                                    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_INHERIT,
                                    .name = "example",
                                    .summary = "A process for each chunk",
                                    .settings = settings,
                                    .transport = &transport};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
