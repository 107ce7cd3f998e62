/* What an isolated worker needs from the C library, and no standard call gives. Every use of a C
 * library's internals is behind this header: glibc's in glibc.c, and musl's in musl.c. */
#ifndef PL_LIBC_H
#define PL_LIBC_H

#include <stdbool.h>
#include <stdio.h>

/* How a worker takes exit over, so that none of the program's atexit handlers runs in it. */
typedef struct pl_exit_hooks {
    /* May be called first, while the caller of exit is still on the stack. False lets exit go on.
     */
    bool (*begin)(void);
    /* `status` is -1 if it cannot be learnt. If this returns, exit goes on. */
    void (*leave)(int status);
} pl_exit_hooks;

/* The first is for the parent, before it forks. The second is for the worker, on the thread that
 * runs items, and takes no lock that the fork may have left held. It fails for want of memory. */
void pl_exit_prepare(const pl_exit_hooks *hooks);
bool pl_exit_take_over(const pl_exit_hooks *hooks);

/* Writes out what every stream holds. */
void pl_streams_flush(void);
/* In a forked child: drops what the streams hold, which is the parent's to write, and frees those
 * that the parent's other threads had locked. */
void pl_streams_disown(void);

/* The bytes that malloc has given out, or 0 if the C library does not tell. */
size_t pl_heap_bytes(void);

/* Between musl.c and musl_exit.c: runs the hooks, if there are any. */
void pl_exit_notify(int status);

#endif
