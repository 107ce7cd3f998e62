/* The monitor's connection: heartbeats go out, and callers' notes come in. */
#include "scripts.h"
#include "worker.h"

#include "common/clock.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { TAG_BEAT = 1, TAG_NOTES };
#define LONGEST_BEAT 1.0

void remote_heart_init(remote_heart *heart, remote_worker *worker)
{
    *heart = (remote_heart){.worker = worker, .cursor = "0", .until = PLAIT_FOREVER};
    remote_conn_init(&heart->conn, &worker->config, LONGEST_BEAT);
}

static bool same_chunk(const remote_chunk *a, const remote_chunk *b)
{
    return a->caller == b->caller && a->session == b->session && a->ticket == b->ticket;
}

/* Under the shared lock, which keeps the executor from moving on to another chunk. */
static void stop_executor(const remote_heart *heart)
{
    remote_shared *shared = heart->worker->shared;
    if (shared->running && heart->executor != NULL) {
        shared->stopped = true;
        remote_host->keeper->process_kill(heart->executor);
    }
}

static const char *state_of(const remote_worker *worker)
{
    const remote_shared *shared = worker->shared;
    if (shared->offline_since != 0 &&
        remote_host->now() - shared->offline_since > worker->config.times.lease)
        return "offline";
    if (atomic_load(&shared->draining))
        return "draining";
    return shared->running ? "busy" : "idle";
}

static void beat(remote_heart *heart)
{
    const remote_worker *worker = heart->worker;
    const remote_times *times = &worker->config.times;
    remote_shared *shared = worker->shared;
    /* The server hands chunks even to an executor that is stopped. One that a debugger holds sends
     * no signal when it dies, and that is what wakes the monitor. */
    if (heart->executor != NULL && remote_host->keeper->process_ended(heart->executor, 1))
        raise(SIGCHLD);
    remote_shared_lock(shared);
    const remote_chunk held = shared->running ? shared->held : (remote_chunk){0};
    const remote_shown shown = shared->shown;
    const uint64_t chunks = shared->chunks;
    const char *state = state_of(worker);
    remote_shared_unlock(shared);

    if (!same_chunk(&held, &heart->told))
        heart->unwanted_since = 0;
    heart->told = held;
    char caller[REMOTE_ID_MAX] = "";
    if (held.ticket != 0)
        snprintf(caller, sizeof caller, REMOTE_ID, held.caller);
    const plait_bytes description = remote_pool_description(&worker->pool);
    remote_conn_send(&heart->conn, (remote_tag){TAG_BEAT, 0},
                     "EVAL %s 1 %s " REMOTE_ID " %s %lld %lld %b %s %s %ld %" PRIu64
                     " %s " REMOTE_ID ":" REMOTE_ID " " REMOTE_JOB " %b %b %" PRIu64 " %" PRIu64
                     " %lld",
                     remote_beat_script, worker->config.server.root, worker->pool.id, worker->name,
                     remote_ms(times->lease), remote_ms(times->expiry), description.data,
                     heart->described ? 0 : description.size, state, worker->host,
                     (long)worker->monitor, chunks, caller, held.session, held.ticket, held.caller,
                     held.session, shown.label, strnlen(shown.label, sizeof shown.label),
                     shown.task, strnlen(shown.task, sizeof shown.task), shown.index, shown.count,
                     remote_ms(remote_host->now() - shown.since));
    heart->beat_at = remote_host->now() + pl_sooner(times->lease / 5, LONGEST_BEAT);
}

