/* A thread that exists to fork. Its children's only thread is a copy of it, so they have a stack of
 * the scope's size, and none of the caller's OpenMP state, on which libgomp would hang. The kernel
 * kills them when it ends, however long the thread that asked for them lives. */
#ifndef FORK_FORKER_H
#define FORK_FORKER_H

#include "fork.h"

typedef void forker_errand(void *context);
/* Returns the seconds until it is to be called again. After a negative number the thread ends
 * without touching its forker again, and needs no forker_end. */
typedef double forker_tick(void *context);

typedef struct forker {
    forker_tick *tick; /* optional: called between errands */
    void *context;

    bool started;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    forker_errand *errand;
    bool last;
} forker;

/* Runs `errand` on the thread, which starts if need be. The caller stands still meanwhile, so a
 * child finds nothing of the caller's half done. */
int forker_run(forker *self, forker_errand *errand);

/* Runs `errand` and ends the thread. If there is none, it runs here. */
void forker_end(forker *self, forker_errand *errand);

#endif
