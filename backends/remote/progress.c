/* Keeps a job's record on the server, which `plait status` shows, and learns its share of the pool.
 * A job runs all the same on a server that refuses this. */
#include "job.h"
#include "scripts.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A job that ends sooner than this has cost the server nothing. */
#define FIRST_SECONDS 0.02
#define PERIOD 0.1
#define PERIOD_PER_RIVAL 0.002
#define PERIOD_PER_CHUNK 0.0005
/* So many periods after it was last heard, a job's share goes to the others. */
#define PERIODS_TRUSTED 5
/* The rate is that of between one and two such times. */
#define RATE_SECONDS 15.0

void remote_progress_begin(remote_job *job)
{
    remote_progress *self = &job->progress;
    self->started = self->older.at = self->newer.at = remote_host->now();
    self->pool = job->client->pool.id;
    self->due = job->ready ? self->started + FIRST_SECONDS : 0;
}

static double period(const remote_job *job)
{
    return pl_sooner(PERIOD + PERIOD_PER_RIVAL * (double)job->client->rivals +
                         PERIOD_PER_CHUNK * (double)job->count,
                     job->client->config.times.lease / 4);
}

static void move_rate_window(remote_job *job, double now)
{
    remote_progress *self = &job->progress;
    const remote_checkpoint here = {now, job->session->done};
    if (job->first_count == 0) {
        self->older = self->newer = here; /* the wait for workers says nothing of their speed */
    } else if (now - self->newer.at >= RATE_SECONDS &&
               here.done - self->newer.done >= 2 * job->client->pool.count) {
        self->older = self->newer;
        self->newer = here;
    }
}

/* Lists the posted chunks, and returns how many items are known to be unfinished. */
static size_t list_chunks(const remote_job *job, pl_buffer *list)
{
    size_t dealt = 0;
    pl_buffer_add(list, "", 0);
    for (size_t i = 0; i < job->count; i++) {
        const remote_pending *pending = &job->pending[i];
        plait_chunk_info info = {.size = sizeof info};
        remote_host->transport->describe((plait_bytes){0}, pending->chunk.head, &info);
        dealt += info.count;
        /* Those that the pool's queue cannot tell of count as running. */
        const bool in_queue = pending->stage == REMOTE_POSTED && pending->pinned == 0;
        if (pending->stage != REMOTE_UNSENT)
            pl_buffer_printf(list, "%s,%zu;", in_queue ? pending->entry : "0-0", info.count);
    }
    const plait_session *session = job->session;
    if (session->total != PLAIT_UNKNOWN_TOTAL)
        return session->total - session->done;
    return job->first_count == 0 ? 1 : dealt;
}

void remote_progress_tell(remote_job *job)
{
    remote_progress *self = &job->progress;
    const double now = remote_host->now();
    /* A job that has just found its pool must know its share before it posts a chunk. */
    if (self->asking || (now < self->due && self->pool == job->client->pool.id))
        return;
    self->pool = job->client->pool.id;
    self->due = now + pl_sooner(period(job), FIRST_SECONDS + 2 * (now - self->started));
    move_rate_window(job, now);

    remote_client *client = job->client;
    const plait_session *session = job->session;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    pl_buffer chunks = {0};
    const size_t unfinished = list_chunks(job, &chunks);
    const size_t wants = job->searching ? 0 : job->first_count == 0 ? session->most : job->count;
    if (!chunks.failed) {
        remote_conn_send(
            &client->commands, (remote_tag){REMOTE_TAG_PROGRESS, job->number},
            "EVAL %s 1 %s " REMOTE_JOB " " REMOTE_ID " %lld %lld %llu %llu %s label %b task %s "
            "program %s caller %s:%ld arg %s done %llu failed %llu total %lld elapsed %lld "
            "recent %llu window %lld",
            remote_progress_script, remote_job_root(job), client->id, job->number, client->pool.id,
            remote_ms(pl_sooner(client->config.times.lease, client->config.times.expiry)),
            remote_ms(PERIODS_TRUSTED * period(job)), (unsigned long long)wants,
            (unsigned long long)unfinished, chunks.data,
            session->label != NULL ? session->label : "", remote_label_size(session->label),
            session->task, program_invocation_short_name, host, (long)getpid(), job->upload.name,
            (unsigned long long)session->done, (unsigned long long)session->failed,
            session->total == PLAIT_UNKNOWN_TOTAL ? -1 : (long long)session->total,
            remote_ms(now - self->started), (unsigned long long)(session->done - self->older.done),
            remote_ms(now - self->older.at));
        self->asking = self->recorded = true;
    }
    pl_buffer_free(&chunks);
}

void remote_warn_if_refused(remote_job *job, const redisReply *reply, const char *loss)
{
    if (reply->type != REDIS_REPLY_STRING)
        return;
    if (!job->client->warned)
        remote_host->log(PLAIT_LOG_WARNING,
                         "%s: the server %s refused a command; allow those that the manual lists "
                         "(%.200s)",
                         loss, job->client->config.server.url.shown, reply->str);
    job->client->warned = true;
}

void remote_progress_answered(remote_job *job, const redisReply *reply)
{
    job->progress.asking = false;
    remote_warn_if_refused(job, reply,
                           "jobs run without fair shares, and `plait status` may not list them");
    const long long rivals = remote_reply_number(reply, 0);
    const long long thousandths = remote_reply_number(reply, 1);
    job->client->rivals = rivals > 0 ? (size_t)rivals : 0;
    remote_share_update(&job->share, thousandths > 0 ? (double)thousandths / 1000 : 0,
                        remote_reply_number(reply, 2) > 0, job->session->busy_seconds,
                        remote_host->now());
}

void remote_progress_end(remote_job *job)
{
    remote_client *client = job->client;
    char arg[REMOTE_UPLOAD_NAME_MAX];
    remote_upload_name(job, arg);
    remote_conn_send(&client->commands, REMOTE_UNTAGGED,
                     "EVAL %s 1 %s " REMOTE_JOB " " REMOTE_ID " %lld %s", remote_finish_script,
                     remote_job_root(job), client->id, job->number, client->pool.id,
                     remote_ms(client->config.times.expiry), arg);
    remote_conn_flush(&client->commands);
}
