/* Counts a job's workers, and finds the chunks that will never be answered. */
#include "job.h"
#include "scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AUDIT_SECONDS 0.25
#define AUDIT_SECONDS_PER_CHUNK 0.0005
#define SEARCH_SECONDS 0.05
#define CLOSING_SECONDS 0.01
/* Workers try to reconnect twice a second. */
#define CALM_SECONDS 2.0

static double interval(const rm_job *job)
{
    if (job->closing)
        return CLOSING_SECONDS;
    const double least = job->searching ? SEARCH_SECONDS : AUDIT_SECONDS;
    return rm_min(least + AUDIT_SECONDS_PER_CHUNK * (double)job->count,
                  job->client->config.times.expiry / 4);
}

void rm_audit_unsettle(rm_job *job)
{
    job->calm_at = rm_host->now() + rm_min(job->client->config.times.lease, CALM_SECONDS);
}

static bool list_chunks(const rm_job *job, rm_queue *list)
{
    const double old = rm_host->now() - AUDIT_SECONDS / 2;
    for (size_t i = 0; i < job->count; i++) {
        const rm_flight *flight = &job->flights[i];
        if (flight->stage != RM_POSTED || (flight->posted_at > old && !job->closing))
            continue;
        char line[128];
        snprintf(line, sizeof line,
                 flight->pinned != 0 ? RM_ID "," RM_ID ",%s," RM_ID ";" : RM_ID "," RM_ID ",%s,;",
                 flight->posting, flight->chunk.ticket, flight->entry, flight->pinned);
        if (!rm_queue_add(list, line, strlen(line)))
            return false;
    }
    return rm_queue_add(list, "", 1);
}

static int send_audit(rm_job *job)
{
    rm_client *client = job->client;
    rm_queue chunks = {0};
    const bool listed = list_chunks(job, &chunks);
    if (listed) {
        rm_conn_send(&client->commands, (rm_tag){RM_TAG_AUDIT, job->number},
                     "EVAL %s 1 %s " RM_ID " %s " RM_ID " %lld %d %s %s", rm_audit_script,
                     rm_job_root(job), client->pool.id, client->name, job->number,
                     rm_ms(client->config.times.expiry), (int)job->closing, job->upload.name,
                     (const char *)rm_queue_front(&chunks));
        job->asking++;
    }
    rm_queue_free(&chunks);
    return listed ? PLAIT_OK : rm_fail_memory();
}

int rm_audit_ask(rm_job *job)
{
    const double now = rm_host->now();
    if (job->asking > 0 || now < job->ask_at)
        return PLAIT_OK;
    job->ask_at = now + interval(job);
    const int code = job->client->pool.id != 0 ? send_audit(job) : PLAIT_OK;
    if (job->searching && !job->closing) {
        rm_conn_send(&job->client->commands, (rm_tag){RM_TAG_SURVEY, job->number}, "EVAL %s 1 %s",
                     rm_survey_script, rm_job_root(job));
        job->asking++;
    }
    return code;
}

static int count_workers(rm_job *job, const redisReply *workers)
{
    rm_pool *pool = &job->client->pool;
    uint64_t *ids = reallocarray(pool->workers, rm_reply_count(workers) + 1, sizeof *ids);
    if (ids == NULL)
        return rm_fail_memory();
    pool->workers = ids;
    pool->count = 0;
    for (size_t i = 0; i < rm_reply_count(workers); i++)
        if (rm_parse_id(rm_reply_text(workers, i), &ids[pool->count]))
            pool->count++;
    pool->seen = rm_host->now();
    job->ready = pool->count > 0;
    if (job->ready)
        job->alone_since = 0;
    else if (!job->searching)
        job->ask_at = 0;
    job->searching = !job->ready;
    return PLAIT_OK;
}

/* One finding proves nothing: the reply may be in the inbox, or the worker about to reconnect. */
static bool is_beyond_doubt(rm_job *job, rm_flight *flight, uint64_t in_inbox)
{
    const bool again = flight->doubted != 0 && flight->doubted + 1 == job->audits;
    flight->doubted = job->audits;
    if (!again)
        flight->settled = job->received + in_inbox;
    return again && (in_inbox == 0 || job->received >= flight->settled) &&
           rm_host->now() >= job->calm_at;
}

static int act_on(rm_job *job, rm_flight *flight, const char *lost_worker, uint64_t in_inbox)
{
    if (!job->closing && !is_beyond_doubt(job, flight, in_inbox))
        return PLAIT_OK;
    if (lost_worker[0] != '\0') {
        char queue[RM_KEY_MAX];
        rm_flight_queue(job, flight, queue);
        rm_conn *conn = &job->client->commands;
        rm_conn_send(conn, RM_UNTAGGED, "XDEL %s %s", queue, flight->entry);
        rm_conn_send(conn, RM_UNTAGGED, "XACK %s workers %s", queue, flight->entry);
    }
    if (job->closing) {
        rm_flight_remove(job, flight);
        return PLAIT_OK;
    }
    if (lost_worker[0] == '\0') {
        rm_host->log(PLAIT_LOG_INFO, "a chunk is no longer on the server, and is posted again");
        flight->stage = RM_UNSENT;
        return PLAIT_OK;
    }
    char why[128];
    snprintf(why, sizeof why, "worker %.16s stopped sending heartbeats", lost_worker);
    return rm_flight_lose(job, flight, why);
}

int rm_audit_answered(rm_job *job, const redisReply *reply)
{
    const long long in_inbox = rm_reply_number(reply, 1);
    const long long pieces = rm_reply_number(reply, 2);
    if (in_inbox < 0 || pieces < 0) {
        rm_conn_baffled(&job->client->commands);
        return PLAIT_OK;
    }
    job->audits++;
    if (rm_reply_number(reply, 3) == 1 && job->count > 0)
        rm_audit_unsettle(job);
    int code = count_workers(job, rm_reply_at(reply, 0));
    if (code == PLAIT_OK && !job->closing)
        code = rm_upload_counted(job, (uint64_t)pieces);
    const redisReply *verdicts = rm_reply_at(reply, 4);
    for (size_t i = 0; code == PLAIT_OK && i < rm_reply_count(verdicts); i += 2) {
        uint64_t posting;
        const char *lost_worker = rm_reply_text(verdicts, i + 1);
        rm_flight *flight = rm_parse_id(rm_reply_text(verdicts, i), &posting)
                                ? rm_flight_posted_as(job, posting)
                                : NULL;
        if (flight != NULL && lost_worker != NULL)
            code = act_on(job, flight, lost_worker, (uint64_t)in_inbox);
    }
    return code;
}
