/* Stack traces: cheap to capture, valid in other processes, and resolved only on demand. */
#ifndef PL_TRACE_H
#define PL_TRACE_H

#include <plait/base.h>

#define PL_TRACE_MAX 2048

/* Writes the user's frames of this thread's stack, those between the library's, as position-
 * independent bytes. Returns how many, at most PL_TRACE_MAX. */
size_t pl_trace_capture(void *out);

/* As text, malloc'd; NULL without memory. `trace` may come from anywhere, and be damaged. */
char *pl_trace_format(plait_bytes trace);

/* Loads what capturing needs, so that a forked child or a signal handler need not. */
void pl_trace_prepare(void);

#endif
