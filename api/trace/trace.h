/* Stack traces: cheap to capture, valid in other processes, and resolved only on demand. */
#ifndef PL_TRACE_H
#define PL_TRACE_H

#include <plait/base.h>

#include <stdbool.h>

#define PL_TRACE_MAX 2048

/* Writes the user's frames of this thread's stack, those between the library's, as position-
 * independent bytes. Returns how many, at most PL_TRACE_MAX. */
size_t pl_trace_capture(void *out);

/* The same for an item that is dying, from a signal handler or from within exit. The frames of the
 * C library that it was in are left out. `*size` is kept up to date, since walking a damaged stack
 * may itself be fatal. */
void pl_trace_capture_last(void *out, volatile uint32_t *size, bool in_handler);

/* As text, a line for each frame: "parse_row (rows.c:42)", "parse_row (librows.so+0x11f3)" without
 * debug information, or "?? (librows.so+0x11f3)" without the file. Each ends with a newline.
 * It is malloc'd; NULL without memory. `trace` may come from anywhere, and be damaged. */
char *pl_trace_format(plait_bytes trace);

/* Loads what capturing needs, so that a forked child or a signal handler need not. */
void pl_trace_prepare(void);

#endif
