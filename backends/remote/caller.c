/* The transport's calls on the caller's side, and the loop behind them. */
#include "job.h"
#include "scripts.h"

#include <stdlib.h>
#include <string.h>

/* A job may start on a count of workers that is this old, and so without a trip of its own. */
#define COUNT_SECONDS 0.1

static void tell_workers(rm_job *job, rm_kind kind)
{
    rm_client *client = job->client;
    const rm_message message = {
        .kind = kind, .caller = client->id, .session = job->number, .value = job->note};
    rm_conn_send_message(&client->commands, RM_UNTAGGED, &message, (plait_bytes){0},
                         "EVAL %s 1 %s notes:" RM_ID " %lld 1", rm_append_script, rm_job_root(job),
                         client->pool.id, rm_ms(client->config.times.expiry));
}

static int dispatch(rm_job *job, rm_tag tag, const redisReply *reply)
{
    if (tag.kind == RM_TAG_INBOX)
        return rm_flights_received(job, reply);
    if (tag.kind == RM_TAG_POST) {
        rm_flights_posted(job, tag.value, reply);
        return PLAIT_OK;
    }
    if (tag.value != job->number)
        return PLAIT_OK;
    if (tag.kind == RM_TAG_PIECE) {
        rm_upload_confirmed(job);
        return PLAIT_OK;
    }
    job->asking--;
    return tag.kind == RM_TAG_AUDIT ? rm_audit_answered(job, reply)
                                    : rm_survey_answered(job, reply);
}

static int recover(rm_job *job, rm_conn *conn)
{
    rm_client *client = job->client;
    const bool unreachable = conn->code == PLAIT_AGAIN;
    conn->reached |= client->commands.reached;
    rm_flights_unsend(job, conn);
    if (conn == &client->waits) {
        client->reading = false;
    } else {
        job->upload.active = false;
        job->asking = 0;
        job->alone_since = 0;
    }
    /* Nothing is posted until an audit passes, or refusals would use up a chunk's postings. */
    job->ready = false;
    job->ask_at = 0;
    rm_audit_unsettle(job);
    int code = PLAIT_OK;
    if (!job->closing) {
        code = rm_conn_recover(conn);
    } else {
        /* One more try, and no error: the job's own is already set. */
        code = unreachable && !conn->silent && conn->failures == 1 ? PLAIT_OK : conn->code;
        conn->code = PLAIT_OK;
    }
    job->hopeless = code != PLAIT_OK && (unreachable || job->closing || !conn->reached);
    if (code == PLAIT_OK && conn == &client->commands && (job->closing || job->note != 0))
        tell_workers(job, job->closing ? RM_STOP : RM_NOTE);
    return code;
}

static int serve(rm_job *job, rm_conn *conn, short revents)
{
    rm_conn_work(conn, revents);
    int code = PLAIT_OK;
    rm_tag tag;
    redisReply *reply;
    while (code == PLAIT_OK && (reply = rm_conn_take(conn, &tag)) != NULL) {
        code = dispatch(job, tag, reply);
        rm_reply_free(reply);
    }
    return code == PLAIT_OK && conn->code != PLAIT_OK ? recover(job, conn) : code;
}

/* Sends what is due, sleeps once, and takes in what has come. */
static int turn(rm_job *job, double deadline)
{
    rm_client *client = job->client;
    int code = rm_audit_ask(job);
    if (code == PLAIT_OK && !job->closing)
        code = rm_flights_post(job);
    if (code != PLAIT_OK)
        return code;
    rm_upload_send(job);
    rm_flights_read(job);
    rm_conn_flush(&client->commands);
    rm_conn_flush(&client->waits);

    if (job->asking == 0)
        deadline = rm_min(deadline, job->ask_at);
    struct pollfd fds[2];
    fds[0] = rm_conn_watch(&client->commands, &deadline);
    fds[1] = rm_conn_watch(&client->waits, &deadline);
    const double left = deadline - rm_host->now();
    if (job->closing)
        rm_poll_until(fds, 2, deadline);
    else if (rm_host->transport->poll(job->session, fds, 2, left > 0 ? left : 0) < 0)
        return rm_host->last_error()->code;

    code = serve(job, &client->commands, fds[0].revents);
    return code != PLAIT_OK ? code : serve(job, &client->waits, fds[1].revents);
}

/* The depth stays 1: any worker takes from the queue, so a second chunk under one worker's number
 * could run at the same time as the first. */
