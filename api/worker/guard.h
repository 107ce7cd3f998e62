/* Turns a process into an isolated worker, which leaves word of how it died. */
#ifndef PL_GUARD_H
#define PL_GUARD_H

#include "trace/trace.h"

#include <stdbool.h>

/* Lies in memory that outlives the worker; zeroed at first. */
typedef struct pl_last_words {
    int32_t signal;         /* a fatal signal that was caught */
    int32_t timed_out;      /* the armed time ran out */
    double deadline;        /* on pl_now's clock while armed, else 0: explains a SIGKILL after it */
    int32_t status_unknown; /* exit was called, and the C library did not say with what */
    uint32_t trace_size;
    unsigned char trace[PL_TRACE_MAX];
} pl_last_words;

/* In the caller, before workers are forked: flushes standard output, and loads what they need. */
void pl_guard_prepare(void);

/* Once, in the worker, on the thread that runs items. From then on the worker leaves Ctrl-C to its
 * parent, and must be made to die with it. */
int pl_guard_begin(pl_last_words *words);

/* Kills this process after `seconds`, with a trace if it can, unless disarmed first. Arming fails
 * without pl_guard_begin. */
int pl_guard_arm(double seconds);
void pl_guard_disarm(void);

/* Writes out what items have printed. Cheap if they printed nothing. */
void pl_guard_flush(void);

#endif
