/* A worker is two processes. The executor takes chunks from the server and runs them. The monitor,
 * its parent, sends heartbeats and passes on notes; when the executor dies, it works out the answer
 * from the desk, and forks another, which sends that answer first. */
#ifndef REMOTE_WORKER_H
#define REMOTE_WORKER_H

#include "capture.h"
#include "conn.h"
#include "pool.h"

#include <stdatomic.h>

/* What `plait worker` sets: "start", or "restart" once the server is known to exist; and a
 * descriptor to which the worker writes "s" when it is in plait_serve, and "r" when it is ready. */
#define REMOTE_WORKER_VARIABLE "PLAIT_SERVE"
#define REMOTE_READY_VARIABLE "PLAIT_SERVE_FD"
/* If this is set, the supervisor decides when idle workers leave. A worker writes "i" once it has
 * been idle for remote.idle, and "r" again when it has had work. */
#define REMOTE_IDLE_VARIABLE "PLAIT_SERVE_IDLE"

/* What a worker must know of a chunk to answer it. */
typedef struct remote_chunk {
    uint64_t caller;
    uint64_t session;
    uint64_t ticket;
    uint64_t expiry;
    bool pinned;
    bool captures;                /* what its items have printed goes ahead of a reply */
    char entry[REMOTE_ENTRY_MAX]; /* "" for no chunk */
} remote_chunk;

typedef struct remote_answer {
    remote_chunk chunk;
    remote_kind kind; /* 0 if the entry is only to be removed */
    int code;
    plait_bytes body;
    char text[512]; /* the body, unless this is a REMOTE_REPLY */
} remote_answer;

enum { REMOTE_NOTES_KEPT = 256 };

typedef struct remote_note {
    uint64_t caller;
    uint64_t session;
    uint64_t value;
    bool stop;
} remote_note;

/* What `plait status` shows of a running chunk. */
typedef struct remote_shown {
    char label[REMOTE_LABEL_MAX];
    char task[REMOTE_LABEL_MAX];
    uint64_t index;
    uint64_t count;
    double since;
} remote_shown;

/* Memory that the two share. */
typedef struct remote_shared {
    pthread_mutex_t mutex; /* robust; for what follows, and for notes on the desk */
    remote_chunk held;     /* until the server has its answer */
    remote_shown shown;
    bool running;
    bool stopped;  /* the monitor killed the executor, since nobody wants the result */
    bool quitting; /* no further chunk is to be run */
    uint64_t chunks;
    double offline_since; /* 0 while the executor reaches its queues */
    remote_note notes[REMOTE_NOTES_KEPT];
    size_t note_count;

    atomic_bool signalled; /* the monitor has been told to leave */
    atomic_bool draining;
    int code; /* why the executor gave up, which ends the worker */
    char error[1024];
} remote_shared;

typedef struct remote_worker {
    remote_config config;
    remote_pool pool;
    uint64_t id;
    char name[REMOTE_ID_MAX];
    char host[256];
    pid_t monitor;
    remote_shared *shared;
    void *desk;
    int drain[2]; /* a pipe that becomes readable, for good, when the worker drains */
    remote_answer answer;
    remote_capture capture;
} remote_worker;

/* shared.c */
int remote_shared_new(remote_worker *worker);
void remote_shared_free(remote_worker *worker);
void remote_shared_lock(remote_shared *shared);
void remote_shared_unlock(remote_shared *shared);
/* Under the lock. */
remote_note *remote_shared_note(remote_shared *shared, uint64_t caller, uint64_t session);
/* Sets the worker's answer to a text, which begins with the worker's name. */
void remote_answer_with(remote_worker *worker, remote_kind kind, int code, const char *format, ...)
    PLAIT_PRINTF(4, 5);

/* executor.c: in the child, where `code` says how its start went. */
int remote_execute(remote_worker *worker, int code);

/* shelter.c: in the executor. Lets it live through `signal` if the monitor gets that too. */
void remote_shelter(const remote_shared *shared, int signal);

/* heartbeat.c: the monitor's talk with the server. */
typedef struct remote_heart {
    remote_worker *worker;
    remote_conn conn;
    plait_process *executor; /* or NULL */
    bool described;
    double beat_at;
    double until; /* when remote_heart_run returns, if nothing wakes it */
    char cursor[REMOTE_ENTRY_MAX];
    remote_chunk told;     /* what the latest beat said that the worker holds */
    double unwanted_since; /* when that chunk's caller was first missed, or 0 */
} remote_heart;

void remote_heart_init(remote_heart *heart, remote_worker *worker);
/* Talks to the server until `wake_fd` is readable, or with -1 until a beat has been answered. */
int remote_heart_run(remote_heart *heart, int wake_fd);
void remote_heart_leave(remote_heart *heart);

#endif
