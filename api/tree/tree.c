/* A tree map is a stream. Its source walks the tree as far as the next leaf, and its sink follows
 * the same steps to build the result, so only a window of leaves is ever held as bytes. */
#include "base/error.h"
#include "tree/path.h"

#include <stdlib.h>
#include <string.h>

/* What the walk has passed, and the builder has yet to follow. */
typedef struct pl_step {
    enum { PL_ENTER, PL_LEAF, PL_LEAVE } kind;
    void *node;
    plait_bytes key;
} pl_step;

typedef struct tree_map {
    plait_job job; /* as the caller gave it */
    plait_tree tree;
    void *root;
    bool left_root;
    bool walk_ended;
    size_t leaves_ahead; /* walked, and not yet built */
    pl_tree_path walked;
    pl_buffer steps;
    size_t followed; /* bytes of those */
    pl_tree_path built;
    void *result;

    /* The walk runs ahead, so its error counts only if there was none in the leaves before. */
    const plait_error *walk_error;
    const plait_error *item_error;
    const plait_error *build_error;
} tree_map;

/* Takes over `cause`, and returns a failure. */
static int blame(const plait_error **slot, const pl_tree_path *path, size_t depth,
                 const plait_error *cause)
{
    *slot = pl_tree_path_blame(path, depth, cause);
    plait_error_free(cause);
    return PLAIT_EFAILED;
}

static int fail_walk(tree_map *map, const plait_error *cause)
{
    return blame(&map->walk_error, &map->walked, map->walked.depth, cause);
}

static int fail_build(tree_map *map, const plait_error *cause)
{
    return blame(&map->build_error, &map->built, map->built.depth, cause);
}

/* PLAIT_OK with a step, PLAIT_END, or a failure. */
static int next_step(tree_map *map, pl_step *step)
{
    const plait_tree *tree = &map->tree;
    pl_tree_level *level = pl_tree_path_top(&map->walked);
    map->walk_ended = level == NULL && map->left_root;
    if (map->walk_ended)
        return PLAIT_END;
    *step = (pl_step){.node = map->root};
    map->left_root = true;
    if (level != NULL) {
        level->child.node = NULL;
        level->child.key = (plait_bytes){0};
        const uint64_t mark = pl_error_mark();
        const int returned = tree->next(level->branch, &level->child, tree->context);
        if (returned != 0) {
            map->walked.depth--;
            step->kind = PL_LEAVE;
            return returned == PLAIT_END
                       ? PLAIT_OK
                       : fail_walk(map, pl_error_of_callback(mark, returned, "the tree's next"));
        }
        *step = (pl_step){.node = level->child.node, .key = level->child.key};
    }
    step->kind = tree->is_branch(step->node, tree->context) != 0 ? PL_ENTER : PL_LEAF;
    if (step->kind == PL_LEAF)
        return PLAIT_OK;
    if (pl_tree_path_loops(&map->walked, step->node))
        return fail_walk(map, pl_error_plain(PLAIT_EINVAL, "a branch contains itself"));
    return pl_tree_path_push(&map->walked, step->node) ? PLAIT_OK
                                                       : fail_walk(map, pl_error_no_memory());
}

static void pass_child(const pl_tree_path *path)
{
    if (path->depth > 0)
        pl_tree_path_top(path)->child.index++;
}

static int encode_leaf(tree_map *map, void *leaf, plait_feed *feed)
{
    plait_bytes item = {0};
    const uint64_t mark = pl_error_mark();
    const int returned = map->tree.encode(leaf, &item, map->tree.context);
    if (returned != 0)
        return fail_walk(map, pl_error_of_callback(mark, returned, "the tree's encode"));
    feed->data = item.data;
    feed->size = item.size;
    return PLAIT_OK;
}

static int source(plait_feed *feed, void *context)
{
    tree_map *map = context;
    for (;;) {
        pl_step step;
        int code = next_step(map, &step);
        if (code == PLAIT_OK && step.kind == PL_LEAF)
            code = encode_leaf(map, step.node, feed);
        if (code != PLAIT_OK)
            return code;
        pl_buffer_add(&map->steps, &step, sizeof step);
        if (map->steps.failed)
            return fail_walk(map, pl_error_no_memory());
        if (step.kind != PL_ENTER)
            pass_child(&map->walked);
        if (step.kind == PL_LEAF) {
            map->leaves_ahead++;
            return PLAIT_OK;
        }
    }
}

/* Gives a finished node to its parent. */
static int place(tree_map *map, void *made)
{
    const pl_tree_level *parent = pl_tree_path_top(&map->built);
    if (parent == NULL) {
        map->result = made;
        return PLAIT_OK;
    }
    const uint64_t mark = pl_error_mark();
    const int returned = map->tree.attach(parent->made, parent->child.key, made, map->tree.context);
    if (returned != 0)
        return fail_build(map, pl_error_of_callback(mark, returned, "the tree's attach"));
    pass_child(&map->built);
    return PLAIT_OK;
}

static int open_branch(tree_map *map, void *branch)
{
    if (!pl_tree_path_push(&map->built, branch))
        return fail_build(map, pl_error_no_memory());
    const uint64_t mark = pl_error_mark();
    const int returned =
        map->tree.make(branch, &pl_tree_path_top(&map->built)->made, map->tree.context);
    if (returned == 0)
        return PLAIT_OK;
    map->built.depth--;
    return fail_build(map, pl_error_of_callback(mark, returned, "the tree's make"));
}

