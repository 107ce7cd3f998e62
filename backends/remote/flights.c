/* Posts a job's chunks, and takes in what workers answer. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One read takes many replies only while they are small. */
enum { READ_MAX = 64, SMALL_MESSAGE = 1 << 16 };

static rm_message message_of(const rm_job *job, const plait_chunk *chunk)
{
    const plait_bytes arg = job->session->arg;
    return (rm_message){
        .kind = RM_CHUNK,
        .caller = job->client->id,
        .session = job->number,
        .ticket = chunk->ticket,
        .value = job->note,
        .expiry = (uint64_t)rm_ms(job->client->config.times.expiry),
        .arg_size = arg.size,
        .job = job->session->job,
        .arg = rm_arg_is_inline(arg.size) ? arg : (plait_bytes){job->upload.digest, RM_DIGEST_SIZE},
        .body = chunk->head};
}

/* 0 for any. A chunk whose worker has gone goes to another. */
static uint64_t worker_for(const rm_job *job, const plait_chunk *chunk)
{
    if ((chunk->flags & PLAIT_CHUNK_PINNED) == 0 || chunk->worker >= job->first_count)
        return 0;
    const rm_pool *pool = &job->client->pool;
    for (size_t i = 0; i < pool->count; i++)
        if (pool->workers[i] == job->first_workers[chunk->worker])
            return pool->workers[i];
    return 0;
}

int rm_flights_add(rm_job *job, const plait_chunk *chunk)
{
    const rm_message message = message_of(job, chunk);
    const size_t size = rm_message_size(&message) + chunk->body.size;
    if (size > RM_MESSAGE_MAX)
        return rm_host->fail(PLAIT_ELIMIT,
                             "a chunk of %zu bytes is past the remote backend's limit of 256 MiB; "
                             "use smaller items or a smaller batch",
                             size);
    if (!rm_grow(&job->flights, job->count, &job->capacity, sizeof *job->flights))
        return rm_fail_memory();
    job->flights[job->count++] = (rm_flight){.chunk = *chunk, .pinned = worker_for(job, chunk)};
    return PLAIT_OK;
}

void rm_flight_queue(const rm_job *job, const rm_flight *flight, char key[RM_KEY_MAX])
{
    snprintf(key, RM_KEY_MAX, flight->pinned != 0 ? "%squeue:" RM_ID ":" RM_ID : "%squeue:" RM_ID,
             rm_job_root(job), job->client->pool.id, flight->pinned);
}

/* A small chunk can go out in one write with the next read, which is most of a short job's time. */
static rm_conn *conn_for(rm_client *client, size_t size)
{
    const rm_conn *waits = &client->waits;
    const bool is_free = !client->reading && waits->fd >= 0 && waits->greetings == 0;
    return is_free && size <= SMALL_MESSAGE ? &client->waits : &client->commands;
}

static int post(rm_job *job, rm_flight *flight)
{
    if (flight->postings++ == RM_POSTINGS_MAX)
        return rm_host->fail(PLAIT_EBACKEND,
                             "the server %s lost a chunk %d times; check that it does not evict "
                             "keys, and its client-query-buffer-limit",
                             job->client->config.server.url.shown, RM_POSTINGS_MAX);
    job->strays |= flight->postings > 1;
    flight->stage = RM_POSTING;
    flight->posting = ++job->client->serial;
    flight->posted_at = rm_host->now();
    flight->doubted = 0;
    char queue[RM_KEY_MAX];
    rm_flight_queue(job, flight, queue);
    const rm_message message = message_of(job, &flight->chunk);
    rm_conn *conn = conn_for(job->client, message.body.size + flight->chunk.body.size);
    flight->conn = conn;
    /* Only scripts make a queue, which gives it a group and an expiry. */
    rm_conn_send_message(conn, (rm_tag){RM_TAG_POST, flight->posting}, &message, flight->chunk.body,
                         "XADD %s NOMKSTREAM * m", queue);
    return PLAIT_OK;
}

int rm_flights_post(rm_job *job)
{
    int code = PLAIT_OK;
    if (job->ready && job->upload.stored)
        for (size_t i = 0; code == PLAIT_OK && i < job->count; i++)
            if (job->flights[i].stage == RM_UNSENT)
                code = post(job, &job->flights[i]);
    return code;
}

rm_flight *rm_flight_posted_as(rm_job *job, uint64_t posting)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->flights[i].posting == posting && job->flights[i].stage != RM_UNSENT)
            return &job->flights[i];
    return NULL;
}