static void beat_answered(remote_heart *heart, const redisReply *reply)
{
    const bool was_described = heart->described;
    heart->described = remote_reply_number(reply, 0) == 1;
    if (was_described && !heart->described)
        heart->beat_at = 0;

    const double now = remote_host->now();
    if (heart->told.ticket == 0 || remote_reply_number(reply, 1) != 0)
        heart->unwanted_since = 0;
    else if (heart->unwanted_since == 0)
        heart->unwanted_since = now;
    /* After a restart of the server, a live caller needs a moment to make its inbox again. */
    if (heart->unwanted_since == 0 ||
        now - heart->unwanted_since < heart->worker->config.times.lease)
        return;
    remote_host->log(PLAIT_LOG_WARNING, "stopping an item whose caller is gone");
    remote_shared *shared = heart->worker->shared;
    remote_shared_lock(shared);
    if (same_chunk(&shared->held, &heart->told))
        stop_executor(heart);
    remote_shared_unlock(shared);
}

static void take_note(const remote_heart *heart, const remote_message *message)
{
    remote_shared *shared = heart->worker->shared;
    remote_shared_lock(shared);
    remote_note *note = remote_shared_note(shared, message->caller, message->session);
    if (note == NULL) {
        note = &shared->notes[shared->note_count++ % REMOTE_NOTES_KEPT];
        *note = (remote_note){.caller = message->caller, .session = message->session};
    }
    note->stop |= message->kind == REMOTE_STOP;
    if (message->value > note->value)
        note->value = message->value;
    if (shared->running && shared->held.caller == note->caller &&
        shared->held.session == note->session) {
        if (note->stop)
            stop_executor(heart);
        else if (note->value != 0)
            remote_host->transport->note(heart->worker->desk, note->value);
    }
    remote_shared_unlock(shared);
}

static void notes_answered(remote_heart *heart, const redisReply *reply)
{
    const redisReply *entries = remote_reply_entries(reply, 0);
    remote_entry entry;
    for (size_t i = 0; remote_reply_entry(entries, i, &entry); i++) {
        memcpy(heart->cursor, entry.id, sizeof entry.id);
        if (entry.problem != NULL)
            remote_host->log(PLAIT_LOG_WARNING, "a note from the server was refused: %s",
                             entry.problem);
        else if (entry.message.kind == REMOTE_NOTE || entry.message.kind == REMOTE_STOP)
            take_note(heart, &entry.message);
    }
}

static void ask(remote_heart *heart)
{
    const double left = heart->beat_at - remote_host->now();
    if (left <= 0)
        beat(heart);
    else
        remote_conn_send(&heart->conn, (remote_tag){TAG_NOTES, 0},
                         "XREAD BLOCK %lld STREAMS %snotes:" REMOTE_ID " %s", remote_ms(left),
                         heart->worker->config.server.root, heart->worker->pool.id, heart->cursor);
}

int remote_heart_run(remote_heart *heart, int wake_fd)
{
    for (;;) {
        if (remote_conn_pending(&heart->conn) == 0)
            ask(heart);
        remote_tag tag;
        redisReply *reply = remote_conn_await(&heart->conn, &tag, heart->until, wake_fd);
        if (reply != NULL) {
            (tag.kind == TAG_BEAT ? beat_answered : notes_answered)(heart, reply);
            remote_reply_free(reply);
            if (wake_fd < 0)
                return PLAIT_OK;
        } else if (heart->conn.code == PLAIT_OK) {
            return PLAIT_OK;
        } else {
            heart->described = false;
            heart->beat_at = heart->unwanted_since = 0;
            snprintf(heart->cursor, sizeof heart->cursor, "0");
            const int code = remote_conn_recover(&heart->conn);
            if (code != PLAIT_OK)
                return code;
        }
    }
}

void remote_heart_leave(remote_heart *heart)
{
    const remote_worker *worker = heart->worker;
    /* If it is not heard, the worker's lease runs out. */
    if (heart->conn.dialed > 0 && heart->conn.failures == 0) {
        remote_conn_hang_up(&heart->conn);
        remote_conn_send(&heart->conn, REMOTE_UNTAGGED, "EVAL %s 1 %s " REMOTE_ID " %s",
                         remote_leave_script, worker->config.server.root, worker->pool.id,
                         worker->name);
        remote_reply_free(remote_conn_finish(&heart->conn));
    }
    remote_conn_free(&heart->conn);
}
