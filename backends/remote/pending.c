/* Posts a job's chunks, and takes in what workers answer. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One read takes many replies only while they are small. */
enum { READ_MAX = 64, SMALL_MESSAGE = 1 << 16 };

static remote_message message_of(const remote_job *job, const plait_chunk *chunk)
{
    const plait_bytes arg = job->session->arg;
    return (remote_message){.kind = REMOTE_CHUNK,
                            .caller = job->client->id,
                            .session = job->number,
                            .ticket = chunk->ticket,
                            .value = job->note,
                            .expiry = (uint64_t)remote_ms(job->client->config.times.expiry),
                            .arg_size = arg.size,
                            .job = job->session->job,
                            .arg = remote_arg_is_inline(arg.size)
                                       ? arg
                                       : (plait_bytes){job->upload.digest, REMOTE_DIGEST_SIZE},
                            .body = chunk->head};
}

/* The worker that a chunk is pinned to. 0, for any worker, if it is not or that one has gone. */
static uint64_t worker_for(const remote_job *job, const plait_chunk *chunk)
{
    if ((chunk->flags & PLAIT_CHUNK_PINNED) == 0 || chunk->worker >= job->first_count)
        return 0;
    const remote_pool *pool = &job->client->pool;
    for (size_t i = 0; i < pool->count; i++)
        if (pool->workers[i] == job->first_workers[chunk->worker])
            return pool->workers[i];
    return 0;
}

int remote_pending_add(remote_job *job, const plait_chunk *chunk)
{
    const remote_message message = message_of(job, chunk);
    const size_t size = remote_message_size(&message) + chunk->body.size;
    if (size > REMOTE_MESSAGE_MAX)
        return remote_host->fail(
            PLAIT_ELIMIT,
            "a chunk of %zu bytes is past the remote backend's limit of 256 MiB; "
            "use smaller items or a smaller batch",
            size);
    if (!remote_grow(&job->pending, job->count, &job->capacity, sizeof *job->pending))
        return remote_fail_memory();
    job->pending[job->count++] =
        (remote_pending){.chunk = *chunk, .pinned = worker_for(job, chunk)};
    return PLAIT_OK;
}

void remote_pending_queue(const remote_job *job, const remote_pending *pending,
                          char key[REMOTE_KEY_MAX])
{
    snprintf(key, REMOTE_KEY_MAX,
             pending->pinned != 0 ? "%squeue:" REMOTE_ID ":" REMOTE_ID : "%squeue:" REMOTE_ID,
             remote_job_root(job), job->client->pool.id, pending->pinned);
}

/* A small chunk can go out in one write with the next read, which is most of a short job's time. */
static remote_conn *conn_for(remote_client *client, size_t size)
{
    const remote_conn *waits = &client->waits;
    const bool is_free = !client->reading && waits->fd >= 0 && waits->greetings == 0;
    return is_free && size <= SMALL_MESSAGE ? &client->waits : &client->commands;
}

static int post(remote_job *job, remote_pending *pending)
{
    if (pending->postings++ == REMOTE_POSTINGS_MAX)
        return remote_host->fail(
            PLAIT_EBACKEND,
            "the server %s lost a chunk %d times; check that it does not evict "
            "keys, and its client-query-buffer-limit",
            job->client->config.server.url.shown, REMOTE_POSTINGS_MAX);
    job->strays |= pending->postings > 1;
    pending->stage = REMOTE_POSTING;
    pending->posting = ++job->client->serial;
    pending->posted_at = remote_host->now();
    pending->doubted = 0;
    char queue[REMOTE_KEY_MAX];
    remote_pending_queue(job, pending, queue);
    const remote_message message = message_of(job, &pending->chunk);
    remote_conn *conn = conn_for(job->client, message.body.size + pending->chunk.body.size);
    pending->conn = conn;
    /* Only scripts make a queue, which gives it a group and an expiry. */
    remote_conn_send_message(conn, (remote_tag){REMOTE_TAG_POST, pending->posting}, &message,
                             pending->chunk.body, "XADD %s NOMKSTREAM * m", queue);
    return PLAIT_OK;
}

int remote_pending_post(remote_job *job)
{
    if (!job->ready || !job->upload.stored)
        return PLAIT_OK;
    size_t room = remote_share_chunks(&job->share);
    if (room < job->count)
        for (size_t i = 0; room > 0 && i < job->count; i++)
            room -= job->pending[i].stage != REMOTE_UNSENT;
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && room > 0 && i < job->count; i++)
        if (job->pending[i].stage == REMOTE_UNSENT) {
            code = post(job, &job->pending[i]);
            room--;
        }
    return code;
}

remote_pending *remote_pending_posted_as(remote_job *job, uint64_t posting)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->pending[i].posting == posting && job->pending[i].stage != REMOTE_UNSENT)
            return &job->pending[i];
    return NULL;
}

void remote_pending_posted(remote_job *job, uint64_t posting, const redisReply *reply)
{
    remote_pending *pending = remote_pending_posted_as(job, posting);
    if (pending == NULL)
        return;
    pending->stage = REMOTE_POSTED;
    /* If there was no queue, the audit finds that the entry does not exist. */
    if (reply->type != REDIS_REPLY_STRING || !remote_entry_id(pending->entry, reply->str))
        snprintf(pending->entry, sizeof pending->entry, "0-1");
}