void rm_flights_posted(rm_job *job, uint64_t posting, const redisReply *reply)
{
    rm_flight *flight = rm_flight_posted_as(job, posting);
    if (flight == NULL)
        return;
    flight->stage = RM_POSTED;
    /* If there was no queue, the audit finds that the entry does not exist. */
    if (reply->type != REDIS_REPLY_STRING || !rm_entry_id(flight->entry, reply->str))
        snprintf(flight->entry, sizeof flight->entry, "0-1");
}

void rm_flights_unsend(rm_job *job, const rm_conn *failed)
{
    for (size_t i = 0; i < job->count; i++)
        if (failed == NULL
                ? job->flights[i].stage != RM_UNSENT
                : job->flights[i].stage == RM_POSTING && job->flights[i].conn == failed) {
            job->flights[i].stage = RM_UNSENT;
            job->strays = true;
        }
}

void rm_flight_remove(rm_job *job, rm_flight *flight)
{
    const rm_flight *end = job->flights + --job->count;
    memmove(flight, flight + 1, (size_t)(end - flight) * sizeof *flight);
}

int rm_flight_lose(rm_job *job, rm_flight *flight, const char *why)
{
    const uint64_t ticket = flight->chunk.ticket;
    rm_flight_remove(job, flight);
    job->strays = true;
    return rm_host->transport->lost(job->session, ticket, 1, why);
}

void rm_flights_read(rm_job *job)
{
    rm_client *client = job->client;
    /* Always from the start, since what was read is trimmed: no cursor to go stale in a restart. */
    if (job->count > 0 && !client->reading) {
        const unsigned count = client->read_many ? READ_MAX : 1;
        rm_conn_expect(&client->waits, count);
        rm_conn_send(&client->waits, (rm_tag){RM_TAG_INBOX, 0},
                     "XREAD COUNT %u BLOCK %d STREAMS %sinbox:%s 0", count, RM_BLOCK_SECONDS * 1000,
                     rm_job_root(job), client->name);
        client->reading = true;
    }
}

static int accept_message(rm_job *job, rm_flight *flight, const rm_message *message)
{
    const unsigned worker = flight->chunk.worker;
    char why[512] = "";
    if (message->kind == RM_LOST || message->kind == RM_REFUSED)
        memcpy(why, message->body.data,
               message->body.size < sizeof why ? message->body.size : sizeof why - 1);
    switch (message->kind) {
    case RM_REPLY:
        rm_flight_remove(job, flight);
        return rm_host->transport->deliver(job->session, worker, message->body);
    case RM_RETURNED:
        flight->stage = RM_UNSENT;
        job->ready = false;
        job->ask_at = 0;
        return PLAIT_OK;
    case RM_LOST:
        return rm_flight_lose(job, flight, why);
    default:
        rm_flight_remove(job, flight);
        return rm_host->fail(message->value == PLAIT_ELIMIT || message->value == PLAIT_ENOMEM
                                 ? (int)message->value
                                 : PLAIT_EBACKEND,
                             "%s", why[0] != '\0' ? why : "a worker's answer makes no sense");
    }
}

static int accept_entry(rm_job *job, const rm_entry *entry)
{
    if (entry->problem != NULL)
        return job->closing
                   ? PLAIT_OK
                   : rm_host->fail(PLAIT_EBACKEND, "a message from the server %s was refused: %s",
                                   job->client->config.server.url.shown, entry->problem);
    for (size_t i = 0; entry->message.session == job->number && i < job->count; i++) {
        if (job->flights[i].chunk.ticket != entry->message.ticket)
            continue;
        if (!job->closing)
            return accept_message(job, &job->flights[i], &entry->message);
        rm_flight_remove(job, &job->flights[i]);
        break;
    }
    return PLAIT_OK;
}

int rm_flights_received(rm_job *job, const redisReply *reply)
{
    rm_client *client = job->client;
    client->reading = false;
    const redisReply *entries = rm_reply_entries(reply, 0);
    rm_entry entry = {0};
    size_t largest = 0;
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < rm_reply_count(entries); i++) {
        if (!rm_reply_entry(entries, i, &entry)) {
            rm_conn_baffled(&client->waits);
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
    rm_conn_send(&client->waits, RM_UNTAGGED, "XTRIM %sinbox:%s MINID %llu-%llu", rm_job_root(job),
                 client->name, time, strtoull(dash + 1, NULL, 10) + 1);
    client->read_many = largest <= SMALL_MESSAGE;
    /* A small trim can go out with the next read, which saves a write. */
    if (largest > SMALL_MESSAGE)
        rm_conn_flush(&client->waits);
    return code;
}
