/* The process that takes chunks from the server, runs them, and answers. */
#include "args.h"
#include "scripts.h"
#include "worker.h"

#include "common/errors.h"
#include "common/fd.h"
#include "common/futex.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG_ANSWERED = 1, TAG_NEW, TAG_OWN, TAG_INBOX };
enum { SENDINGS_MAX = 5, BLOCK_SECONDS = 1 };
/* Printed text waits here while the caller's inbox has more entries than this. */
enum { INBOX_MAX = 32 };
#define INBOX_PAUSE 2e-3

typedef struct executor {
    remote_worker *worker;
    remote_conn conn;
    char queues[2][REMOTE_KEY_MAX]; /* its own, and the pool's */
    /* An entry can be ours without our having seen it: a connection dropped as it was handed over,
     * or both queues gave one at once. So we read our pending entries now and then. */
    double look_back_at;
    unsigned sent_on; /* the connection that the answer last went out on */
    unsigned sendings;
    bool printing;        /* part of the chunk's printed text is on the server */
    double crowded_since; /* when the caller's inbox was first seen full, or 0 */

    plait_worker hosted;
    plait_loaded *loaded;
    uint64_t caller; /* whose job is loaded, or 0 */
    uint64_t session;
    remote_args args;
} executor;

static bool has_answer(const executor *self)
{
    return self->worker->answer.chunk.entry[0] != '\0';
}

/* Sends the next part of what the chunk has printed, or waits for room. False once all is sent. */
static bool send_printed(executor *self)
{
    remote_worker *worker = self->worker;
    const remote_chunk *chunk = &worker->answer.chunk;
    const char *root = worker->config.server.root;
    if (!chunk->captures || worker->answer.kind != REMOTE_REPLY)
        return false;
    if (!self->printing)
        remote_capture_rewind(&worker->capture);
    self->printing = true;
    remote_message message = {.kind = REMOTE_PRINTED,
                              .caller = chunk->caller,
                              .session = chunk->session,
                              .ticket = chunk->ticket};
    /* A caller that has died must not keep the worker. */
    if (self->crowded_since != 0 &&
        remote_host->now() - self->crowded_since < worker->config.times.timeout) {
        pl_sleep(INBOX_PAUSE);
    } else if (remote_capture_next(&worker->capture, &message.value, &message.body)) {
        remote_conn_send_message(&self->conn, REMOTE_UNTAGGED, &message, (plait_bytes){0},
                                 "XADD %sinbox:" REMOTE_ID " * m", root, chunk->caller);
        remote_conn_send(&self->conn, REMOTE_UNTAGGED,
                         "PEXPIRE %sinbox:" REMOTE_ID " %" PRIu64 " NX", root, chunk->caller,
                         chunk->expiry);
    } else {
        return false;
    }
    remote_conn_send(&self->conn, (remote_tag){TAG_INBOX, 0}, "XLEN %sinbox:" REMOTE_ID, root,
                     chunk->caller);
    return true;
}

