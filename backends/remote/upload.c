/* Puts a large arg on the server in segments, unless its content is there already. */
#include "job.h"
#include "scripts.h"

#include <stdio.h>

enum { SEGMENTS_UNDER_WAY = 4 };

void remote_upload_name(const remote_job *job, char name[REMOTE_UPLOAD_NAME_MAX])
{
    name[0] = '\0';
    if (job->upload.name[0] != '\0')
        snprintf(name, REMOTE_UPLOAD_NAME_MAX, "%s:%zu", job->upload.name, job->session->arg.size);
}

int remote_upload_begin(remote_job *job)
{
    remote_upload *upload = &job->upload;
    upload->stored = remote_arg_is_inline(job->session->arg.size);
    if (upload->stored)
        return PLAIT_OK;
    const int code = remote_digest(upload->digest, job->session->arg);
    remote_digest_text(upload->name, upload->digest);
    return code;
}

int remote_upload_counted(remote_job *job, uint64_t segments)
{
    remote_upload *upload = &job->upload;
    if (upload->name[0] == '\0' || upload->active)
        return PLAIT_OK;
    upload->stored = segments == remote_segment_count(job->session->arg.size);
    if (upload->stored || !job->ready)
        return PLAIT_OK;
    if (upload->attempts++ == REMOTE_POSTINGS_MAX)
        return remote_host->fail(PLAIT_ELIMIT,
                                 "the server %s lost an arg of %zu bytes %d times; raise its "
                                 "maxmemory, and do not let it evict keys",
                                 job->client->config.server.url.shown, job->session->arg.size,
                                 REMOTE_POSTINGS_MAX);
    char name[REMOTE_UPLOAD_NAME_MAX];
    remote_upload_name(job, name);
    remote_conn_send(&job->client->commands, (remote_tag){REMOTE_TAG_ROOM, job->number},
                     "EVAL %s 1 %s %s %lld", remote_make_room_script, remote_job_root(job), name,
                     remote_ms(job->client->config.times.expiry));
    upload->active = true;
    upload->sent = upload->confirmed = 0;
    return PLAIT_OK;
}

void remote_upload_send(remote_job *job)
{
    remote_upload *upload = &job->upload;
    remote_conn *conn = &job->client->commands;
    const plait_bytes arg = job->session->arg;
    for (; upload->active && upload->sent < remote_segment_count(arg.size) &&
           upload->sent < upload->confirmed + SEGMENTS_UNDER_WAY;
         upload->sent++) {
        /* Together, so that a caller that dies between them leaves no key without an expiry. */
        remote_conn_send(conn, REMOTE_UNTAGGED, "MULTI");
        remote_conn_send(conn, REMOTE_UNTAGGED, "HSET %sarg:%s %" PRIu64 " %b",
                         remote_job_root(job), upload->name, upload->sent,
                         (const char *)arg.data + upload->sent * REMOTE_SEGMENT_SIZE,
                         remote_segment_size(arg.size, upload->sent));
        remote_conn_send(conn, REMOTE_UNTAGGED, "PEXPIRE %sarg:%s %lld NX", remote_job_root(job),
                         upload->name, remote_ms(job->client->config.times.expiry));
        remote_conn_send(conn, (remote_tag){REMOTE_TAG_SEGMENT, job->number}, "EXEC");
    }
}

void remote_upload_confirmed(remote_job *job)
{
    remote_upload *upload = &job->upload;
    if (++upload->confirmed == remote_segment_count(job->session->arg.size)) {
        upload->active = false;
        job->ask_at = 0;
    }
}

void remote_upload_abandon(remote_job *job)
{
    /* The part that is there may be what fills the server. */
    if (job->upload.attempts > 0 && !job->upload.stored)
        remote_conn_send(&job->client->commands, REMOTE_UNTAGGED, "UNLINK %sarg:%s",
                         remote_job_root(job), job->upload.name);
    job->upload.active = false;
}
