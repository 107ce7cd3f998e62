/* Puts a large arg on the server in pieces, unless its content is there already. */
#include "job.h"

enum { PIECES_UNDER_WAY = 4 };

int rm_upload_begin(rm_job *job)
{
    rm_upload *upload = &job->upload;
    upload->stored = rm_arg_is_inline(job->session->arg.size);
    if (upload->stored)
        return PLAIT_OK;
    const int code = rm_digest(upload->digest, job->session->arg);
    rm_digest_text(upload->name, upload->digest);
    return code;
}

int rm_upload_counted(rm_job *job, uint64_t pieces)
{
    rm_upload *upload = &job->upload;
    if (upload->name[0] == '\0' || upload->active)
        return PLAIT_OK;
    upload->stored = pieces == rm_piece_count(job->session->arg.size);
    if (upload->stored || !job->ready)
        return PLAIT_OK;
    if (upload->attempts++ == RM_POSTINGS_MAX)
        return rm_host->fail(PLAIT_ELIMIT,
                             "the server %s lost an arg of %zu bytes %d times; raise its "
                             "maxmemory, and do not let it evict keys",
                             job->client->config.server.url.shown, job->session->arg.size,
                             RM_POSTINGS_MAX);
    upload->active = true;
    upload->sent = upload->confirmed = 0;
    return PLAIT_OK;
}

void rm_upload_send(rm_job *job)
{
    rm_upload *upload = &job->upload;
    rm_conn *conn = &job->client->commands;
    const plait_bytes arg = job->session->arg;
    for (; upload->active && upload->sent < rm_piece_count(arg.size) &&
           upload->sent < upload->confirmed + PIECES_UNDER_WAY;
         upload->sent++) {
        /* Together, so that a caller that dies between them leaves no key without an expiry. */
        rm_conn_send(conn, RM_UNTAGGED, "MULTI");
        rm_conn_send(conn, RM_UNTAGGED, "HSET %sarg:%s %" PRIu64 " %b", rm_job_root(job),
                     upload->name, upload->sent,
                     (const char *)arg.data + upload->sent * RM_PIECE_SIZE,
                     rm_piece_size(arg.size, upload->sent));
        rm_conn_send(conn, RM_UNTAGGED, "PEXPIRE %sarg:%s %lld NX", rm_job_root(job), upload->name,
                     rm_ms(job->client->config.times.expiry));
        rm_conn_send(conn, (rm_tag){RM_TAG_PIECE, job->number}, "EXEC");
    }
}

void rm_upload_confirmed(rm_job *job)
{
    rm_upload *upload = &job->upload;
    if (++upload->confirmed == rm_piece_count(job->session->arg.size)) {
        upload->active = false;
        job->ask_at = 0;
    }
}

void rm_upload_abandon(rm_job *job)
{
    /* The part that is there may be what fills the server. */
    if (job->upload.attempts > 0 && !job->upload.stored)
        rm_conn_send(&job->client->commands, RM_UNTAGGED, "UNLINK %sarg:%s", rm_job_root(job),
                     job->upload.name);
    job->upload.active = false;
}
