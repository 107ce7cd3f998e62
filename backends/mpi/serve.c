/* A rank above 0: keeps what rank 0 sends it, and answers each chunk. */
#include "module.h"

#include <stdlib.h>
#include <sys/mman.h>

#define ADVICE "; begin main with \"if (plait_is_worker()) return plait_serve();\""

/* An arg, or a job. A note can create a job's entry ahead of the job. */
typedef struct entry {
    struct entry *next;
    uint64_t name;
    char *data;
    size_t size;
    uint64_t note;
    bool arrived;
    plait_loaded *loaded;
} entry;

static entry *args;
static entry *jobs;
static const entry *running;
static pthread_t server;
static bool serving;
static bool stopped;
static const char *away; /* why this rank runs no more items */
static size_t borrowed;

static entry **find(entry **list, uint64_t name)
{
    while (*list != NULL && (*list)->name != name)
        list = &(*list)->next;
    return list;
}

/* NULL for want of memory, which the job's chunks then report. */
static entry *add(entry **list, uint64_t name)
{
    entry **at = find(list, name);
    if (*at == NULL && (*at = calloc(1, sizeof **at)) != NULL)
        (*at)->name = name;
    return *at;
}

static void drop(entry **at)
{
    entry *old = *at;
    if (old == NULL)
        return;
    *at = old->next;
    if (old->loaded != NULL)
        mpi_host->transport->job_free(old->loaded);
    free(old->data);
    free(old);
}

static entry *keep(entry **list, uint64_t name, mpi_message *message)
{
    entry *kept = message->data != NULL ? add(list, name) : NULL;
    if (kept == NULL || kept->data != NULL)
        return NULL;
    kept->data = message->data;
    kept->size = (size_t)message->header.size;
    message->data = NULL;
    return kept;
}

static void load_job(mpi_message *message)
{
    const mpi_header *header = &message->header;
    const entry *arg = *find(&args, header->value);
    entry *job = header->value == 0 || arg != NULL ? keep(&jobs, header->job, message) : NULL;
    if (job == NULL)
        return;
    const size_t split = (size_t)header->split;
    job->arrived = true;
    /* If this fails, the replies carry the error. */
    mpi_host->transport->job_load(&job->loaded, (plait_bytes){job->data + split, job->size - split},
                                  arg != NULL ? (plait_bytes){arg->data, arg->size}
                                              : (plait_bytes){split > 0 ? job->data : NULL, split});
}

static void keep_note(const mpi_header *header)
{
    entry *job = add(&jobs, header->job);
    if (job != NULL)
        job->note = header->value;
}

static int take_notes(void)
{
    for (;;) {
        mpi_message message;
        const int code = mpi_wire_take(&message, true);
        if (code != PLAIT_OK || message.rank < 0)
            return code;
        keep_note(&message.header);
        free(message.data);
    }
}

static void poll_notes(plait_worker *worker)
{
    if (!pthread_equal(pthread_self(), server) || mpi_world_lock() != PLAIT_OK)
        return;
    if (running != NULL && take_notes() == PLAIT_OK && running->note != 0)
        mpi_host->transport->note(worker->desk, running->note);
    mpi_world_unlock();
}

static int fault(uint64_t job, int code, const char *text)
{
    return mpi_wire_tell(
        0, (mpi_header){.kind = MESSAGE_FAULT, .job = job, .value = (uint64_t)code}, text);
}

/* Waits for a large reply to leave, since the next run overwrites it; or for all to leave. */
static int flush(bool all)
{
    double active = mpi_host->now();
    for (;;) {
        const int code = mpi_wire_push(&active);
        if (code != PLAIT_OK || (all ? !mpi_wire_sending() : borrowed == 0))
            return code;
        mpi_wire_sleep(mpi_wire_nap(active, true));
    }
}

static int answer(uint64_t job, int result, plait_bytes reply)
{
    if (result == PLAIT_OK)
        result = mpi_wire_post(0, (mpi_header){.kind = MESSAGE_REPLY, .job = job}, reply,
                               (plait_bytes){0}, &borrowed);
    const int code =
        result == PLAIT_OK ? PLAIT_OK : fault(job, result, mpi_host->last_error()->message);
    return code == PLAIT_OK ? flush(false) : code;
}

/* Does all that a message asks, except to run a chunk: then it sets `running`. */
static int obey(mpi_message *message)
{
    const mpi_header *header = &message->header;
    const entry *job = *find(&jobs, header->job);
    if (header->kind == MESSAGE_STOP) {
        stopped = true;
    } else if (away != NULL) {
        return header->kind == MESSAGE_CHUNK ? fault(header->job, PLAIT_ELOST, away) : PLAIT_OK;
    } else if (header->kind == MESSAGE_ARG) {
        keep(&args, header->value, message);
    } else if (header->kind == MESSAGE_FORGET) {
        drop(find(&args, header->value));
    } else if (header->kind == MESSAGE_JOB) {
        load_job(message);
    } else if (header->kind == MESSAGE_NOTE) {
        keep_note(header);
    } else if (header->kind == MESSAGE_CLOSE) {
        drop(find(&jobs, header->job));
    } else if (job == NULL || !job->arrived || message->data == NULL) {
        return fault(header->job, PLAIT_ENOMEM, "has no memory for the job's arg or items");
    } else {
        running = job;
        return take_notes();
    }
    return PLAIT_OK;
}

