/* Transports: backends whose workers do not share the caller's memory. Include <plait/plugin.h>.
 *
 * The host cuts a job into chunks, each an opaque message with a ticket. The transport carries a
 * chunk to a worker, has the host run it there, and carries the one reply back. Sizing, order,
 * retries, timeouts and errors are the host's. */
#ifndef PLAIT_PLUGIN_TRANSPORT_H
#define PLAIT_PLUGIN_TRANSPORT_H

#include <plait/base.h>

#include <poll.h>

PLAIT_BEGIN_DECLS

/* One job on a transport. The host owns it, from `open` until `close` returns. */
typedef struct plait_session {
    /* From the host. */
    plait_bytes job;   /* for job_load; empty unless the job is self-contained */
    plait_bytes arg;   /* for job_load; apart, since it may be large and worth caching */
    const char *task;  /* the function's name; NULL unless the job is self-contained */
    const char *build; /* identifies the build of the program or library that holds the task */
    uint64_t epoch;    /* changes when tasks come or go: workers forked earlier lack them */
    unsigned most;     /* the most workers that the job can use and the settings allow */

    /* For the transport to change, in `open` or later in `wait`. */
    unsigned workers;     /* starts as the count for this machine; keep it within 1 and `most` */
    unsigned depth;       /* unanswered chunks that one worker may have; starts as 1 */
    int inherit;          /* set in `open` if workers are forked from now on, and use job_inherit */
    double chunk_seconds; /* how long a chunk should run to outweigh its trip; starts as 2 ms */
    void *state;          /* the transport's own */

    /* From the host, which keeps them up to date. They exist if its table has `describe`. */
    const char *label; /* may be NULL */
    size_t total;      /* of items; PLAIT_UNKNOWN_TOTAL in a stream */
    size_t done;       /* failed ones too */
    size_t failed;
    double busy_seconds; /* that workers have spent on the chunks which they have answered */

    /* From level 2. For the transport to set before it calls the keeper's `open_forks`. */
    const struct plait_inspector *inspector;
    /* From the host; it exists if the table has `printed`. 1 if what items print must go there,
     * which is asked only of a transport with PLAIT_CAP_OUTPUT. Each chunk is then one call. */
    int captures;
} plait_session;

/* The highest note: the job is cancelled. A transport may send it of its own accord. */
#define PLAIT_NOTE_CANCEL UINT64_MAX

/* The chunk must go to its `worker`, even where there is one queue. */
#define PLAIT_CHUNK_PINNED 0x1U

/* A chunk's message is `head` and then `body`. Their bytes stay valid until the ticket is
 * delivered or lost, or the session closes; this struct does not. */
typedef struct plait_chunk {
    uint64_t ticket; /* never 0 */
    plait_bytes head;
    plait_bytes body;
    unsigned worker; /* one that has room for it; a transport with one queue may ignore this */
    unsigned flags;
} plait_chunk;

/* One column of a row of `plait status`. */
typedef struct plait_field {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
} plait_field;

/* As the `number` of a field with text: the text is a number such as "0.25", or "" if unknown. */
#define PLAIT_FIELD_DECIMAL INT64_MIN

/* A call without fields begins a table, and the calls that follow are its rows. */
typedef void plait_report_fn(const char *table, const plait_field *fields, size_t count,
                             void *context);

/* All but `is_worker`, `serve` and `report` run on the job's calling thread. An error ends the job,
 * and `close` follows unless it was `open` that failed. */
typedef struct plait_transport {
    size_t size; /* sizeof(plait_transport) */

    int (*open)(plait_session *session);
    /* Takes a chunk, without waiting for a busy worker. It may `deliver` at once. */
    int (*send)(plait_session *session, const plait_chunk *chunk);
    /* Sleeps in the host's `poll` at most once, reports what has happened, and returns. */
    int (*wait)(plait_session *session);
    /* When it returns, no worker runs the job's items. Tickets are unanswered only if the job was
     * cancelled or broke: stop those workers if you claim isolation, else wait for them. */
    void (*close)(plait_session *session);

    /* Optional. Gets `note` to the host's `note` for each worker, ahead of queued chunks. It tells
     * busy workers of a failure or a cancellation. A session's notes only rise. */
    void (*notify)(plait_session *session, uint64_t note);
    /* Optional: plait_is_worker and plait_serve. `serve` returns an error code. */
    int (*is_worker)(void);
    int (*serve)(void);
    /* Optional: tells `plait status` of workers, queues and the like. */
    int (*report)(plait_report_fn *row, void *context);
} plait_transport;

