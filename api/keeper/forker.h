/* A thread that exists to start processes. A forked one's only thread is a copy of it, so it has a
 * stack of the scope's size, and none of the caller's OpenMP state, on which libgomp would hang.
 * The kernel kills them all when it ends, however long the thread that asked for them lives. */
#ifndef PL_FORKER_H
#define PL_FORKER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void pl_forker_errand(void *argument);
/* Returns the seconds until it is to be called again. After a negative number the thread ends
 * without touching its forker again, and needs no pl_forker_end. */
typedef double pl_forker_tick(void *context);

typedef struct pl_forker {
    pl_forker_tick *tick; /* optional: called between errands */
    void *context;
    size_t stack_size; /* 0 for the usual */

    bool started;
    pthread_t thread;
    _Atomic uint32_t state;
    pl_forker_errand *errand;
    void *argument;
    bool last;
} pl_forker;

/* Runs `errand` on the thread, which starts if need be. The caller stands still meanwhile, so a
 * child finds nothing of the caller's half done. */
int pl_forker_run(pl_forker *self, pl_forker_errand *errand, void *argument);

/* Runs `errand` and ends the thread. If there is none, it runs here. */
void pl_forker_end(pl_forker *self, pl_forker_errand *errand, void *argument);

#endif
