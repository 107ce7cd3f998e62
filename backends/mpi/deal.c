/* Jobs on rank 0. There is no thread for the network: whichever caller looks sorts the replies for
 * all of them. */
#include "module.h"

#include <stdio.h>
#include <stdlib.h>

#define DEPTH 2 /* a rank has its next chunk at hand while rank 0 naps */

typedef struct reply {
    struct reply *next;
    mpi_message message;
} reply;

typedef struct job {
    struct job *next;
    uint64_t name;
    mpi_arg *arg;
    unsigned workers;
    int *ranks;    /* by worker */
    unsigned *ids; /* by rank: its worker number plus 1, once it has the job */
    uint64_t note;
    size_t unanswered;
    size_t borrowed; /* messages that still read the session's memory */
    double active;
    reply *replies;
    reply **replies_end;
    int fault;
    char fault_text[512];
} job;

static job *jobs;
static uint64_t last_name;

static void note_fault(job *self, const mpi_message *message)
{
    if (self->fault != PLAIT_OK)
        return;
    if (message->header.kind == MESSAGE_FAULT && message->data != NULL &&
        message->header.value != 0) {
        self->fault = (int)message->header.value;
        snprintf(self->fault_text, sizeof self->fault_text, "rank %d %.*s", message->rank,
                 (int)message->header.size, message->data);
    } else {
        self->fault = PLAIT_ENOMEM;
        snprintf(self->fault_text, sizeof self->fault_text,
                 "out of memory for a reply of %ju bytes from rank %d",
                 (uintmax_t)message->header.size, message->rank);
    }
}

static int sort_reply(const mpi_message *message)
{
    job *self = jobs;
    while (self != NULL && self->name != message->header.job)
        self = self->next;
    if (self == NULL || self->unanswered == 0 || self->ids[message->rank] == 0) {
        free(message->data);
        return mpi_world_break(PLAIT_EBACKEND, "rank %d answered a chunk that it was never sent",
                               message->rank);
    }
    self->unanswered--;
    const bool whole = message->header.kind == MESSAGE_REPLY && message->data != NULL;
    reply *kept = whole ? malloc(sizeof *kept) : NULL;
    if (kept == NULL) {
        note_fault(self, message);
        free(message->data);
        return PLAIT_OK;
    }
    *kept = (reply){.message = *message};
    *self->replies_end = kept;
    self->replies_end = &kept->next;
    return PLAIT_OK;
}

/* With the lock. Stops at this job's first reply, so that its rank soon has more work. */
static int look(job *self)
{
    int code = mpi_wire_push(&self->active);
    while (code == PLAIT_OK && self->replies == NULL) {
        mpi_message message;
        code = mpi_ranks_take(&message);
        if (code != PLAIT_OK || message.rank < 0)
            break;
        code = sort_reply(&message);
    }
    return code;
}

static reply *take_replies(job *self)
{
    reply *replies = self->replies;
    self->replies = NULL;
    self->replies_end = &self->replies;
    return replies;
}

static reply *free_reply(reply *first)
{
    reply *next = first->next;
    free(first->message.data);
    free(first);
    return next;
}

static void drop_replies(job *self)
{
    for (reply *next = take_replies(self); next != NULL;)
        next = free_reply(next);
}

static void free_job(job *self)
{
    free(self->ranks);
    free(self->ids);
    free(self);
}

/* Returns with the lock if every rank serves. */
static int await_ranks(job *self, plait_session *session)
{
    const double began = mpi_host->now();
    for (;;) {
        int waited = 0;
        int code = mpi_world_lock();
        if (code != PLAIT_OK)
            return code;
        code = mpi_world_check_thread();
        if (code == PLAIT_OK)
            code = mpi_world.rank == 0 ? look(self) : mpi_serve_refuse();
        if (code == PLAIT_OK)
            code = mpi_ranks_check(&waited);
        if (code == PLAIT_OK && waited == 0)
            return PLAIT_OK;
        mpi_world_unlock();
        if (code != PLAIT_OK)
            return code;
        if (mpi_host->now() - began > mpi_world.timeout)
            return mpi_host->fail(
                PLAIT_ETIMEOUT,
                "rank %d did not call plait_serve within %g s (mpi.timeout); call "
                "it when plait_is_worker returns 1",
                waited, mpi_world.timeout);
        if (mpi_host->transport->poll(session, NULL, 0, mpi_wire_nap(began, false)) < 0)
            return mpi_host->last_error()->code;
    }
}

int mpi_deal_open(plait_session *session)
{
    plait_value capacity;
    job *self = calloc(1, sizeof *self);
    if (self == NULL)
        return mpi_host->fail(PLAIT_ENOMEM, "out of memory for a job on mpi");
    self->replies_end = &self->replies;
    int code = mpi_host->setting("mpi.arg_cache", &capacity);
    if (code == PLAIT_OK)
        code = await_ranks(self, session);
    if (code != PLAIT_OK) {
        free_job(self);
        return code;
    }

    const unsigned serving = (unsigned)mpi_world.size - 1;
    self->workers = mpi_host->transport->workers(session, serving);
    self->ranks = calloc(self->workers, sizeof *self->ranks);
    self->ids = calloc((size_t)mpi_world.size, sizeof *self->ids);
    if (self->ranks == NULL || self->ids == NULL) {
        mpi_world_unlock();
        free_job(self);
        return mpi_host->fail(PLAIT_ENOMEM, "out of memory for a job on mpi");
    }
    mpi_ranks_lend(self->ranks, self->workers);
    self->name = ++last_name;
    self->arg = mpi_arg_use(session->arg, (size_t)capacity.integer);
    self->next = jobs;
    jobs = self;
    mpi_world_unlock();

    session->workers = self->workers;
    session->depth = DEPTH;
    session->state = self;
    return PLAIT_OK;
}