/* Follows the walk as far as its next leaf, which is left in `step`, or to its end. */
static int follow(tree_map *map, pl_step *step)
{
    int code = PLAIT_OK;
    pl_buffer *steps = &map->steps;
    if (map->followed > steps->size / 2) {
        memmove(steps->data, steps->data + map->followed, steps->size -= map->followed);
        map->followed = 0;
    }
    while (code == PLAIT_OK && map->followed < steps->size) {
        memcpy(step, steps->data + map->followed, sizeof *step);
        map->followed += sizeof *step;
        if (step->kind == PL_LEAVE) {
            code = place(map, map->built.levels[--map->built.depth].made);
            continue;
        }
        if (map->built.depth > 0)
            pl_tree_path_top(&map->built)->child.key = step->key;
        if (step->kind == PL_LEAF)
            break;
        code = open_branch(map, step->node);
    }
    return code;
}

static int sink(const plait_result *result, void *context)
{
    tree_map *map = context;
    pl_step step = {0};
    map->leaves_ahead--;
    const int code = follow(map, &step);
    if (code != PLAIT_OK)
        return code;
    if (result->error != NULL && map->item_error == NULL)
        map->item_error = pl_tree_path_blame(&map->built, map->built.depth, result->error);
    if (map->item_error != NULL && !map->job.keep_going)
        return PLAIT_OK;
    void *made = NULL;
    const uint64_t mark = pl_error_mark();
    const int returned = map->tree.decode(step.node, result, &made, map->tree.context);
    if (returned != 0)
        return fail_build(map, pl_error_of_callback(mark, returned, "the tree's decode"));
    return place(map, made);
}

static void pass_progress(const plait_progress *progress, void *context)
{
    const tree_map *map = context;
    map->job.on_progress(progress, map->job.context);
}

static void pass_error(const plait_error *error, void *context)
{
    const tree_map *map = context;
    map->job.on_error(error, map->job.context);
}

/* Gives the map's error, or NULL. */
static const plait_error *run(tree_map *map)
{
    plait_job stream = map->job;
    stream.source = source;
    stream.sink = sink;
    stream.on_progress = map->job.on_progress != NULL ? pass_progress : NULL;
    stream.on_error = map->job.on_error != NULL ? pass_error : NULL;
    stream.context = map;
    const int code = plait_stream(&stream);

    /* What kept the result from being built matters more than a leaf that `keep_going` passed. */
    if (map->build_error != NULL)
        return plait_error_keep(map->build_error);
    if (map->item_error != NULL && !map->job.keep_going)
        return plait_error_keep(map->item_error);
    if (map->walk_error != NULL && map->leaves_ahead == 0)
        return plait_error_keep(map->walk_error);
    const bool only_leaves_failed = map->item_error != NULL && code == map->item_error->code &&
                                    map->walk_ended && map->leaves_ahead == 0;
    if (code != PLAIT_OK && !only_leaves_failed)
        return plait_error_keep(plait_last_error());
    pl_step step;
    return plait_error_keep(follow(map, &step) == PLAIT_OK ? map->item_error : map->build_error);
}

static int check(const tree_map *map)
{
    const plait_tree *tree = &map->tree;
    if (tree->is_branch == NULL || tree->next == NULL || tree->encode == NULL ||
        tree->decode == NULL || tree->make == NULL || tree->attach == NULL)
        return pl_fail(PLAIT_EINVAL,
                       "a plait_tree needs is_branch, next, encode, decode, make and attach");
    if (map->job.source != NULL || map->job.sink != NULL || map->job.unordered)
        return pl_fail(PLAIT_EINVAL, "the job of a tree map has no source, sink or unordered");
    return PLAIT_OK;
}

int plait_map_tree_sized(const plait_job *job, size_t job_size, const plait_tree *tree,
                         size_t tree_size, void *root, void **result)
{
    if (result != NULL)
        *result = NULL;
    if (job == NULL || tree == NULL || result == NULL)
        return pl_fail(PLAIT_EINVAL,
                       "plait_map_tree needs a job, a tree and a place for the result");
    tree_map map = {.root = root};
    int code = pl_job_copy(&map.job, job, job_size);
    if (code == PLAIT_OK)
        code = pl_copy_sized(&map.tree, sizeof map.tree, tree, tree_size,
                             offsetof(plait_tree, context) + sizeof tree->context, "plait_tree");
    if (code == PLAIT_OK)
        code = check(&map);
    if (code != PLAIT_OK)
        return code;

    const plait_error *error = run(&map);
    *result = map.result;
    while (map.built.depth > 0 && map.tree.destroy != NULL)
        map.tree.destroy(map.built.levels[--map.built.depth].made, map.tree.context);
    plait_error_free(map.walk_error);
    plait_error_free(map.item_error);
    plait_error_free(map.build_error);
    free(map.walked.levels);
    free(map.built.levels);
    pl_buffer_free(&map.steps);
    return error != NULL ? pl_fail_taking(error) : PLAIT_OK;
}