static void send_answer(executor *self)
{
    const remote_answer *answer = &self->worker->answer;
    const remote_chunk *chunk = &answer->chunk;
    const char *root = self->worker->config.server.root;
    const remote_message message = {.kind = answer->kind,
                                    .caller = chunk->caller,
                                    .session = chunk->session,
                                    .ticket = chunk->ticket,
                                    .value = (uint64_t)answer->code,
                                    .body = answer->body};
    if (answer->kind == REMOTE_REPLY && remote_message_size(&message) > REMOTE_MESSAGE_MAX) {
        remote_answer_with(self->worker, REMOTE_REFUSED, PLAIT_ELIMIT,
                           "has results of %zu bytes, past the remote backend's limit of 256 MiB",
                           answer->body.size);
        send_answer(self);
        return;
    }
    if (answer->kind == REMOTE_REPLY) {
        remote_conn_send_message(&self->conn, REMOTE_UNTAGGED, &message, (plait_bytes){0},
                                 "XADD %sinbox:" REMOTE_ID " * m", root, chunk->caller);
        remote_conn_send(&self->conn, REMOTE_UNTAGGED,
                         "PEXPIRE %sinbox:" REMOTE_ID " %" PRIu64 " NX", root, chunk->caller,
                         chunk->expiry);
    } else if (answer->kind != 0) {
        /* A script, which even a full server runs. */
        remote_conn_send_message(&self->conn, REMOTE_UNTAGGED, &message, (plait_bytes){0},
                                 "EVAL %s 1 %s inbox:" REMOTE_ID " %" PRIu64 " 0",
                                 remote_append_script, root, chunk->caller, chunk->expiry);
    }
    /* In this order, an entry is never left behind unpending, where it would look queued. */
    const char *queue = self->queues[chunk->pinned ? 0 : 1];
    remote_conn_send(&self->conn, REMOTE_UNTAGGED, "XDEL %s %s", queue, chunk->entry);
    remote_conn_send(&self->conn, (remote_tag){TAG_ANSWERED, 0}, "XACK %s workers %s", queue,
                     chunk->entry);
}

static void ask_for_chunk(executor *self)
{
    const char *name = self->worker->name;
    if (remote_host->now() >= self->look_back_at)
        remote_conn_send(&self->conn, (remote_tag){TAG_OWN, 0},
                         "XREADGROUP GROUP workers %s COUNT 1 STREAMS %s %s 0 0", name,
                         self->queues[0], self->queues[1]);
    else
        remote_conn_send(&self->conn, (remote_tag){TAG_NEW, 0},
                         "XREADGROUP GROUP workers %s COUNT 1 BLOCK %d STREAMS %s %s > >", name,
                         BLOCK_SECONDS * 1000, self->queues[0], self->queues[1]);
}

static void unload(executor *self)
{
    if (self->caller != 0)
        remote_host->transport->job_free(self->loaded);
    self->loaded = NULL;
    self->caller = 0;
}

/* Returns false with the answer made. */
static bool load(executor *self, const remote_message *chunk)
{
    if (self->caller != 0 && self->caller == chunk->caller && self->session == chunk->session)
        return true;
    unload(self);
    plait_bytes arg;
    const int code = remote_args_get(&self->args, &self->conn, chunk, &arg);
    if (code == PLAIT_ENOTFOUND || code == PLAIT_AGAIN)
        remote_answer_with(self->worker, REMOTE_RETURNED, PLAIT_OK, "could not get the arg");
    else if (code != PLAIT_OK)
        remote_answer_with(self->worker, REMOTE_REFUSED, code, "cannot get the job's arg: %s",
                           remote_host->last_error()->message);
    if (code != PLAIT_OK)
        return false;
    /* If it fails, `run` replies with the reason. */
    (void)remote_host->transport->job_load(&self->loaded, chunk->job, arg);
    self->caller = chunk->caller;
    self->session = chunk->session;
    return true;
}

static void copy_label(char to[REMOTE_LABEL_MAX], const char *label)
{
    const size_t size = remote_label_size(label);
    if (size > 0)
        memcpy(to, label, size);
    to[size] = '\0';
}

static void show(remote_shown *shown, const plait_chunk_info *info)
{
    copy_label(shown->label, info->label);
    copy_label(shown->task, info->task);
    shown->index = info->index;
    shown->count = info->count;
    shown->since = remote_host->now();
}

/* Tells the monitor of the chunk, and the desk of its notes. False if it is not to be run. */
static bool take_up(const executor *self, const remote_message *chunk, const plait_chunk_info *info)
{
    remote_shared *shared = self->worker->shared;
    remote_shared_lock(shared);
    const remote_note *note = remote_shared_note(shared, chunk->caller, chunk->session);
    const uint64_t latest = note != NULL && note->value > chunk->value ? note->value : chunk->value;
    const bool wanted = !shared->quitting && (note == NULL || !note->stop);
    if (self->caller != chunk->caller || self->session != chunk->session)
        remote_host->transport->note(self->worker->desk, 0);
    if (latest != 0)
        remote_host->transport->note(self->worker->desk, latest);
    shared->held = self->worker->answer.chunk;
    show(&shared->shown, info);
    shared->running = wanted;
    shared->chunks++;
    remote_shared_unlock(shared);
    return wanted;
}

