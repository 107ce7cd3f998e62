/* The transport's calls on the caller's side, and the loop behind them. */
#include "job.h"
#include "scripts.h"

#include <stdlib.h>
#include <string.h>

/* A job may start on a count of workers that is this old, and so without a trip of its own. */
#define COUNT_SECONDS 0.1
/* How often a job that has ended says so again, while workers still hold its chunks. */
#define REPEAT_SECONDS 0.1
/* How long the server gets to read our last commands, before we hang up. */
#define PARTING_SECONDS 0.1

static void tell_workers(remote_job *job, remote_kind kind)
{
    remote_client *client = job->client;
    const remote_message message = {
        .kind = kind, .caller = client->id, .session = job->number, .value = job->note};
    remote_conn_send_message(&client->commands, REMOTE_UNTAGGED, &message, (plait_bytes){0},
                             "EVAL %s 1 %s notes:" REMOTE_ID " %lld 1", remote_append_script,
                             remote_job_root(job), client->pool.id,
                             remote_ms(client->config.times.expiry));
}

static int dispatch(remote_job *job, remote_tag tag, const redisReply *reply)
{
    if (tag.kind == REMOTE_TAG_INBOX)
        return remote_pending_received(job, reply);
    if (tag.kind == REMOTE_TAG_POST) {
        remote_pending_posted(job, tag.value, reply);
        return PLAIT_OK;
    }
    if (tag.value != job->number)
        return PLAIT_OK;
    if (tag.kind == REMOTE_TAG_SEGMENT) {
        remote_upload_confirmed(job);
        return PLAIT_OK;
    }
    if (tag.kind == REMOTE_TAG_PROGRESS) {
        remote_progress_answered(job, reply);
        return PLAIT_OK;
    }
    if (tag.kind == REMOTE_TAG_ROOM) {
        remote_warn_if_refused(job, reply, "old args stay until remote.expiry");
        return PLAIT_OK;
    }
    job->asking--;
    return tag.kind == REMOTE_TAG_AUDIT ? remote_audit_answered(job, reply)
                                        : remote_survey_answered(job, reply);
}

static int recover(remote_job *job, remote_conn *conn)
{
    remote_client *client = job->client;
    const bool unreachable = conn->code == PLAIT_AGAIN;
    conn->reached |= client->commands.reached;
    remote_pending_unsend(job, conn);
    if (conn == &client->waits) {
        client->reading = false;
    } else {
        job->upload.active = false;
        job->asking = 0;
        job->progress.asking = false;
        job->progress.due = 0;
        job->alone_since = 0;
    }
    /* Nothing is posted until an audit passes, or refusals would use up a chunk's postings. */
    job->ready = false;
    job->ask_at = 0;
    remote_audit_unsettle(job);
    int code = PLAIT_OK;
    if (!job->closing) {
        code = remote_conn_recover(conn);
    } else {
        /* One more try, and no error: the job's own is already set. */
        code = unreachable && !conn->silent && conn->failures == 1 ? PLAIT_OK : conn->code;
        conn->code = PLAIT_OK;
    }
    job->hopeless = code != PLAIT_OK && (unreachable || job->closing || !conn->reached);
    if (code == PLAIT_OK && conn == &client->commands && (job->closing || job->note != 0))
        tell_workers(job, job->closing ? REMOTE_STOP : REMOTE_NOTE);
    return code;
}

static int serve(remote_job *job, remote_conn *conn, short revents)
{
    remote_conn_work(conn, revents);
    int code = PLAIT_OK;
    remote_tag tag;
    redisReply *reply;
    while (code == PLAIT_OK && (reply = remote_conn_take(conn, &tag)) != NULL) {
        code = dispatch(job, tag, reply);
        remote_reply_free(reply);
    }
    return code == PLAIT_OK && conn->code != PLAIT_OK ? recover(job, conn) : code;
}

/* Sends what is due, sleeps once, and takes in what has come. */
static int turn(remote_job *job, double deadline)
{
    remote_client *client = job->client;
    /* Before the audit, so that an arg which that finds is known to be in use. */
    if (!job->closing)
        remote_progress_tell(job);
    int code = remote_audit_ask(job);
    if (code == PLAIT_OK && !job->closing)
        code = remote_pending_post(job);
    if (code != PLAIT_OK)
        return code;
    remote_upload_send(job);
    remote_pending_read(job);
    remote_conn_flush(&client->commands);
    remote_conn_flush(&client->waits);

    if (job->asking == 0)
        deadline = pl_sooner(deadline, job->ask_at);
    if (!job->closing && !job->progress.asking)
        deadline = pl_sooner(deadline, job->progress.due);
    struct pollfd fds[2];
    fds[0] = remote_conn_watch(&client->commands, &deadline);
    fds[1] = remote_conn_watch(&client->waits, &deadline);
    const double left = deadline - remote_host->now();
    if (job->closing)
        remote_poll_until(fds, 2, deadline);
    else if (remote_host->transport->poll(job->session, fds, 2, left > 0 ? left : 0) < 0)
        return remote_host->last_error()->code;

    code = serve(job, &client->commands, fds[0].revents);
    return code != PLAIT_OK ? code : serve(job, &client->waits, fds[1].revents);
}

/* The depth stays 1: any worker takes from the queue, so a second chunk under one worker's number
 * could run at the same time as the first. */
