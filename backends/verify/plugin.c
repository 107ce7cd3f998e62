/* The verify backend: finds out whether a job's function would differ on another backend.
 *
 * One forked worker makes each call once, for the job's results. Before it answers a chunk, it
 * looks for writes to the caller's memory, and has sandboxed copies of itself replay the calls. */
#include "module.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Checks cost some forks for each chunk. */
#define CHUNK_SECONDS 0.02

/* The session leads back to this by its `inspector`. */
typedef struct inspection {
    plait_inspector inspector;
    terms given;
} inspection;

static double chunk_start;
static double allowance; /* seconds that replays may still take */

static void begin(plait_session *session, const plait_job *job)
{
    verify = (struct verify_job){
        .given = ((const inspection *)session->inspector)->given,
        .spec = job,
        .in_place = job->combine == NULL && job->in != NULL && job->in == job->out,
        .emits = job->out_bytes != NULL || (job->source != NULL && job->out_size == 0),
        .tries_fresh = session->task != NULL,
        .replaying = verify.replaying};
    allowance = verify.given.budget;
    if (!verify.replaying)
        verify_watch_begin();
}

static int make_call(const plait_call *call)
{
    if (verify.calls.size == 0)
        chunk_start = verify_host->now();
    logged entry = {.call = *call, .offset = verify.results.size};
    if (call->out != NULL)
        entry.size = (verify.spec->combine != NULL ? 1 : call->count) * call->out_size;
    if (verify.in_place)
        memcpy(verify_grow(&verify.inputs, entry.size), call->in, entry.size);
    else if (call->out != NULL)
        memset(call->out, 0, entry.size);
    const int value = verify.spec->fn(call);
    entry.passed = value == 0;
    if (call->out != NULL)
        memcpy(verify_grow(&verify.results, entry.size), call->out, entry.size);
    APPEND(logged, verify.calls) = entry;
    return value;
}

static void check_chunk(void)
{
    verify.seconds = verify_host->now() - chunk_start;
    verify_check_memory();
    allowance += verify.seconds;
    if (allowance <= 0 || verify.hopeless)
        return;
    const double start = verify_host->now();
    verify_check_out();
    if (verify.tries_fresh)
        verify_check_fresh();
    /* The program's pthread_atfork handlers have run. */
    verify_watch_accept();
    allowance -= verify_host->now() - start;
}

static void end_chunk(void)
{
    if (call_count() > 0 && !verify.replaying)
        check_chunk();
    verify.calls.size = verify.results.size = verify.inputs.size = 0;
}

static void free_inspection(inspection *self)
{
    if (self->given.found != MAP_FAILED)
        munmap(self->given.found, sizeof(finding));
    verify_host->scope_free(self->given.scope);
    free(self);
}

static int open_session(plait_session *session)
{
    const plait_host *host = verify_host;
    plait_value budget;
    plait_value ignore;
    int code = host->setting("verify.budget", &budget);
    if (code == PLAIT_OK)
        code = host->setting("verify.ignore", &ignore);
    if (code != PLAIT_OK)
        return code;
    inspection *self = malloc(sizeof *self);
    if (self == NULL)
        return host->fail(PLAIT_ENOMEM, "no memory to verify a job");
    *self = (inspection){{sizeof(plait_inspector), begin, make_call, end_chunk},
                         {.found = mmap(NULL, sizeof(finding), PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                          .budget = budget.seconds,
                          .ignore = ignore.text}};
    session->inspector = &self->inspector;
    /* So the first mistake that is found is the lowest item's, and no lock is held at a replay. */
    session->workers = 1;
    session->chunk_seconds = CHUNK_SECONDS;
    code = self->given.found != MAP_FAILED ? host->scope_capture(&self->given.scope)
                                           : host->fail(PLAIT_ENOMEM, "no memory to verify a job");
    if (code == PLAIT_OK)
        code = host->keeper->open_forks(session, &(plait_keeping){.size = sizeof(plait_keeping)});
    if (code != PLAIT_OK)
        free_inspection(self);
    return code;
}

static int wait_session(plait_session *session)
{
    const int code = verify_host->keeper->transport->wait(session);
    const finding *found = ((const inspection *)session->inspector)->given.found;
    if (code != PLAIT_OK || found->code == PLAIT_OK)
        return code;
    if (found->count == 0)
        return verify_host->fail(found->code, "%s", found->text);
    return verify_host->fail_items(session, found->code, found->index, found->count, found->text);
}

static void close_session(plait_session *session)
{
    verify_host->keeper->transport->close(session);
    free_inspection((inspection *)session->inspector);
}

static const plait_setting settings[] = {
    {"budget", PLAIT_SETTING_DURATION, 0, "10s",
     "How long a job's replays may take before its items are only sampled", NULL},
    {"ignore", PLAIT_SETTING_TEXT, 0, "",
     "Patterns, between commas, for globals and libraries that items may write", NULL},
    {0},
};

static plait_transport transport;

static const plait_plugin plugin = {
    .size = sizeof plugin,
    .level = 2,
    .capabilities = PLAIT_CAP_ISOLATION | PLAIT_CAP_INHERIT,
    .name = "verify",
    .summary = "Finds out whether a function would differ on another backend",
    .settings = settings,
    .transport = &transport,
    .fallback = "pthreads",
};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    verify_host = given;
    const plait_transport *kept = given->keeper->transport;
    transport = (plait_transport){.size = sizeof transport,
                                  .open = open_session,
                                  .send = kept->send,
                                  .wait = wait_session,
                                  .close = close_session,
                                  .notify = kept->notify};
    return &plugin;
}
