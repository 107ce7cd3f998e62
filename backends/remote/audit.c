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

static double interval(const remote_job *job)
{
    if (job->closing)
        return CLOSING_SECONDS;
    const double least = job->searching ? SEARCH_SECONDS : AUDIT_SECONDS;
    return pl_sooner(least + AUDIT_SECONDS_PER_CHUNK * (double)job->count,
                     job->client->config.times.expiry / 4);
}

void remote_audit_unsettle(remote_job *job)
{
    job->calm_at = remote_host->now() + pl_sooner(job->client->config.times.lease, CALM_SECONDS);
}

static bool list_chunks(const remote_job *job, pl_buffer *list)
{
    const double old = remote_host->now() - AUDIT_SECONDS / 2;
    for (size_t i = 0; i < job->count; i++) {
        const remote_pending *pending = &job->pending[i];
        if (pending->stage == REMOTE_POSTED && (pending->posted_at <= old || job->closing))
            pl_buffer_printf(list,
                             pending->pinned != 0 ? REMOTE_ID "," REMOTE_ID ",%s," REMOTE_ID ";"
                                                  : REMOTE_ID "," REMOTE_ID ",%s,;",
                             pending->posting, pending->chunk.ticket, pending->entry,
                             pending->pinned);
    }
    pl_buffer_add(list, "", 0);
    return !list->failed;
}

static int send_audit(remote_job *job)
{
    remote_client *client = job->client;
    pl_buffer chunks = {0};
    const bool listed = list_chunks(job, &chunks);
    if (listed) {
        remote_conn_send(&client->commands, (remote_tag){REMOTE_TAG_AUDIT, job->number},
                         "EVAL %s 1 %s " REMOTE_ID " %s " REMOTE_ID " %lld %d %s %s",
                         remote_audit_script, remote_job_root(job), client->pool.id, client->name,
                         job->number, remote_ms(client->config.times.expiry), (int)job->closing,
                         job->upload.name, chunks.data);
        job->asking++;
    }
    pl_buffer_free(&chunks);
    return listed ? PLAIT_OK : remote_fail_memory();
}

int remote_audit_ask(remote_job *job)
{
    const double now = remote_host->now();
    if (job->asking > 0 || now < job->ask_at)
        return PLAIT_OK;
    job->ask_at = now + interval(job);
    const int code = job->client->pool.id != 0 ? send_audit(job) : PLAIT_OK;
    if (job->searching && !job->closing) {
        remote_conn_send(&job->client->commands, (remote_tag){REMOTE_TAG_SURVEY, job->number},
                         "EVAL %s 1 %s", remote_survey_script, remote_job_root(job));
        job->asking++;
    }
    return code;
}

static int count_workers(remote_job *job, const redisReply *workers)
{
    remote_pool *pool = &job->client->pool;
    uint64_t *ids = reallocarray(pool->workers, remote_reply_count(workers) + 1, sizeof *ids);
    if (ids == NULL)
        return remote_fail_memory();
    pool->workers = ids;
    pool->count = 0;
    for (size_t i = 0; i < remote_reply_count(workers); i++)
        if (remote_parse_id(remote_reply_text(workers, i), &ids[pool->count]))
            pool->count++;
    pool->seen = remote_host->now();
    job->ready = pool->count > 0;
    if (job->ready)
        job->alone_since = 0;
    else if (!job->searching)
        job->ask_at = 0;
    job->searching = !job->ready;
    return PLAIT_OK;
}

/* One finding proves nothing: the reply may be in the inbox, or the worker about to reconnect. */
static bool is_beyond_doubt(remote_job *job, remote_pending *pending, uint64_t in_inbox)
{
    const bool again = pending->doubted != 0 && pending->doubted + 1 == job->audits;
    pending->doubted = job->audits;
    if (!again)
        pending->settled = job->received + in_inbox;
    return again && (in_inbox == 0 || job->received >= pending->settled) &&
           remote_host->now() >= job->calm_at;
}

static int act_on(remote_job *job, remote_pending *pending, const char *lost_worker,
                  uint64_t in_inbox)
{
    if (!job->closing && !is_beyond_doubt(job, pending, in_inbox))
        return PLAIT_OK;
    if (lost_worker[0] != '\0') {
        char queue[REMOTE_KEY_MAX];
        remote_pending_queue(job, pending, queue);
        remote_conn *conn = &job->client->commands;
        remote_conn_send(conn, REMOTE_UNTAGGED, "XDEL %s %s", queue, pending->entry);
        remote_conn_send(conn, REMOTE_UNTAGGED, "XACK %s workers %s", queue, pending->entry);
    }
    if (job->closing) {
        remote_pending_remove(job, pending);
        return PLAIT_OK;
    }
    if (lost_worker[0] == '\0') {
        remote_host->log(PLAIT_LOG_INFO, "a chunk is no longer on the server, and is posted again");
        pending->stage = REMOTE_UNSENT;
        return PLAIT_OK;
    }
    char why[128];
    snprintf(why, sizeof why, "worker %.16s stopped sending heartbeats", lost_worker);
    return remote_pending_lose(job, pending, why);
}

int remote_audit_answered(remote_job *job, const redisReply *reply)
{
    const long long in_inbox = remote_reply_number(reply, 1);
    const long long segments = remote_reply_number(reply, 2);
    if (in_inbox < 0 || segments < 0) {
        remote_conn_bad_reply(&job->client->commands);
        return PLAIT_OK;
    }
    job->audits++;
    if (remote_reply_number(reply, 3) == 1 && job->count > 0)
        remote_audit_unsettle(job);
    int code = count_workers(job, remote_reply_at(reply, 0));
    if (code == PLAIT_OK && !job->closing)
        code = remote_upload_counted(job, (uint64_t)segments);
    const redisReply *verdicts = remote_reply_at(reply, 4);
    for (size_t i = 0; code == PLAIT_OK && i < remote_reply_count(verdicts); i += 2) {
        uint64_t posting;
        const char *lost_worker = remote_reply_text(verdicts, i + 1);
        remote_pending *pending = remote_parse_id(remote_reply_text(verdicts, i), &posting)
                                      ? remote_pending_posted_as(job, posting)
                                      : NULL;
        if (pending != NULL && lost_worker != NULL)
            code = act_on(job, pending, lost_worker, (uint64_t)in_inbox);
    }
    return code;
}