void remote_pending_unsend(remote_job *job, const remote_conn *failed)
{
    for (size_t i = 0; i < job->count; i++)
        if (failed == NULL
                ? job->pending[i].stage != REMOTE_UNSENT
                : job->pending[i].stage == REMOTE_POSTING && job->pending[i].conn == failed) {
            job->pending[i].stage = REMOTE_UNSENT;
            job->strays = true;
        }
}

void remote_pending_remove(remote_job *job, remote_pending *pending)
{
    const remote_pending *end = job->pending + --job->count;
    memmove(pending, pending + 1, (size_t)(end - pending) * sizeof *pending);
}

int remote_pending_lose(remote_job *job, remote_pending *pending, const char *why)
{
    const uint64_t ticket = pending->chunk.ticket;
    remote_pending_remove(job, pending);
    job->strays = true;
    return remote_host->transport->lost(job->session, ticket, 1, why);
}

void remote_pending_read(remote_job *job)
{
    remote_client *client = job->client;
    /* What was read is trimmed, so reads begin at the start. A cursor would not survive a restart.
     */
    if (job->count > 0 && !client->reading) {
        const unsigned count = client->read_many ? READ_MAX : 1;
        remote_conn_expect(&client->waits, count);
        remote_conn_send(&client->waits, (remote_tag){REMOTE_TAG_INBOX, 0},
                         "XREAD COUNT %u BLOCK %d STREAMS %sinbox:%s 0", count,
                         REMOTE_BLOCK_SECONDS * 1000, remote_job_root(job), client->name);
        client->reading = true;
    }
}

static int accept_message(remote_job *job, remote_pending *pending, const remote_message *message)
{
    const unsigned worker = pending->chunk.worker;
    char why[512] = "";
    if (message->kind == REMOTE_LOST || message->kind == REMOTE_REFUSED)
        memcpy(why, message->body.data,
               message->body.size < sizeof why ? message->body.size : sizeof why - 1);
    switch (message->kind) {
    case REMOTE_REPLY:
        job->upload.attempts = 0;
        remote_pending_remove(job, pending);
        return remote_host->transport->deliver(job->session, worker, message->body);
    case REMOTE_PRINTED:
        return remote_host->transport->printed(
            job->session, message->ticket, (message->value & REMOTE_PRINTED_ERRORS) != 0 ? 2 : 1,
            (message->value & REMOTE_PRINTED_FIRST) != 0, message->body);
    case REMOTE_RETURNED:
        pending->stage = REMOTE_UNSENT;
        job->ready = false;
        job->ask_at = 0;
        return PLAIT_OK;
    case REMOTE_LOST:
        return remote_pending_lose(job, pending, why);
    default:
        remote_pending_remove(job, pending);
        return remote_host->fail(message->value == PLAIT_ELIMIT || message->value == PLAIT_ENOMEM
                                     ? (int)message->value
                                     : PLAIT_EBACKEND,
                                 "%s", why[0] != '\0' ? why : "a worker's answer makes no sense");
    }
}

static int accept_entry(remote_job *job, const remote_entry *entry)
{
    if (entry->problem != NULL)
        return job->closing
                   ? PLAIT_OK
                   : remote_host->fail(PLAIT_EBACKEND,
                                       "a message from the server %s was refused: %s",
                                       job->client->config.server.url.shown, entry->problem);
    for (size_t i = 0; entry->message.session == job->number && i < job->count; i++) {
        if (job->pending[i].chunk.ticket != entry->message.ticket)
            continue;
        if (!job->closing)
            return accept_message(job, &job->pending[i], &entry->message);
        if (entry->message.kind != REMOTE_PRINTED)
            remote_pending_remove(job, &job->pending[i]);
        break;
    }
    return PLAIT_OK;
}

int remote_pending_received(remote_job *job, const redisReply *reply)
{
    remote_client *client = job->client;
    client->reading = false;
    const redisReply *entries = remote_reply_entries(reply, 0);
    remote_entry entry = {0};
    size_t largest = 0;
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < remote_reply_count(entries); i++) {
        if (!remote_reply_entry(entries, i, &entry)) {
            remote_conn_bad_reply(&client->waits);
            return PLAIT_OK;
        }
        job->received++;
        if (entry.problem == NULL && entry.message.body.size > largest)
            largest = entry.message.body.size;
        code = accept_entry(job, &entry);
    }
    if (entry.id[0] == '\0')
        return code;
    char *dash;
    const unsigned long long time = strtoull(entry.id, &dash, 10);
    remote_conn_send(&client->waits, REMOTE_UNTAGGED, "XTRIM %sinbox:%s MINID %llu-%llu",
                     remote_job_root(job), client->name, time, strtoull(dash + 1, NULL, 10) + 1);
    client->read_many = largest <= SMALL_MESSAGE;
    /* A small trim can go out with the next read, which saves a write. */
    if (largest > SMALL_MESSAGE)
        remote_conn_flush(&client->waits);
    return code;
}
