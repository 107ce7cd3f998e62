/* The caller's side of one job.
 *
 * Chunks go into the pool's queue, and replies come into the caller's inbox. Nothing else is needed
 * while all goes well. A few times a second an audit counts the workers, keeps the caller's keys
 * alive, and finds the chunks that will never be answered. */
#ifndef REMOTE_JOB_H
#define REMOTE_JOB_H

#include "client.h"
#include "digest.h"
#include "share.h"

/* A server that loses one chunk or arg this many times is taken to be unable to hold it. */
enum { REMOTE_POSTINGS_MAX = 20 };

/* The kinds of tag. The value is the number of the posting, or else of the session. */
enum {
    REMOTE_TAG_SURVEY = 1,
    REMOTE_TAG_AUDIT,
    REMOTE_TAG_PROGRESS,
    REMOTE_TAG_ROOM,
    REMOTE_TAG_POST,
    REMOTE_TAG_SEGMENT,
    REMOTE_TAG_INBOX
};

typedef enum remote_stage { REMOTE_UNSENT, REMOTE_POSTING, REMOTE_POSTED } remote_stage;

/* A chunk without a reply. */
typedef struct remote_pending {
    plait_chunk chunk;
    uint64_t pinned; /* the worker that it must go to, or 0 */
    remote_stage stage;
    const remote_conn *conn; /* that it was posted on */
    unsigned postings;
    uint64_t posting;
    double posted_at;
    char entry[REMOTE_ENTRY_MAX];
    uint64_t doubted; /* the latest audit that found fault with it, or 0 */
    uint64_t settled; /* the job's `received` once all that the audit saw in the inbox is read */
} remote_pending;

typedef struct remote_upload {
    unsigned char digest[REMOTE_DIGEST_SIZE];
    char name[REMOTE_DIGEST_TEXT_MAX]; /* "" for an arg that goes inside chunks */
    bool stored;
    bool active;
    unsigned attempts;
    uint64_t sent;
    uint64_t confirmed;
} remote_upload;

typedef struct remote_checkpoint {
    double at;
    size_t done;
} remote_checkpoint;

typedef struct remote_progress {
    double started;
    double due;
    uint64_t pool; /* that it last named */
    bool asking;
    bool recorded;
    remote_checkpoint older; /* the rate counts from here */
    remote_checkpoint newer;
} remote_progress;

typedef struct remote_job {
    plait_session *session;
    remote_client *client;
    uint64_t number;
    bool any_build;

    remote_pending *pending;
    size_t count;
    size_t capacity;
    uint64_t received; /* entries read from the inbox */
    uint64_t note;
    remote_upload upload;
    remote_progress progress;
    remote_share share;

    uint64_t *first_workers; /* those present at the start, by number */
    size_t first_count;
    bool searching;  /* for a pool with workers */
    bool ready;      /* the latest audit found workers, and no connection has failed since */
    unsigned asking; /* surveys and audits under way */
    uint64_t audits;
    double ask_at;
    double calm_at;     /* until then, workers may only be reconnecting */
    double alone_since; /* 0 while there are workers, or there is no telling */

    bool strays;   /* some worker may run a chunk that we no longer wait for */
    bool closing;  /* the host is told nothing any more */
    bool hopeless; /* the server is out of reach */
} remote_job;

static inline const char *remote_job_root(const remote_job *job)
{
    return job->client->config.server.root;
}

/* pending.c */
int remote_pending_add(remote_job *job, const plait_chunk *chunk);
int remote_pending_post(remote_job *job);
void remote_pending_posted(remote_job *job, uint64_t posting, const redisReply *reply);
void remote_pending_read(remote_job *job);
int remote_pending_received(remote_job *job, const redisReply *reply);
/* Marks chunks to be posted again: those that `failed` did not confirm, or all if it is NULL. */
void remote_pending_unsend(remote_job *job, const remote_conn *failed);
remote_pending *remote_pending_posted_as(remote_job *job, uint64_t posting);
void remote_pending_remove(remote_job *job, remote_pending *pending);
int remote_pending_lose(remote_job *job, remote_pending *pending, const char *why);
void remote_pending_queue(const remote_job *job, const remote_pending *pending,
                          char key[REMOTE_KEY_MAX]);

/* audit.c */
int remote_audit_ask(remote_job *job);
int remote_audit_answered(remote_job *job, const redisReply *reply);
/* After a sign that the server has restarted, or was cut off. */
void remote_audit_unsettle(remote_job *job);

/* progress.c */
void remote_progress_begin(remote_job *job);
void remote_progress_tell(remote_job *job);
void remote_progress_answered(remote_job *job, const redisReply *reply);
/* Sends the last word, and does not wait for its reply. */
void remote_progress_end(remote_job *job);
/* For the reply of a script that uses lua/optional.lua: logs a refusal, with what is lost by it. */
void remote_warn_if_refused(remote_job *job, const redisReply *reply, const char *loss);

/* survey.c */
int remote_survey_answered(remote_job *job, const redisReply *reply);

/* upload.c */
enum { REMOTE_UPLOAD_NAME_MAX = REMOTE_DIGEST_TEXT_MAX + 24 };
/* "DIGEST:SIZE", or "" for an arg that goes inside chunks. */
void remote_upload_name(const remote_job *job, char name[REMOTE_UPLOAD_NAME_MAX]);
int remote_upload_begin(remote_job *job);
void remote_upload_send(remote_job *job);
void remote_upload_confirmed(remote_job *job);
int remote_upload_counted(remote_job *job, uint64_t segments);
void remote_upload_abandon(remote_job *job);

#endif