static void size_session(const rm_job *job)
{
    const size_t present = job->client->pool.count;
    if (present > 0)
        job->session->workers = rm_host->transport->workers(job->session, (unsigned)present);
}

static void reuse_pool(rm_job *job)
{
    rm_pool *pool = &job->client->pool;
    const plait_session *session = job->session;
    if (rm_pool_match(rm_pool_description(pool), session->task, session->build).fit != RM_FIT_EXACT)
        rm_pool_free(pool);
    job->searching = pool->count == 0;
    job->ready =
        pool->count > 0 && job->upload.stored && rm_host->now() < pool->seen + COUNT_SECONDS;
    job->ask_at = job->ready ? pool->seen + 2 * COUNT_SECONDS : 0;
}

static int begin(rm_job *job)
{
    rm_config config;
    plait_value any_build;
    int code = rm_config_read(&config);
    if (code == PLAIT_OK)
        code = rm_host->setting("any_build", &any_build);
    if (code == PLAIT_OK)
        code = rm_upload_begin(job);
    if (code == PLAIT_OK)
        code = rm_client_take(&job->client, &config, RM_FOR_JOBS);
    if (code != PLAIT_OK)
        return code;
    job->any_build = any_build.integer != 0;
    job->number = ++job->client->serial;
    job->session->chunk_seconds = config.times.chunk_time;

    reuse_pool(job);
    while (!job->ready)
        if ((code = turn(job, PLAIT_FOREVER)) != PLAIT_OK)
            return code;
    const rm_pool *pool = &job->client->pool;
    job->first_workers = reallocarray(NULL, pool->count, sizeof *pool->workers);
    if (job->first_workers == NULL)
        return rm_fail_memory();
    memcpy(job->first_workers, pool->workers, pool->count * sizeof *pool->workers);
    job->first_count = pool->count;
    size_session(job);
    return PLAIT_OK;
}

static void end(rm_job *job, bool tidy)
{
    if (tidy)
        rm_client_give(job->client);
    else
        rm_client_free(job->client);
    free(job->first_workers);
    free(job->flights);
    free(job);
}

int rm_open(plait_session *session)
{
    int code = rm_may_call();
    if (code != PLAIT_OK)
        return code;
    rm_job *job = calloc(1, sizeof *job);
    if (job == NULL)
        return rm_fail_memory();
    job->session = session;
    session->state = job;
    code = begin(job);
    if (code != PLAIT_OK)
        end(job, false);
    return code;
}

int rm_send(plait_session *session, const plait_chunk *chunk)
{
    rm_job *job = session->state;
    int code = rm_flights_add(job, chunk);
    if (code == PLAIT_OK)
        code = rm_flights_post(job);
    rm_flights_read(job);
    rm_conn_flush(&job->client->waits);
    rm_conn_flush(&job->client->commands);
    return code;
}

int rm_wait(plait_session *session)
{
    const int code = turn(session->state, PLAIT_FOREVER);
    size_session(session->state);
    return code;
}

void rm_notify(plait_session *session, uint64_t note)
{
    rm_job *job = session->state;
    job->note = note;
    tell_workers(job, RM_NOTE);
    rm_conn_flush(&job->client->commands);
}

static bool is_withdrawn(rm_job *job)
{
    for (size_t i = job->count; i-- > 0;)
        if (job->flights[i].stage == RM_UNSENT)
            rm_flight_remove(job, &job->flights[i]);
    return job->count == 0 && rm_conn_pending(&job->client->commands) == job->asking;
}

/* Takes the job's chunks out of the queue, and waits until their workers have been stopped. */
static bool withdraw(rm_job *job)
{
    job->closing = true;
    job->ask_at = 0;
    rm_upload_abandon(job);
    tell_workers(job, RM_STOP);
    const double deadline = rm_host->now() + job->client->config.times.timeout;
    while (!is_withdrawn(job))
        if (rm_host->now() >= deadline || turn(job, deadline) != PLAIT_OK) {
            rm_host->log(PLAIT_LOG_WARNING, "workers on %s may still run items of an ended job",
                         job->client->config.server.url.shown);
            return false;
        }
    return true;
}

void rm_close(plait_session *session)
{
    rm_job *job = session->state;
    const bool finished = job->count == 0 && !job->strays && !job->upload.active;
    const bool tidy = !job->hopeless && (finished || withdraw(job));
    end(job, tidy && job->client->commands.code == PLAIT_OK && job->client->waits.code == PLAIT_OK);
}
