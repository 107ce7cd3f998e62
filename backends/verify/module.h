/* Apart from `open` and `wait` in plugin.c, all of this backend runs in the job's one worker. */
#ifndef VERIFY_MODULE_H
#define VERIFY_MODULE_H

#include "memory.h"

#include <stdatomic.h>

/* What ends the job. The worker writes it, in memory that the caller shares. */
typedef struct finding {
    _Atomic int code;
    size_t index;
    size_t count;
    char text[1024];
} finding;

/* What the caller sets up for a job. */
typedef struct terms {
    finding *found;
    plait_scope *scope;
    double budget;
    const char *ignore;
} terms;

/* A call of the latest chunk. */
typedef struct logged {
    plait_call call;
    size_t offset; /* of its result, among the chunk's */
    size_t size;
    bool passed;
} logged;

/* job.c */

extern const plait_host *verify_host;

extern struct verify_job {
    terms given;
    const plait_job *spec;
    bool in_place;
    bool emits;
    bool tries_fresh;
    bool replaying; /* this process is a replay, or descends from one */
    bool hopeless;  /* no more replays */
    list calls;
    list results;
    list inputs;    /* of items in place, laid out as the results are */
    double seconds; /* that the chunk took */
} verify;

static inline const logged *call_at(size_t number)
{
    return (const logged *)(void *)verify.calls.data + number;
}

static inline size_t call_count(void)
{
    return verify.calls.size / sizeof(logged);
}

/* Fails the job, and waits to be killed. A `count` of 0 blames no item. */
_Noreturn void verify_fail(int code, size_t index, size_t count, const char *format, ...)
    PLAIT_PRINTF(4, 5);

/* sandbox.c */

/* Keeps this process and its descendants from changing anything outside them, apart from the
 * shared mapping at `kept`. False if the system does not allow that. */
bool verify_sandbox(const void *kept);

/* replay.c */

/* How to make some of the chunk's calls again. */
typedef struct replay {
    size_t from;
    size_t to;
    unsigned char fill;  /* what `out` holds at first */
    unsigned char stale; /* what uninitialised variables hold */
    bool fresh;          /* in a process that has started anew */
    bool sealed;         /* any access to `out` is fatal */
    void (*prepare)(const void *context);
    bool (*ends)(const void *context); /* is asked after each call; if true, that call has died */
    const void *context;
} replay;

typedef struct outcome {
    enum { NOT_RUN, DIED, FAILED, PASSED } state;
    size_t offset;
    size_t size;
} outcome;

typedef struct report {
    size_t mapped;
    size_t from;
    unsigned char *bytes;
    size_t room;
    char trouble[400]; /* why it could not be made */
    outcome calls[];
} report;

static inline const outcome *outcome_of(const report *made, size_t call)
{
    return &made->calls[call - made->from];
}

static inline const unsigned char *result_of(const report *made, size_t call)
{
    return made->bytes + outcome_of(made, call)->offset;
}

/* A logged call, as a replay makes it. */
plait_call verify_call_again(size_t number);
report *verify_replay(const replay *how);
void verify_report_free(report *done);
bool verify_same(const report *a, const report *b, size_t call);

/* Makes one call in each of `count` ways, in turn, many times over. `first` has what each way gave
 * before. `narrow` is told of every repetition, and returns whether a suspicion is left. That is
 * the result too. So what chance, the time or a pid decides is never taken for a mistake. */
bool verify_confirm(const replay *ways, report *const *first, size_t count, size_t call,
                    bool (*narrow)(size_t way, const unsigned char *before,
                                   const unsigned char *now, size_t size));

/* The suspicions that one check follows up in a chunk. */
#define MOST_SUSPECTS 4

/* The checks. Each fails the job if it finds a mistake in the latest chunk. */

/* watch.c */
void verify_watch_begin(void);
void verify_check_memory(void);
/* Takes what has changed since that check for no item's doing. */
void verify_watch_accept(void);

/* out.c */
void verify_check_out(void);

/* fresh.c */
void verify_check_fresh(void);

#endif