/* A job as a worker holds it. */
typedef struct plait_loaded plait_loaded;

/* One worker, as the transport describes it to `run`. */
typedef struct plait_worker {
    size_t size; /* sizeof(plait_worker) */
    /* `desk_size` bytes, zeroed at first and aligned to 64. The host notes here which item runs,
     * and keeps finished results. For isolation, map it shared with a process that outlives the
     * worker. A new worker gets a new desk, or one whose first 4096 bytes are zeroed again. */
    void *desk;
    /* Optional. Called now and then during `run`, for a worker that must look for notes itself. */
    void (*poll)(struct plait_worker *worker);
    void *state; /* the transport's own */
    /* Optional. `run` counts `items` up, and cuts a chunk short once it reaches `max_items`. */
    size_t max_items;
    size_t items;
} plait_worker;

/* What a job's message and a chunk's say, for a transport that shows what its workers run. */
typedef struct plait_chunk_info {
    size_t size;       /* sizeof(plait_chunk_info) */
    const char *task;  /* these two point into the job's message */
    const char *label; /* may be NULL */
    size_t index;      /* of the chunk's first item */
    size_t count;
    int captures; /* as in the job's session */
} plait_chunk_info;

typedef struct plait_transport_host {
    size_t size;
    size_t desk_size;

    /* The caller's side, within `send` and `wait`. */

    /* poll(2), which also ends when the host has something to do. Returns how many of `fds` are
     * ready, perhaps 0; or -1 with the error set. */
    int (*poll)(plait_session *session, struct pollfd *fds, size_t count, double timeout);
    /* Hands over a whole reply, at any alignment, from the worker with that number. A second reply
     * to a ticket, or one to a lost ticket, is ignored. A malformed one is an error. */
    int (*deliver)(plait_session *session, unsigned worker, plait_bytes reply);
    /* Says that a ticket will get no reply, and why. The host sends its items again, a bounded
     * number of times; `started` is 0 if they are known not to be the cause. */
    int (*lost)(plait_session *session, uint64_t ticket, int started, const char *why);

    /* The worker's side. */

    /* `arg` is borrowed until job_free, and must be aligned to 64. If this fails, `*loaded` is
     * still good (though perhaps NULL): `run` then replies with the error. */
    int (*job_load)(plait_loaded **loaded, plait_bytes job, plait_bytes arg);
    /* In a process forked since `open`: the caller's own job. The same holds on failure. */
    int (*job_inherit)(plait_loaded **loaded, plait_session *session);
    void (*job_free)(plait_loaded *loaded);
    /* Runs a chunk's message, at any alignment. The reply is valid until the next `run` or
     * `job_free`. It fails only if the message is too damaged to answer. */
    int (*run)(plait_loaded *loaded, plait_worker *worker, plait_bytes chunk, plait_bytes *reply);
    /* From any thread or process that can reach the desk. Note 0 readies it for another session. */
    void (*note)(void *desk, uint64_t note);

    /* For isolation: call once in a worker process, on the thread that will `run`. It drops the
     * program's signal handlers, and sets up crash traces and timeouts. */
    int (*worker_begin)(void *desk);
    /* Before a worker's normal `_exit`: destroys its objects, frees its locks, flushes its output.
     */
    void (*worker_end)(void);
    /* After a worker's death, given its wait status (-1 if unknown): makes the reply to `ticket`
     * from its desk, with the finished results and the item that was running. The reply lies in
     * the desk. Returns 1; or 0 if the worker had not begun that ticket. */
    int (*salvage)(void *desk, uint64_t ticket, int status, plait_bytes *reply);

    /* Tells `each` of every task of this process, as `plait_session` names them. */
    int (*tasks)(void (*each)(const char *task, const char *build, void *context), void *context);
    /* The build of the program itself. */
    const char *(*build)(void);
    /* How many of `present` workers the job may use, within 1 and `most`: for a transport that
     * counts its workers itself, since `workers` may be a share of them. */
    unsigned (*workers)(plait_session *session, unsigned present);
    /* On either side: fills in `info` from a job's message and a chunk's, of which `head` is
     * enough. One that is empty or damaged leaves its fields as they were. */
    void (*describe)(plait_bytes job, plait_bytes chunk, plait_chunk_info *info);
    /* The caller's side, before the chunk's reply: takes the next of what its items have written to
     * descriptor 1 or 2, also if their worker died. `first` is 1 for the first text of a run of the
     * chunk, which replaces that of any earlier run. */
    int (*printed)(plait_session *session, uint64_t ticket, int fd, int first, plait_bytes text);
} plait_transport_host;

PLAIT_END_DECLS

#endif