static void run_loaded(executor *self, const remote_message *chunk)
{
    remote_worker *worker = self->worker;
    remote_answer *answer = &worker->answer;
    int number = answer->chunk.captures ? remote_capture_begin(&worker->capture) : 0;
    if (number == 0) {
        if (remote_host->transport->run(self->loaded, &self->hosted, chunk->body, &answer->body) !=
            PLAIT_OK)
            remote_answer_with(worker, REMOTE_REFUSED, PLAIT_EBACKEND, "refused a chunk: %s",
                               remote_host->last_error()->message);
        number = answer->chunk.captures ? remote_capture_end(&worker->capture) : 0;
    }
    if (number != 0)
        remote_answer_with(worker, REMOTE_REFUSED, PLAIT_EBACKEND,
                           "cannot keep what items print in a file in \"%s\" (TMPDIR): %s",
                           pl_temporary_directory(), pl_strerror(number));
}

static void run_chunk(executor *self, const remote_message *chunk)
{
    remote_worker *worker = self->worker;
    remote_answer *answer = &worker->answer;
    answer->chunk.caller = chunk->caller;
    answer->chunk.session = chunk->session;
    answer->chunk.ticket = chunk->ticket;
    answer->chunk.expiry = chunk->expiry;
    answer->kind = REMOTE_REPLY;
    plait_chunk_info info = {.size = sizeof info};
    remote_host->transport->describe(chunk->job, chunk->body, &info);
    answer->chunk.captures = info.captures != 0;
    if (!take_up(self, chunk, &info)) {
        unload(self);
        remote_answer_with(worker, REMOTE_RETURNED, PLAIT_OK, "was stopped");
    } else if (load(self, chunk)) {
        run_loaded(self, chunk);
    }
    remote_shared_lock(worker->shared);
    worker->shared->running = false;
    remote_shared_unlock(worker->shared);
}

static void take_entries(executor *self, const redisReply *reply, bool looked_back)
{
    size_t stream = 0;
    remote_entry entry = {0};
    while (stream < remote_reply_count(reply) &&
           !remote_reply_entry(remote_reply_entries(reply, stream), 0, &entry))
        stream++;
    if (stream == remote_reply_count(reply)) {
        if (looked_back)
            self->look_back_at = remote_host->now() + (double)BLOCK_SECONDS;
        return;
    }
    if (remote_reply_count(reply) > 1)
        self->look_back_at = 0;
    const char *queue = remote_reply_text(remote_reply_at(reply, stream), 0);
    remote_answer *answer = &self->worker->answer;
    answer->kind = 0;
    answer->code = PLAIT_OK;
    answer->chunk = (remote_chunk){.pinned = queue != NULL && strcmp(queue, self->queues[0]) == 0};
    memcpy(answer->chunk.entry, entry.id, sizeof entry.id);
    self->sendings = self->sent_on = 0;
    if (entry.problem == NULL && entry.message.kind == REMOTE_CHUNK)
        run_chunk(self, &entry.message);
    else
        remote_host->log(PLAIT_LOG_WARNING, "a chunk from the server was refused: %s",
                         entry.problem != NULL ? entry.problem : "it is another kind of message");
}

/* Returns for how long it has been so. */
static double set_offline(const executor *self, bool offline)
{
    remote_shared *shared = self->worker->shared;
    if (!offline && shared->offline_since == 0)
        return 0;
    const double now = remote_host->now();
    remote_shared_lock(shared);
    if (!offline || shared->offline_since == 0)
        shared->offline_since = offline ? now : 0;
    remote_shared_unlock(shared);
    return offline ? now - shared->offline_since : 0;
}

