/* What an isolated worker needs from the kernel and stdio. */
#ifndef PL_PROCESS_H
#define PL_PROCESS_H

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

/* A kernel timer that sends `signal` to the calling thread; -1 with errno set on failure. Setting
 * it to 0 seconds stops it. Both are signal-safe. A forked child has none of its parent's. */
int pl_alarm_new(int signal);
bool pl_alarm_set(int alarm, double seconds);
/* pl_alarm_new with SIGRTMAX - 1, or the highest signal below it that this system has. */
int pl_alarm_new_realtime(int *signal);

/* In a signal handler, given its arguments: runs `body`, which unwinds the stack. A call through a
 * bad pointer leaves a frame that cannot be unwound, so that one is set aside meanwhile. */
void pl_with_sound_frame(const siginfo_t *info, void *context, void (*body)(void));

/* Calls `visit`, with the stream locked, if it holds unwritten output and no other thread has it.
 */
void pl_if_unwritten(FILE *stream, void (*visit)(FILE *stream));
/* Such a `visit`. */
void pl_flush_locked(FILE *stream);

#endif