static void size_session(const remote_job *job)
{
    const size_t present = job->client->pool.count;
    if (present > 0)
        job->session->workers = remote_host->transport->workers(job->session, (unsigned)present);
}

static void reuse_pool(remote_job *job)
{
    remote_pool *pool = &job->client->pool;
    const plait_session *session = job->session;
    if (remote_pool_match(remote_pool_description(pool), session->task, session->build).fit !=
        REMOTE_FIT_EXACT)
        remote_pool_free(pool);
    job->searching = pool->count == 0;
    job->ready = pool->count > 0 && job->upload.stored && job->client->rivals == 0 &&
                 remote_host->now() < pool->seen + COUNT_SECONDS;
    job->ask_at = job->ready ? pool->seen + 2 * COUNT_SECONDS : 0;
}

static int begin(remote_job *job)
{
    remote_config config;
    plait_value any_build;
    int code = remote_config_read(&config);
    if (code == PLAIT_OK)
        code = remote_host->setting("any_build", &any_build);
    if (code == PLAIT_OK)
        code = remote_upload_begin(job);
    if (code == PLAIT_OK)
        code = remote_client_take(&job->client, &config, REMOTE_FOR_JOBS);
    if (code != PLAIT_OK)
        return code;
    job->any_build = any_build.integer != 0;
    job->number = ++job->client->serial;
    job->session->chunk_seconds = config.times.chunk_time;

    reuse_pool(job);
    remote_progress_begin(job);
    while (!job->ready)
        if ((code = turn(job, PLAIT_FOREVER)) != PLAIT_OK)
            return code;
    const remote_pool *pool = &job->client->pool;
    job->first_workers = reallocarray(NULL, pool->count, sizeof *pool->workers);
    if (job->first_workers == NULL)
        return remote_fail_memory();
    memcpy(job->first_workers, pool->workers, pool->count * sizeof *pool->workers);
    job->first_count = pool->count;
    size_session(job);
    return PLAIT_OK;
}

static void part(remote_conn *conn)
{
    const double deadline = remote_host->now() + PARTING_SECONDS;
    remote_tag tag;
    for (redisReply *reply; (reply = remote_conn_await(conn, &tag, deadline, -1)) != NULL;)
        remote_reply_free(reply);
}

static void end(remote_job *job, bool tidy)
{
    remote_client *client = job->client;
    const bool parts = job->progress.recorded && !job->hopeless && client->commands.fd >= 0;
    if (parts)
        remote_progress_end(job);
    if (parts && !tidy)
        part(&client->commands);
    if (tidy && client->commands.code == PLAIT_OK && client->waits.code == PLAIT_OK)
        remote_client_give(client);
    else
        remote_client_free(client);
    free(job->first_workers);
    free(job->pending);
    free(job);
}

int remote_open(plait_session *session)
{
    int code = remote_may_call();
    if (code != PLAIT_OK)
        return code;
    remote_job *job = calloc(1, sizeof *job);
    if (job == NULL)
        return remote_fail_memory();
    job->session = session;
    session->state = job;
    code = begin(job);
    if (code != PLAIT_OK)
        end(job, false);
    return code;
}

int remote_send(plait_session *session, const plait_chunk *chunk)
{
    remote_job *job = session->state;
    int code = remote_pending_add(job, chunk);
    if (code == PLAIT_OK)
        code = remote_pending_post(job);
    remote_pending_read(job);
    remote_conn_flush(&job->client->waits);
    remote_conn_flush(&job->client->commands);
    return code;
}

int remote_wait(plait_session *session)
{
    const int code = turn(session->state, PLAIT_FOREVER);
    size_session(session->state);
    return code;
}

void remote_notify(plait_session *session, uint64_t note)
{
    remote_job *job = session->state;
    job->note = note;
    tell_workers(job, REMOTE_NOTE);
    remote_conn_flush(&job->client->commands);
}

static bool is_withdrawn(remote_job *job)
{
    for (size_t i = job->count; i-- > 0;)
        if (job->pending[i].stage == REMOTE_UNSENT)
            remote_pending_remove(job, &job->pending[i]);
    return job->count == 0 && remote_conn_pending(&job->client->commands) == job->asking;
}

/* Takes the job's chunks out of the queue, and waits until their workers have been stopped. */
static bool withdraw(remote_job *job)
{
    job->closing = true;
    job->ask_at = 0;
    remote_upload_abandon(job);
    tell_workers(job, REMOTE_STOP);
    const double deadline = remote_host->now() + job->client->config.times.timeout;
    for (double repeat_at = remote_host->now() + REPEAT_SECONDS; !is_withdrawn(job);) {
        /* A worker that lagged may have missed it among the notes of other jobs. */
        if (job->count > 0 && job->asking == 0 && remote_host->now() >= repeat_at) {
            tell_workers(job, REMOTE_STOP);
            repeat_at = remote_host->now() + REPEAT_SECONDS;
        }
        if (remote_host->now() >= deadline || turn(job, deadline) != PLAIT_OK) {
            remote_host->log(PLAIT_LOG_WARNING, "workers on %s may still run items of an ended job",
                             job->client->config.server.url.shown);
            return false;
        }
    }
    return true;
}

void remote_close(plait_session *session)
{
    remote_job *job = session->state;
    const bool finished = job->count == 0 && !job->strays && !job->upload.active;
    end(job, !job->hopeless && (finished || withdraw(job)));
}
