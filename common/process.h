/* What an isolated worker needs from the kernel and the C library. */
#ifndef PL_PROCESS_H
#define PL_PROCESS_H

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

/* A kernel timer that sends `signal` to the calling thread; -1 with errno set on failure. Setting
 * it to 0 seconds stops it. Both are signal-safe. A forked child has none of its parent's. */
int pl_alarm_new(int signal);
bool pl_alarm_set(int alarm, double seconds);

/* In a signal handler, given its arguments: runs `body`, which unwinds the stack. A call through a
 * bad pointer leaves a frame that cannot be unwound, so that one is set aside meanwhile. */
void pl_with_sound_frame(const siginfo_t *info, void *context, void (*body)(void));

/* Has `hook` run when this thread ends or calls exit, ahead of every atexit handler. Unlike atexit,
 * it needs no lock that a fork may have left held. */
bool pl_before_exit(void (*hook)(void *));

/* Calls `visit`, with the stream locked, for each stream that holds unwritten output. It skips
 * those that another thread has locked, where fflush(NULL) would wait. */
void pl_each_unwritten_stream(void (*visit)(FILE *stream));
void pl_if_unwritten(FILE *stream, void (*visit)(FILE *stream));

#endif
