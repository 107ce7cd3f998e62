/* Maps over the leaves of the caller's own nested data. Include <plait.h>. */
#ifndef PLAIT_TREE_H
#define PLAIT_TREE_H

#include <plait/map.h>

PLAIT_BEGIN_DECLS

/* One step through a branch's children. */
typedef struct plait_child {
    size_t index;    /* given: how many children came before */
    void *cursor;    /* yours: NULL at first, and then as you left it; it is never freed */
    void *node;      /* to be set */
    plait_bytes key; /* to be set in a dictionary; it must last until the map returns */
} plait_child;

/* How to read a tree and build another. Nodes are whatever the caller likes. These run on the
 * calling thread; all but `is_branch` return 0, or plait_fail(NULL, ...). */
typedef struct plait_tree {
    /* Not 0 for a list or dictionary to descend into. Every other node is a leaf. */
    int (*is_branch)(void *node, void *context);
    /* Fills in the next child, or returns PLAIT_END. */
    int (*next)(void *branch, plait_child *child, void *context);
    /* The leaf as an item. The bytes are copied before the next of these calls. */
    int (*encode)(void *leaf, plait_bytes *item, void *context);

    /* Makes the node that takes the leaf's place. Only with `keep_going` is it given failures. */
    int (*decode)(void *leaf, const plait_result *result, void **made, void *context);
    /* Makes an empty branch of the same kind. */
    int (*make)(void *branch, void **made, void *context);
    /* Appends a finished child to a made branch. It takes the child over, even if it fails. */
    int (*attach)(void *made, plait_bytes key, void *child, void *context);
    /* Optional: frees a made branch and all that it has, when the map fails. */
    void (*destroy)(void *made, void *context);
    void *context;
} plait_tree;

/* The form for bindings from other languages. The sizes are those of the caller's structs. */
PLAIT_API int plait_map_tree_sized(const plait_job *job, size_t job_size, const plait_tree *tree,
                                   size_t tree_size, void *root, void **result);

/* Runs `fn` on every leaf under `root`, and builds a tree of the same shape from the results. The
 * job is a stream's, without `source`, `sink` and `unordered`; leaves are numbered depth first.
 * An error names the leaf's path. `*result` is then NULL, unless `keep_going` saw it through. */
static inline int plait_map_tree(const plait_job *job, const plait_tree *tree, void *root,
                                 void **result)
{
    return plait_map_tree_sized(job, sizeof *job, tree, sizeof *tree, root, result);
}

PLAIT_END_DECLS

#endif
