/* An origin is what a piece of work takes over from the thread that starts it. It seldom changes,
 * so a thread keeps its latest, and a future has only a reference. */
#ifndef PL_ASYNC_ORIGIN_H
#define PL_ASYNC_ORIGIN_H

#include "common/futex.h"

#include <plait/future.h>
#include <plait/settings.h>

/* Owns both parts. With an error, the value is empty. */
typedef struct pl_outcome {
    const plait_error *error;
    plait_bytes value;
    bool borrowed; /* the value lies in the future, and is not for free() */
} pl_outcome;

typedef enum pl_work_kind {
    PL_SMALL_CALL,
    PL_CALL,
    PL_JOB,
    PL_CONTINUATION,
    PL_RUNNER,
    PL_WORK_KINDS
} pl_work_kind;

struct pl_single;

typedef struct pl_work_type {
    pl_work_kind kind;
    /* NULL for a promise. `*outcome` starts empty. A thread gives a run of calls the same `latest`.
     */
    void (*run)(plait_future *work, struct pl_single *latest, pl_outcome *outcome);
    void (*destroy)(plait_future *work); /* optional */
    /* Optional, and it depends on the scope alone. NULL with this thread's error set. */
    struct pl_work_queue *(*queue_in)(plait_scope *scope);
} pl_work_type;

/* Immutable. One without a scope is static, and is not counted. */
typedef struct pl_origin {
    const pl_work_type *type;
    plait_scope *scope;
    plait_scope *item_scopes[2]; /* started in an item: the innermost and outermost job's */
    struct pl_work_queue *queue; /* NULL for a runner */
    uint64_t signal_mask;        /* of a call or a job */
    uint32_t float_mode;
    unsigned forks;
} pl_origin;

/* A reference to this thread's present origin; NULL with its error set, as in a bad scope. A job's
 * `label` chooses the sections of the settings that choose its queue. */
const pl_origin *pl_origin_take(const pl_work_type *type, const char *label);
void pl_origin_free(const pl_origin *origin);

/* These come first and last in starting a call or a job, whose origin has the signal mask. */
void pl_origin_enter(void);
void pl_origin_leave(void);

#endif
