/* What an isolated worker needs from the kernel and stdio. */
#ifndef PL_PROCESS_H
#define PL_PROCESS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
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

/* The letter by which ps shows a process's state; 0 if there is no such process. */
char pl_process_state(pid_t pid);

/* Signals as the bits of a word. */
static inline uint64_t pl_signal_bit(int signal)
{
    return signal >= 1 && signal <= 64 ? (uint64_t)1 << (signal - 1) : 0;
}

/* Those that a process catches or ignores, or blocks on its main thread. It is signal-safe. */
uint64_t pl_signals_taken_by(pid_t pid);

typedef struct pl_process_habits {
    uint64_t ignored; /* signals */
    uint64_t caught;
    uint64_t umask;
    uint64_t digest; /* of its users and groups, its process group and this thread's affinity */
} pl_process_habits;

/* Of this process. It changes nothing if /proc cannot be read: the only other way to learn the
 * umask is to change it, which other threads would notice. It keeps one descriptor open.
 * `generation` is not 0, and is another in a forked child. */
void pl_process_habits_now(pl_process_habits *habits, unsigned generation);

/* Calls `visit`, with the stream locked, if it holds unwritten output and no other thread has it.
 */
void pl_if_unwritten(FILE *stream, void (*visit)(FILE *stream));
/* Such a `visit`. */
void pl_flush_locked(FILE *stream);

#endif
