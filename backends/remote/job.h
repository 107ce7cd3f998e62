/* The caller's side of one job.
 *
 * Chunks go into the pool's queue, and replies come into the caller's inbox. Nothing else is needed
 * while all goes well. A few times a second an audit counts the workers, keeps the caller's keys
 * alive, and finds the chunks that will never be answered. */
#ifndef RM_JOB_H
#define RM_JOB_H

#include "client.h"
#include "digest.h"

/* How often a chunk is posted, or an arg sent, before the server is taken to be unable to hold it.
 */
enum { RM_POSTINGS_MAX = 20 };

/* The kinds of tag. An RM_TAG_POST has a posting's number; the others have their session's. */
enum { RM_TAG_SURVEY = 1, RM_TAG_AUDIT, RM_TAG_POST, RM_TAG_PIECE, RM_TAG_INBOX };

typedef enum rm_stage { RM_UNSENT, RM_POSTING, RM_POSTED } rm_stage;

/* A chunk without a reply. */
typedef struct rm_flight {
    plait_chunk chunk;
    uint64_t pinned; /* the worker that it must go to, or 0 */
    rm_stage stage;
    const rm_conn *conn; /* that it was posted on */
    unsigned postings;
    uint64_t posting;
    double posted_at;
    char entry[RM_ENTRY_MAX];
    uint64_t doubted; /* the latest audit that found fault with it, or 0 */
    uint64_t settled; /* a reply that was then in the inbox has been read by this `received` */
} rm_flight;

typedef struct rm_upload {
    unsigned char digest[RM_DIGEST_SIZE];
    char name[RM_DIGEST_TEXT_MAX]; /* "" for an arg that goes inside chunks */
    bool stored;
    bool active;
    unsigned attempts;
    uint64_t sent;
    uint64_t confirmed;
} rm_upload;

typedef struct rm_job {
    plait_session *session;
    rm_client *client;
    uint64_t number;
    bool any_build;

    rm_flight *flights;
    size_t count;
    size_t capacity;
    uint64_t received; /* entries read from the inbox */
    uint64_t note;
    rm_upload upload;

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
} rm_job;

static inline const char *rm_job_root(const rm_job *job)
{
    return job->client->config.server.root;
}

/* flights.c */
int rm_flights_add(rm_job *job, const plait_chunk *chunk);
int rm_flights_post(rm_job *job);
void rm_flights_posted(rm_job *job, uint64_t posting, const redisReply *reply);
void rm_flights_read(rm_job *job);
int rm_flights_received(rm_job *job, const redisReply *reply);
/* Has those that `failed` did not confirm posted again; for NULL, all. */
void rm_flights_unsend(rm_job *job, const rm_conn *failed);
rm_flight *rm_flight_posted_as(rm_job *job, uint64_t posting);
void rm_flight_remove(rm_job *job, rm_flight *flight);
int rm_flight_lose(rm_job *job, rm_flight *flight, const char *why);
void rm_flight_queue(const rm_job *job, const rm_flight *flight, char key[RM_KEY_MAX]);

/* audit.c */
int rm_audit_ask(rm_job *job);
int rm_audit_answered(rm_job *job, const redisReply *reply);
/* After a sign that the server has restarted, or was cut off. */
void rm_audit_unsettle(rm_job *job);

/* survey.c */
int rm_survey_answered(rm_job *job, const redisReply *reply);

/* upload.c */
int rm_upload_begin(rm_job *job);
void rm_upload_send(rm_job *job);
void rm_upload_confirmed(rm_job *job);
int rm_upload_counted(rm_job *job, uint64_t pieces);
void rm_upload_abandon(rm_job *job);

#endif