static int send_note(const job *self, int rank)
{
    return mpi_wire_tell(
        rank, (mpi_header){.kind = MESSAGE_NOTE, .job = self->name, .value = self->note}, NULL);
}

static int send_job(const plait_session *session, unsigned worker)
{
    job *self = session->state;
    const int rank = self->ranks[worker];
    mpi_header header = {.kind = MESSAGE_JOB, .job = self->name};
    int code = self->arg != NULL ? mpi_arg_send(self->arg, rank, &header.value) : PLAIT_OK;
    if (code == PLAIT_OK)
        code = mpi_wire_post(rank, header, self->arg != NULL ? (plait_bytes){0} : session->arg,
                             session->job, &self->borrowed);
    if (code != PLAIT_OK)
        return code;
    self->ids[rank] = worker + 1;
    return self->note != 0 ? send_note(self, rank) : PLAIT_OK;
}

int mpi_deal_send(plait_session *session, const plait_chunk *chunk)
{
    job *self = session->state;
    const int rank = self->ranks[chunk->worker];
    int code = mpi_world_lock();
    if (code != PLAIT_OK)
        return code;
    if (self->ids[rank] == 0)
        code = send_job(session, chunk->worker);
    if (code == PLAIT_OK)
        code = mpi_wire_post(rank, (mpi_header){.kind = MESSAGE_CHUNK, .job = self->name},
                             chunk->head, chunk->body, &self->borrowed);
    if (code == PLAIT_OK)
        self->unanswered++;
    self->active = mpi_host->now();
    mpi_world_unlock();
    return code;
}

static int deliver(plait_session *session, reply *replies, int code)
{
    job *self = session->state;
    for (; replies != NULL; replies = free_reply(replies)) {
        const mpi_message *message = &replies->message;
        if (code == PLAIT_OK)
            code = mpi_host->transport->deliver(
                session, self->ids[message->rank] - 1,
                (plait_bytes){message->data, (size_t)message->header.size});
    }
    self->active = mpi_host->now();
    return code;
}

int mpi_deal_wait(plait_session *session)
{
    job *self = session->state;
    for (;;) {
        int code = mpi_world_lock();
        if (code != PLAIT_OK)
            return code;
        code = look(self);
        reply *replies = take_replies(self);
        if (code == PLAIT_OK && replies == NULL && self->fault != PLAIT_OK)
            code = mpi_host->fail(self->fault, "%s", self->fault_text);
        const double nap = mpi_wire_nap(self->active, mpi_wire_sending());
        mpi_world_unlock();
        if (code != PLAIT_OK || replies != NULL)
            return deliver(session, replies, code);
        if (nap > 0)
            return mpi_host->transport->poll(session, NULL, 0, nap) < 0
                       ? mpi_host->last_error()->code
                       : PLAIT_OK;
        mpi_wire_sleep(0);
    }
}

static void raise_note(job *self, uint64_t note)
{
    if (note <= self->note)
        return;
    self->note = note;
    for (unsigned i = 0; i < self->workers; i++)
        if (self->ids[self->ranks[i]] != 0)
            send_note(self, self->ranks[i]);
}

void mpi_deal_notify(plait_session *session, uint64_t note)
{
    if (mpi_world_lock() != PLAIT_OK)
        return;
    raise_note(session->state, note);
    mpi_world_unlock();
}

void mpi_deal_cancel_all(void)
{
    for (job *each = jobs; each != NULL; each = each->next)
        raise_note(each, PLAIT_NOTE_CANCEL);
}

/* Returns with the lock once no rank runs the job's items, unless MPI is gone. */
static bool await_answers(job *self)
{
    while (mpi_world_lock() == PLAIT_OK) {
        drop_replies(self);
        if (self->unanswered == 0 && self->borrowed == 0)
            return true;
        look(self);
        const double nap =
            self->replies != NULL ? 0 : mpi_wire_nap(self->active, mpi_wire_sending());
        mpi_world_unlock();
        mpi_wire_sleep(nap);
    }
    return false;
}

void mpi_deal_close(plait_session *session)
{
    job *self = session->state;
    /* Once MPI is gone, nothing reads the list of jobs again. */
    if (await_answers(self)) {
        for (unsigned i = 0; i < self->workers; i++)
            if (self->ids[self->ranks[i]] != 0)
                mpi_wire_tell(self->ranks[i],
                              (mpi_header){.kind = MESSAGE_CLOSE, .job = self->name}, NULL);
        mpi_ranks_return(self->ranks, self->workers);
        mpi_arg_done(self->arg, self->fault != PLAIT_OK);
        job **at = &jobs;
        while (*at != self)
            at = &(*at)->next;
        *at = self->next;
        mpi_world_unlock();
    }
    drop_replies(self);
    free_job(self);
}
