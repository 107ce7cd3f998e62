/* The setting `inner_threads`: how many threads OpenMP and OpenBLAS use inside items. OpenMP has
 * a limit for each thread, and OpenBLAS one for the whole process. */
#ifndef PL_INNER_H
#define PL_INNER_H

#include "settings/scope.h"

#define PL_INNER_LIBRARIES 4

/* A limit that is in force until it is ended. The process has the lowest of them. */
typedef struct pl_inner_limit {
    struct pl_inner_limit *next;
    int threads; /* 0 for none */
    unsigned openmp_count;
    int openmp_before[PL_INNER_LIBRARIES];
} pl_inner_limit;

/* Of the setting's values, only "keep" starts with that letter. */
static inline bool pl_inner_wanted(const plait_scope *scope)
{
    return scope->core[PL_SET_INNER_THREADS].text[0] != 'k';
}

/* Limits the process, if the scope says so. A worker that is forked meanwhile starts with that
 * limit. That matters, since to change it there has OpenBLAS start all of its threads. */
void pl_inner_limit_process(pl_inner_limit *limit, const plait_scope *scope);
/* Limits this thread as well, which must be the one to end it. */
void pl_inner_limit_thread(pl_inner_limit *limit, const plait_scope *scope);
void pl_inner_end(pl_inner_limit *limit);

/* For a process that only runs items: the limit stands until the next call. It is put in the
 * environment too, for the libraries that items load and the programs that they start. */
void pl_inner_limit_worker(const plait_scope *scope);

#endif
