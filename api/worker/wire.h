/* The messages between a caller and its workers: a job, its chunks, and their replies. Each starts
 * with a tag that holds the version, in the machine's byte order, so another order is refused. */
#ifndef PL_WIRE_H
#define PL_WIRE_H

#include "job/job.h"
#include "worker/surroundings.h"
#include "worker/tasks.h"

#define PL_WIRE_VERSION 1U
#define PL_WIRE_TAG(letter) ((uint32_t)'P' << 24 | (uint32_t)(letter) << 16 | PL_WIRE_VERSION)

/* The most results of fixed size that a chunk of several calls may have. */
#define PL_CHUNK_BYTES ((size_t)2 << 20)

#define PL_LONGEST_BUDGET 1e6

/* Followed by fields: the task's name, file and build, the label, the scope, the locks. The
 * caller's surroundings follow the label's NUL in its field, where the first release ignores them.
 */
typedef struct pl_wire_job {
    uint32_t tag; /* J */
    uint32_t flags;
    uint64_t in_size;
    uint64_t out_size;
    uint64_t batch;
    uint64_t seed;
    uint64_t arg_size;
    double timeout;
    uint32_t retries;
    uint32_t float_mode; /* see float.h */
} pl_wire_job;

enum {
    PL_JOB_REDUCES = 0x01,
    PL_JOB_EMITS = 0x02,
    PL_JOB_IN_PLACE = 0x04,
    PL_JOB_KEEPS_GOING = 0x08,
    PL_JOB_LABELLED = 0x10,
    PL_JOB_CAPTURES = 0x100,
    PL_JOB_FLAGS = 0x11f
};

/* Followed by a size for each item, if they vary, and then by the items. */
typedef struct pl_wire_chunk {
    uint32_t tag; /* C */
    uint32_t flags;
    uint64_t ticket;
    uint64_t index;
    uint64_t count;
    uint32_t attempt;
    uint32_t worker;
    double budget; /* seconds, after which the worker answers with what it has */
} pl_wire_chunk;

enum {
    PL_CHUNK_INHERITED = 0x1, /* no items follow: they are in the worker's copy of the caller */
    PL_CHUNK_VARIES = 0x2,
    PL_CHUNK_INSISTS = 0x4, /* run it even above a failure of yours, whose reply may be lost */
    PL_CHUNK_FLAGS = 0x7
};

/* Followed by records, the highest call's first, and then by the fixed-size results of the calls
 * that are done. A call that is done and has no record succeeded. */
typedef struct pl_wire_reply {
    uint32_t tag; /* R */
    uint32_t flags;
    uint64_t ticket;
    uint64_t done; /* calls, from the chunk's first */
    uint64_t records_size;
    double seconds;
} pl_wire_reply;

enum { PL_REPLY_CANCELS = 0x1 /* an item triggered its copy of the job's token */ };

typedef enum pl_wire_record_kind {
    PL_RECORD_PASSED, /* with an emitted result, or after retries */
    PL_RECORD_FAILED,
    PL_RECORD_DIED,   /* in the first call that is not done */
    PL_RECORD_REFUSED /* the whole job */
} pl_wire_record_kind;

/* Followed by a trace, a message or a result, and padding to a multiple of 8 bytes. */
typedef struct pl_wire_record {
    uint64_t call;
    uint64_t size;
    uint32_t trace_size;
    uint32_t kind;
    int32_t code;
    int32_t value;
    int32_t signal;
    uint32_t attempt;
} pl_wire_record;

typedef struct pl_reply_record {
    pl_wire_record head;
    plait_bytes trace;
    plait_bytes data;
} pl_reply_record;

static inline size_t pl_reply_record_size(const pl_reply_record *record)
{
    return pl_round_up(sizeof record->head + record->trace.size + record->data.size, 8);
}

/* What a job inside an item prints is part of that item's output. */
static inline bool pl_job_captures(const pl_job *job)
{
    return job->frame.scope->core[PL_SET_OUTPUT].integer != PL_OUTPUT_DIRECT &&
           job->frame.parent == NULL;
}

/* A session as the caller has it, and so as a forked worker finds it. */
typedef struct pl_session {
    plait_session session;
    pl_job *job;
    pl_buffer locks;
    pl_surroundings surroundings;
} pl_session;

/* Each reader refuses what is malformed, with PLAIT_EBACKEND. Views point into the message. */

void pl_wire_write_job(pl_buffer *out, const pl_session *session, const pl_task_name *task);

typedef struct pl_job_view {
    pl_wire_job head;
    const char *task, *file, *build, *label;
    plait_bytes surroundings, scope, locks;
} pl_job_view;

int pl_wire_read_job(pl_job_view *view, plait_bytes message);

typedef struct pl_chunk_view {
    pl_wire_chunk head;
    plait_bytes rest;
} pl_chunk_view;

int pl_wire_read_chunk(pl_chunk_view *view, plait_bytes message);

void pl_wire_write_record(char *place, const pl_reply_record *record);

typedef struct pl_reply_view {
    pl_wire_reply head;
    const pl_reply_record *records; /* the highest call's first; they lie in `scratch` */
    size_t record_count;
    plait_bytes results;
} pl_reply_view;

int pl_wire_read_reply(pl_reply_view *view, plait_bytes message, pl_buffer *scratch);

int pl_wire_malformed(const char *what);

#endif