/* With the lock: handles one message. Sets `*nap` to the time to sleep, or below 0. */
static int step(mpi_message *message, double *active, double *nap)
{
    *message = (mpi_message){.rank = -1};
    int code = mpi_wire_push(active);
    if (code == PLAIT_OK)
        code = mpi_wire_take(message, false);
    *nap = message->rank < 0 ? mpi_wire_nap(*active, mpi_wire_sending()) : -1;
    if (code != PLAIT_OK || message->rank < 0)
        return code;
    *active = mpi_host->now();
    return obey(message);
}

static int say_bye(void)
{
    const int code = mpi_wire_tell(0, (mpi_header){.kind = MESSAGE_BYE}, NULL);
    return code == PLAIT_OK ? flush(true) : code;
}

/* Called with the lock, and returns without it. Items run without it, since they may call exit. */
static int run_chunk(plait_worker *worker, const mpi_message *message)
{
    const plait_transport_host *host = mpi_host->transport;
    plait_loaded *loaded = running->loaded;
    plait_bytes reply = {0};
    host->note(worker->desk, 0);
    if (running->note != 0)
        host->note(worker->desk, running->note);
    mpi_world_unlock();

    const int result = host->run(
        loaded, worker, (plait_bytes){message->data, (size_t)message->header.size}, &reply);
    int code = mpi_world_lock();
    if (code != PLAIT_OK)
        return code;
    running = NULL;
    code = answer(message->header.job, result, reply);
    mpi_world_unlock();
    return code;
}

static int serve_until_stopped(plait_worker *worker)
{
    double active = mpi_host->now();
    for (bool done = false; !done;) {
        mpi_message message;
        double nap = 0;
        int code = mpi_world_lock();
        if (code != PLAIT_OK)
            return code;
        code = step(&message, &active, &nap);
        done = stopped;
        if (code == PLAIT_OK && done)
            code = say_bye();
        if (code == PLAIT_OK && running != NULL) {
            code = run_chunk(worker, &message);
            active = mpi_host->now();
        } else {
            mpi_world_unlock();
        }
        free(message.data);
        if (code != PLAIT_OK)
            return code;
        if (nap >= 0)
            mpi_wire_sleep(nap);
    }
    return PLAIT_OK;
}

static int begin(void)
{
    int code = mpi_world_lock();
    if (code != PLAIT_OK)
        return code;
    if (serving || stopped || away != NULL) {
        code = mpi_host->fail(PLAIT_ESTATE,
                              "rank %d can serve only once, and before any job of its own",
                              mpi_world.rank);
    } else {
        serving = true;
        server = pthread_self();
        code = mpi_wire_tell(0, (mpi_header){.kind = MESSAGE_READY}, NULL);
    }
    mpi_world_unlock();
    return code;
}

int mpi_serve(void)
{
    const size_t size = mpi_host->transport->desk_size;
    void *desk = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (desk == MAP_FAILED)
        return mpi_host->fail(PLAIT_ENOMEM, "out of memory for a worker on mpi");
    plait_worker worker = {.size = sizeof worker, .desk = desk, .poll = poll_notes};
    int code = begin();
    if (code == PLAIT_OK)
        code = serve_until_stopped(&worker);
    if (code == PLAIT_OK) {
        while (jobs != NULL)
            drop(&jobs);
        while (args != NULL)
            drop(&args);
    }
    munmap(desk, size);
    return code;
}

static int go_away(const char *why)
{
    if (away != NULL)
        return PLAIT_OK;
    away = why;
    return mpi_wire_tell(0, (mpi_header){.kind = MESSAGE_AWAY}, why);
}

int mpi_serve_refuse(void)
{
    if (serving)
        return mpi_host->fail(PLAIT_EUNSUPPORTED,
                              "rank %d is a worker, and only rank 0 can start a job on mpi; choose "
                              "another backend here",
                              mpi_world.rank);
    go_away("runs the program instead of serving" ADVICE);
    return mpi_host->fail(PLAIT_EBACKEND, "rank %d %s", mpi_world.rank, away);
}

bool mpi_serve_leave(void)
{
    if (stopped)
        return true;
    int code = go_away(serving ? "ended while it served: an item may not call exit on mpi"
                               : "ended without serving" ADVICE);
    if (code == PLAIT_OK && running != NULL)
        code = fault(running->name, PLAIT_ECRASHED, away);
    for (double active = mpi_host->now(); code == PLAIT_OK && !stopped;) {
        mpi_message message;
        double nap = 0;
        code = step(&message, &active, &nap);
        free(message.data);
        if (nap >= 0)
            mpi_wire_sleep(nap);
    }
    return code == PLAIT_OK && say_bye() == PLAIT_OK;
}
