/* Picks the pool that runs a job, or says why none will. */
#include "job.h"

#include <errno.h>

typedef struct candidate {
    uint64_t id;
    plait_bytes description;
    long long workers;
    remote_match match;
} candidate;

static candidate best_of(const remote_job *job, const redisReply *pools)
{
    candidate best = {0};
    for (size_t i = 0; i < remote_reply_count(pools); i++) {
        const redisReply *row = remote_reply_at(pools, i);
        candidate next = {.description = remote_reply_bytes(row, 1),
                          .workers = remote_reply_number(row, 2)};
        next.match = remote_pool_match(next.description, job->session->task, job->session->build);
        if (remote_parse_id(remote_reply_text(row, 0), &next.id) &&
            (next.match.fit > best.match.fit ||
             (next.match.fit == best.match.fit && next.workers > best.workers)))
            best = next;
    }
    return best;
}

static int adopt(remote_job *job, const candidate *chosen)
{
    remote_pool *pool = &job->client->pool;
    job->searching = false;
    job->ask_at = 0;
    if (pool->id == chosen->id)
        return PLAIT_OK;
    remote_pool_free(pool);
    job->ready = false;
    remote_pending_unsend(job, NULL);
    pl_buffer_add(&pool->description, chosen->description.data, chosen->description.size);
    if (pool->description.failed)
        return remote_fail_memory();
    pool->id = chosen->id;
    return PLAIT_OK;
}

static int give_up(const remote_job *job, const candidate *best)
{
    const char *server = job->client->config.server.url.shown;
    const char *task = job->session->task;
    const remote_match *match = &best->match;
    if (match->fit >= REMOTE_FIT_OTHER_PROGRAM)
        return remote_host->fail(
            PLAIT_EBACKEND,
            "the only workers on %s with task \"%s\" are another build: their "
            "%.64s is build %.64s, and this %s is build %s; start workers from "
            "this build, or set any_build=true",
            server, task, match->program, match->theirs, program_invocation_short_name,
            match->ours);
    if (match->fit == REMOTE_FIT_NO_TASK)
        return remote_host->fail(
            PLAIT_EBACKEND,
            "task \"%s\" is not registered in the workers of %.64s on %s; they "
            "must have its PLAIT_TASK before they call plait_serve",
            task, match->program, server);
    return remote_host->fail(
        PLAIT_EBACKEND,
        "no worker for task \"%s\" was on %s for %g s (remote.wait)%s; start some "
        "with `plait worker -- %s`, or with `plait worker --load LIBRARY` if a library holds it",
        task, server, job->client->config.times.wait,
        best->id != 0 ? ", only those of other programs" : "", program_invocation_name);
}

int remote_survey_answered(remote_job *job, const redisReply *reply)
{
    if (job->closing || !job->searching)
        return PLAIT_OK;
    const candidate best = best_of(job, reply);
    if (best.match.fit >= (job->any_build ? REMOTE_FIT_OTHER_PROGRAM : REMOTE_FIT_EXACT))
        return adopt(job, &best);

    /* A stream that waits for its source needs no worker meanwhile. */
    if (job->first_count > 0 && job->count == 0) {
        job->alone_since = 0;
        return PLAIT_OK;
    }
    const double now = remote_host->now();
    if (job->alone_since == 0) {
        job->alone_since = now;
        remote_host->log(
            PLAIT_LOG_WARNING, "waiting for a worker with task \"%s\" on %s%s", job->session->task,
            job->client->config.server.url.shown,
            best.match.fit >= REMOTE_FIT_OTHER_PROGRAM ? "; those there are another build" : "");
    }
    const bool patient = now - job->alone_since < job->client->config.times.wait;
    return patient || now < job->calm_at ? PLAIT_OK : give_up(job, &best);
}
