/* What the walk of a tree has passed, and the builder of the result has yet to follow. */
#ifndef PL_TREE_STEPS_H
#define PL_TREE_STEPS_H

#include <plait/base.h>

#include <stdbool.h>

typedef enum pl_step_kind { PL_ENTER, PL_LEAF, PL_LEAVE } pl_step_kind;

typedef struct pl_step {
    pl_step_kind kind;
    void *node;
    plait_bytes key;
} pl_step;

/* A queue. Starts zeroed; free `ring` at the end. */
typedef struct pl_steps {
    pl_step *ring;
    size_t capacity; /* a power of two */
    size_t first;
    size_t count;
} pl_steps;

/* False without memory, and when there is no step. */
bool pl_steps_add(pl_steps *steps, pl_step step);
bool pl_steps_take(pl_steps *steps, pl_step *step);

#endif