static void take_reply(executor *self, remote_tag tag, const redisReply *reply)
{
    remote_shared *shared = self->worker->shared;
    if (tag.kind == TAG_INBOX) {
        if (reply->type != REDIS_REPLY_INTEGER || reply->integer <= INBOX_MAX)
            self->crowded_since = 0;
        else if (self->crowded_since == 0)
            self->crowded_since = remote_host->now();
    } else if (tag.kind == TAG_ANSWERED) {
        if (self->printing)
            remote_capture_clear(&self->worker->capture);
        self->printing = false;
        self->crowded_since = 0;
        self->worker->answer.chunk.entry[0] = '\0';
        remote_shared_lock(shared);
        shared->held = (remote_chunk){0};
        remote_shared_unlock(shared);
    } else if (tag.kind != 0) {
        set_offline(self, false);
        take_entries(self, reply, tag.kind == TAG_OWN);
    }
}

/* A reply that the server will not take must not be sent for ever. */
static bool is_reply_refused(executor *self)
{
    const remote_conn *conn = &self->conn;
    if (!has_answer(self) || self->worker->answer.kind != REMOTE_REPLY)
        return false;
    if (conn->code != PLAIT_AGAIN)
        return conn->code != PLAIT_ECONFIG;
    if (conn->dialed != self->sent_on && conn->cut_off)
        self->sendings++;
    self->sent_on = conn->dialed;
    return self->sendings >= SENDINGS_MAX;
}

static int recover(executor *self)
{
    remote_worker *worker = self->worker;
    self->look_back_at = 0;
    self->printing = false;
    if (is_reply_refused(self)) {
        const int code = remote_conn_raise(&self->conn, PLAIT_EBACKEND);
        remote_answer_with(worker, REMOTE_REFUSED, code, "cannot store results of %zu bytes: %s",
                           worker->answer.body.size, remote_host->last_error()->message);
        return PLAIT_OK;
    }
    if (set_offline(self, true) > worker->config.times.timeout &&
        atomic_load(&worker->shared->draining))
        return remote_conn_raise(&self->conn, PLAIT_EBACKEND);
    return remote_conn_recover(&self->conn);
}

static int work(executor *self)
{
    remote_worker *worker = self->worker;
    for (int drain = worker->drain[0];;) {
        const int code = self->conn.code == PLAIT_OK ? PLAIT_OK : recover(self);
        const bool draining = atomic_load(&worker->shared->draining);
        if (code != PLAIT_OK || (draining && !has_answer(self)))
            return code;
        if (remote_conn_pending(&self->conn) == 0 && !(has_answer(self) && send_printed(self))) {
            if (has_answer(self))
                send_answer(self);
            if (!draining)
                ask_for_chunk(self);
        }
        remote_tag tag;
        redisReply *reply =
            remote_conn_await(&self->conn, &tag, PLAIT_FOREVER, draining ? -1 : drain);
        if (reply != NULL)
            take_reply(self, tag, reply);
        else if (self->conn.code == PLAIT_OK && remote_conn_pending(&self->conn) > 0)
            drain = -1; /* it stays readable, or an item has closed it: stop watching */
        remote_reply_free(reply);
    }
}

int remote_execute(remote_worker *worker, int code)
{
    executor self = {.worker = worker,
                     .hosted = {.size = sizeof self.hosted, .desk = worker->desk}};
    const char *root = worker->config.server.root;
    snprintf(self.queues[0], REMOTE_KEY_MAX, "%squeue:" REMOTE_ID ":%s", root, worker->pool.id,
             worker->name);
    snprintf(self.queues[1], REMOTE_KEY_MAX, "%squeue:" REMOTE_ID, root, worker->pool.id);
    remote_conn_init(&self.conn, &worker->config, BLOCK_SECONDS);
    self.conn.reached = true;

    if (code == PLAIT_OK)
        code = work(&self);
    if (code != PLAIT_OK) {
        snprintf(worker->shared->error, sizeof worker->shared->error, "%s",
                 remote_host->last_error()->message);
        worker->shared->code = code;
    }
    remote_conn_free(&self.conn);
    unload(&self);
    return code;
}
