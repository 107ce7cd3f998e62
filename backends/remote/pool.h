/* A pool is the workers that have the same program, build and tasks. They share one queue, so no
 * other program or build ever takes their work.
 *
 * Its description is a row of NUL-ended strings: the program's name, its build, and then each
 * task's name and build. The pool's name is a digest of all but the first. */
#ifndef RM_POOL_H
#define RM_POOL_H

#include "module.h"

typedef struct rm_pool {
    uint64_t id; /* 0 for none */
    rm_queue description;
    uint64_t *workers; /* the live ones */
    size_t count;
    double seen; /* when they were counted */
} rm_pool;

/* This process's own. */
int rm_pool_describe(rm_pool *pool);
void rm_pool_free(rm_pool *pool);

static inline plait_bytes rm_pool_description(const rm_pool *pool)
{
    return (plait_bytes){rm_queue_front(&pool->description), rm_queue_size(&pool->description)};
}

/* Takes the next string off a description; NULL at its end. */
const char *rm_pool_next(plait_bytes *description);

/* From worst to best. */
typedef enum rm_fit {
    RM_FIT_UNRELATED,
    RM_FIT_NO_TASK,       /* the caller's build, without the task */
    RM_FIT_OTHER_PROGRAM, /* has a task of that name, in another build under another name */
    RM_FIT_OTHER_BUILD,
    RM_FIT_EXACT
} rm_fit;

typedef struct rm_match {
    rm_fit fit;
    const char *program; /* the pool's */
    const char *theirs;  /* the builds that differ, of the task's object or else of the program */
    const char *ours;
} rm_match;

/* Points into `description`. */
rm_match rm_pool_match(plait_bytes description, const char *task, const char *build);

#endif
