/* The monitor's connection: heartbeats go out, and callers' notes come in. */
#include "scripts.h"
#include "worker.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { TAG_BEAT = 1, TAG_NOTES };
#define LONGEST_BEAT 1.0

void rm_heart_init(rm_heart *heart, rm_worker *worker)
{
    *heart = (rm_heart){.worker = worker, .cursor = "0"};
    rm_conn_init(&heart->conn, &worker->config, LONGEST_BEAT);
}

static bool same_ticket(const rm_ticket *a, const rm_ticket *b)
{
    return a->caller == b->caller && a->session == b->session && a->number == b->number;
}

/* Under the slate's lock, which keeps the executor from moving on to another chunk. */
static void stop_executor(const rm_heart *heart)
{
    rm_slate *slate = heart->worker->slate;
    if (slate->running && heart->executor > 0) {
        slate->stopped = true;
        kill(heart->executor, SIGKILL);
    }
}

static const char *state_of(const rm_worker *worker)
{
    const rm_slate *slate = worker->slate;
    if (slate->offline_since != 0 &&
        rm_host->now() - slate->offline_since > worker->config.times.lease)
        return "offline";
    if (atomic_load(&slate->draining))
        return "draining";
    return slate->running ? "busy" : "idle";
}

static void beat(rm_heart *heart)
{
    const rm_worker *worker = heart->worker;
    const rm_times *times = &worker->config.times;
    rm_slate *slate = worker->slate;
    rm_slate_lock(slate);
    const rm_ticket held = slate->running ? slate->held : (rm_ticket){0};
    const uint64_t chunks = slate->chunks;
    const char *state = state_of(worker);
    rm_slate_unlock(slate);

    if (!same_ticket(&held, &heart->told))
        heart->unwanted_since = 0;
    heart->told = held;
    char caller[RM_ID_MAX] = "";
    if (held.number != 0)
        snprintf(caller, sizeof caller, RM_ID, held.caller);
    const plait_bytes description = rm_pool_description(&worker->pool);
    rm_conn_send(&heart->conn, (rm_tag){TAG_BEAT, 0},
                 "EVAL %s 1 %s " RM_ID " %s %lld %lld %b %s %s %ld %" PRIu64 " %s " RM_ID ":" RM_ID,
                 rm_beat_script, worker->config.server.root, worker->pool.id, worker->name,
                 rm_ms(times->lease), rm_ms(times->expiry), description.data,
                 heart->described ? 0 : description.size, state, worker->host,
                 (long)worker->monitor, chunks, caller, held.session, held.number);
    heart->beat_at = rm_host->now() + rm_min(times->lease / 5, LONGEST_BEAT);
}

static void beat_answered(rm_heart *heart, const redisReply *reply)
{
    const bool was_described = heart->described;
    heart->described = rm_reply_number(reply, 0) == 1;
    if (was_described && !heart->described)
        heart->beat_at = 0;

    const double now = rm_host->now();
    if (heart->told.number == 0 || rm_reply_number(reply, 1) != 0)
        heart->unwanted_since = 0;
    else if (heart->unwanted_since == 0)
        heart->unwanted_since = now;
    /* After a restart of the server, a live caller needs a moment to make its inbox again. */
    if (heart->unwanted_since == 0 ||
        now - heart->unwanted_since < heart->worker->config.times.lease)
        return;
    rm_host->log(PLAIT_LOG_WARNING, "stopping an item whose caller is gone");
    rm_slate *slate = heart->worker->slate;
    rm_slate_lock(slate);
    if (same_ticket(&slate->held, &heart->told))
        stop_executor(heart);
    rm_slate_unlock(slate);
}

static void take_note(const rm_heart *heart, const rm_message *message)
{
    rm_slate *slate = heart->worker->slate;
    rm_slate_lock(slate);
    rm_note *note = rm_slate_note(slate, message->caller, message->session);
    if (note == NULL) {
        note = &slate->notes[slate->note_count++ % RM_NOTES_KEPT];
        *note = (rm_note){.caller = message->caller, .session = message->session};
    }
    note->stop |= message->kind == RM_STOP;
    if (message->value > note->value)
        note->value = message->value;
    if (slate->running && slate->held.caller == note->caller &&
        slate->held.session == note->session) {
        if (note->stop)
            stop_executor(heart);
        else if (note->value != 0)
            rm_host->transport->note(heart->worker->desk, note->value);
    }
    rm_slate_unlock(slate);
}

static void notes_answered(rm_heart *heart, const redisReply *reply)
{
    const redisReply *entries = rm_reply_entries(reply, 0);
    rm_entry entry;
    for (size_t i = 0; rm_reply_entry(entries, i, &entry); i++) {
        memcpy(heart->cursor, entry.id, sizeof entry.id);
        if (entry.problem != NULL)
            rm_host->log(PLAIT_LOG_WARNING, "a note from the server was refused: %s",
                         entry.problem);
        else if (entry.message.kind == RM_NOTE || entry.message.kind == RM_STOP)
            take_note(heart, &entry.message);
    }
}

static void ask(rm_heart *heart)
{
    const double left = heart->beat_at - rm_host->now();
    if (left <= 0)
        beat(heart);
    else
        rm_conn_send(&heart->conn, (rm_tag){TAG_NOTES, 0},
                     "XREAD BLOCK %lld STREAMS %snotes:" RM_ID " %s", rm_ms(left),
                     heart->worker->config.server.root, heart->worker->pool.id, heart->cursor);
}

int rm_heart_run(rm_heart *heart, int wake_fd)
{
    for (;;) {
        if (rm_conn_pending(&heart->conn) == 0)
            ask(heart);
        rm_tag tag;
        redisReply *reply = rm_conn_await(&heart->conn, &tag, PLAIT_FOREVER, wake_fd);
        if (reply != NULL) {
            (tag.kind == TAG_BEAT ? beat_answered : notes_answered)(heart, reply);
            rm_reply_free(reply);
            if (wake_fd < 0)
                return PLAIT_OK;
        } else if (heart->conn.code == PLAIT_OK) {
            return PLAIT_OK;
        } else {
            heart->described = false;
            heart->beat_at = heart->unwanted_since = 0;
            snprintf(heart->cursor, sizeof heart->cursor, "0");
            const int code = rm_conn_recover(&heart->conn);
            if (code != PLAIT_OK)
                return code;
        }
    }
}

void rm_heart_leave(rm_heart *heart)
{
    const rm_worker *worker = heart->worker;
    /* If it is not heard, the worker's lease runs out. */
    if (heart->conn.dialed > 0 && heart->conn.failures == 0) {
        rm_conn_hang_up(&heart->conn);
        rm_conn_send(&heart->conn, RM_UNTAGGED, "EVAL %s 1 %s " RM_ID " %s", rm_leave_script,
                     worker->config.server.root, worker->pool.id, worker->name);
        rm_reply_free(rm_conn_finish(&heart->conn));
    }
    rm_conn_free(&heart->conn);
}
