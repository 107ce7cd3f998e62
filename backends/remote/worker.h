/* A worker is two processes. The executor takes chunks from the server and runs them. The monitor,
 * its parent, sends heartbeats and passes on notes; when the executor dies, it works out the answer
 * from the desk, and forks another, which sends that answer first. */
#ifndef RM_WORKER_H
#define RM_WORKER_H

#include "conn.h"
#include "pool.h"

#include <stdatomic.h>

/* What `plait worker` sets: "start", or "restart" once the server is known to exist; and a
 * descriptor to which the worker writes "s" when it is in plait_serve, and "r" when it is ready. */
#define RM_WORKER_VARIABLE "PLAIT_SERVE"
#define RM_READY_VARIABLE "PLAIT_SERVE_FD"

/* A chunk, as the one who answers it needs to know it. */
typedef struct rm_ticket {
    uint64_t caller;
    uint64_t session;
    uint64_t number;
    uint64_t expiry;
    bool pinned;
    char entry[RM_ENTRY_MAX]; /* "" for no ticket */
} rm_ticket;

typedef struct rm_answer {
    rm_ticket ticket;
    rm_kind kind; /* 0 if the entry is only to be removed */
    int code;
    plait_bytes body;
    char text[512]; /* the body, unless this is an RM_REPLY */
} rm_answer;

enum { RM_NOTES_KEPT = 256 };

typedef struct rm_note {
    uint64_t caller;
    uint64_t session;
    uint64_t value;
    bool stop;
} rm_note;

/* Memory that the two share. */
typedef struct rm_slate {
    pthread_mutex_t mutex; /* robust; for what follows, and for notes on the desk */
    rm_ticket held;        /* until the server has its answer */
    bool running;
    bool stopped;  /* the monitor killed the executor, since nobody wants the result */
    bool quitting; /* no further chunk is to be run */
    uint64_t chunks;
    double offline_since; /* 0 while the executor reaches its queues */
    rm_note notes[RM_NOTES_KEPT];
    size_t note_count;

    atomic_bool draining;
    int code; /* why the executor gave up, which ends the worker */
    char error[1024];
} rm_slate;

typedef struct rm_worker {
    rm_config config;
    rm_pool pool;
    uint64_t id;
    char name[RM_ID_MAX];
    char host[256];
    pid_t monitor;
    rm_slate *slate;
    void *desk;
    int drain[2]; /* a pipe that becomes readable, for good, when the worker drains */
    rm_answer answer;
} rm_worker;

/* slate.c */
int rm_slate_new(rm_worker *worker);
void rm_slate_free(rm_worker *worker);
void rm_slate_lock(rm_slate *slate);
void rm_slate_unlock(rm_slate *slate);
/* Under the lock. */
rm_note *rm_slate_note(rm_slate *slate, uint64_t caller, uint64_t session);
/* Makes `answer` one of words, which name this worker. */
void rm_answer_with(rm_worker *worker, rm_kind kind, int code, const char *format, ...)
    PLAIT_PRINTF(4, 5);

/* executor.c: in the child. */
_Noreturn void rm_execute(rm_worker *worker);

/* heartbeat.c: the monitor's talk with the server. */
typedef struct rm_heart {
    rm_worker *worker;
    rm_conn conn;
    pid_t executor; /* 0 while there is none */
    bool described;
    double beat_at;
    char cursor[RM_ENTRY_MAX];
    rm_ticket told;        /* what the latest beat said that the worker holds */
    double unwanted_since; /* when that ticket's caller was first missed, or 0 */
} rm_heart;

void rm_heart_init(rm_heart *heart, rm_worker *worker);
/* Talks to the server until `wake_fd` is readable, or with -1 until a beat has been answered. */
int rm_heart_run(rm_heart *heart, int wake_fd);
void rm_heart_leave(rm_heart *heart);

#endif
