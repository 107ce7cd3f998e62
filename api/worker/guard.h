/* Turns a process into an isolated worker, which leaves word of how it died. */
#ifndef PL_GUARD_H
#define PL_GUARD_H

#include "trace/trace.h"

#include <stdbool.h>
#include <sys/types.h>

/* Lies in memory that outlives the worker; zeroed at first. */
typedef struct pl_last_words {
    int32_t signal;         /* a fatal signal that was caught */
    int32_t timed_out;      /* the armed time ran out */
    double deadline;        /* on pl_now's clock while armed, else 0: explains a SIGKILL after it */
    int32_t status_unknown; /* exit was called, and the C library did not say with what */
    uint32_t trace_size;
    unsigned char trace[PL_TRACE_MAX];
} pl_last_words;

/* What the starter of a worker tells it of the program's signals; zero if it tells nothing. */
typedef struct pl_signal_plan {
    uint64_t taken; /* those that the program blocks or catches, as far as the worker cannot see */
    /* If not 0, the program's pid: the worker outlasts a job, so it asks when a signal comes. */
    pid_t program;
} pl_signal_plan;

/* In the caller, before workers are forked: flushes standard output, and loads what they need. */
void pl_guard_prepare(void);

/* Once, in the worker, on the thread that runs items. From then on the worker leaves Ctrl-C, and
 * other signals that the program takes, to its parent, and must be made to die with that. */
int pl_guard_begin(pl_last_words *words, pl_signal_plan signals);

/* Ignores the signals that a job's caller ignores, beside the worker's own, until the next call. If
 * the caller catches SIGPIPE, items get EPIPE. */
void pl_guard_heed(uint64_t ignored, uint64_t caught);
/* Those of `signals` that may be blocked with no loss of last words, in a job `timed` or not. */
uint64_t pl_guard_blockable(uint64_t signals, bool timed);

/* Kills this process after `seconds`, with a trace if it can, unless disarmed first. Arming fails
 * without pl_guard_begin. */
int pl_guard_arm(double seconds);
void pl_guard_disarm(void);

/* Writes out what items have printed. Cheap if they printed nothing. */
void pl_guard_flush(void);

#endif
