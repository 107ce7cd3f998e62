#include "tree/path.h"

#include "base/error.h"

#include <stdlib.h>

enum { FIRST_LEVELS = 16, STEPS_AT_EACH_END = 8, LONGEST_KEY = 80 };

bool pl_tree_path_push(pl_tree_path *path, void *branch)
{
    if (path->depth == path->capacity) {
        const size_t capacity = path->capacity == 0 ? FIRST_LEVELS : 2 * path->capacity;
        pl_tree_level *levels = reallocarray(path->levels, capacity, sizeof *levels);
        if (levels == NULL)
            return false;
        path->levels = levels;
        path->capacity = capacity;
    }
    path->levels[path->depth++] = (pl_tree_level){.branch = branch};
    return true;
}

/* Brent's method: a walk that circles soon meets the node at the last depth that is a power of 2.
 */
bool pl_tree_path_loops(const pl_tree_path *path, const void *branch)
{
    if (path->depth == 0)
        return false;
    const size_t marked = (size_t)1 << (63 - __builtin_clzll(path->depth));
    return path->levels[marked - 1].branch == branch;
}

/* As in a JSON pointer. */
static void add_step(pl_buffer *text, const plait_child *child)
{
    const char *key = child->key.data;
    if (key == NULL) {
        pl_buffer_printf(text, "/%zu", child->index);
        return;
    }
    pl_buffer_add(text, "/", 1);
    for (size_t i = 0; i < child->key.size && i < LONGEST_KEY; i++) {
        const char *escape = key[i] == '~' ? "~0" : key[i] == '/' ? "~1" : "\\x00";
        if (key[i] == '~' || key[i] == '/' || key[i] == '\0')
            pl_buffer_printf(text, "%s", escape);
        else
            pl_buffer_add(text, &key[i], 1);
    }
    if (child->key.size > LONGEST_KEY)
        pl_buffer_printf(text, "...");
}

const plait_error *pl_tree_path_blame(const pl_tree_path *path, size_t depth,
                                      const plait_error *cause)
{
    pl_buffer text = {0};
    for (size_t i = 0; i < depth; i++) {
        if (i == STEPS_AT_EACH_END && depth - i > STEPS_AT_EACH_END) {
            pl_buffer_printf(&text, "/...");
            i = depth - STEPS_AT_EACH_END;
        }
        add_step(&text, &path->levels[i].child);
    }
    const plait_error *error =
        text.failed ? plait_error_keep(cause)
                    : pl_error_new(cause, pl_error_raw_trace(cause), "at %s: %s",
                                   depth == 0 ? "the root" : text.data, cause->message);
    pl_buffer_free(&text);
    return error;
}
