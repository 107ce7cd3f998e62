/* The way from a tree's root to a node. It is on the heap, so depth is bound by memory alone. */
#ifndef PL_TREE_PATH_H
#define PL_TREE_PATH_H

#include "common/buffer.h"

#include <plait/tree.h>

typedef struct pl_tree_level {
    void *branch;
    plait_child child; /* the one that the path goes through */
    void *made;        /* in the builder's path: the branch's counterpart */
} pl_tree_level;

/* Starts zeroed. */
typedef struct pl_tree_path {
    pl_tree_level *levels;
    size_t depth;
    size_t capacity;
} pl_tree_path;

/* False without memory. */
bool pl_tree_path_push(pl_tree_path *path, void *branch);

/* NULL at the root. */
static inline pl_tree_level *pl_tree_path_top(const pl_tree_path *path)
{
    return path->depth > 0 ? &path->levels[path->depth - 1] : NULL;
}

/* Whether going into `branch` closes a circle. It may take a few rounds of it to notice. */
bool pl_tree_path_loops(const pl_tree_path *path, const void *branch);

/* A new error like `cause`, whose message begins with the first `depth` steps of the path. */
const plait_error *pl_tree_path_blame(const pl_tree_path *path, size_t depth,
                                      const plait_error *cause);

#endif
