/* A pool is the workers that have the same program, build and tasks. They share one queue, so no
 * other program or build ever takes their work. Those of `plait worker --load` take work from any
 * program that has the same build of the task's library.
 *
 * Its description is a row of NUL-ended strings: the program's name, its build, and then each
 * task's name and build. The pool's name is a digest of all but the first. */
#ifndef REMOTE_POOL_H
#define REMOTE_POOL_H

#include "module.h"

typedef struct remote_pool {
    uint64_t id; /* 0 for none */
    pl_buffer description;
    uint64_t *workers; /* the live ones */
    size_t count;
    double seen; /* when they were counted */
} remote_pool;

/* This process's own. */
int remote_pool_describe(remote_pool *pool);
void remote_pool_free(remote_pool *pool);

static inline plait_bytes remote_pool_description(const remote_pool *pool)
{
    return (plait_bytes){pool->description.data, pool->description.size};
}

/* Takes the next string off a description; NULL at its end. */
const char *remote_pool_next(plait_bytes *description);

/* From worst to best. */
typedef enum remote_fit {
    REMOTE_FIT_UNRELATED,
    REMOTE_FIT_NO_TASK,       /* the caller's build, without the task */
    REMOTE_FIT_OTHER_PROGRAM, /* has a task of that name, in another build under another name */
    REMOTE_FIT_OTHER_BUILD,
    REMOTE_FIT_EXACT
} remote_fit;

typedef struct remote_match {
    remote_fit fit;
    const char *program; /* the pool's */
    const char *theirs;  /* the builds that differ, of the task's object or else of the program */
    const char *ours;
} remote_match;

/* Points into `description`. */
remote_match remote_pool_match(plait_bytes description, const char *task, const char *build);

#endif
