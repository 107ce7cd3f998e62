#include "tree.h"

#include <stdlib.h>
#include <string.h>

static int fail_memory(void)
{
    return plait_fail(NULL, "out of memory");
}

static char *text_of(const json_t *leaf)
{
    return json_dumps(leaf, JSON_ENCODE_ANY | JSON_COMPACT);
}

json_t *leaf_parse(const void *text, size_t size)
{
    json_error_t error;
    json_t *leaf = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (leaf == NULL)
        plait_fail(NULL, "cannot parse a leaf: %s", error.text);
    return leaf;
}

int leaf_emit(const plait_call *call, json_t *leaf)
{
    char *text = text_of(leaf);
    const int code = text != NULL ? plait_emit(call, text, strlen(text)) : fail_memory();
    free(text);
    json_decref(leaf);
    return code;
}

static int is_branch(void *node, void *context)
{
    (void)context;
    const json_t *value = node;
    return json_is_array(value) || json_is_object(value);
}

static int next(void *branch, plait_child *child, void *context)
{
    (void)context;
    json_t *value = branch;
    if (json_is_array(value)) {
        child->node = json_array_get(value, child->index);
        return child->node != NULL ? 0 : PLAIT_END;
    }
    child->cursor =
        child->index == 0 ? json_object_iter(value) : json_object_iter_next(value, child->cursor);
    if (child->cursor == NULL)
        return PLAIT_END;
    const char *key = json_object_iter_key(child->cursor);
    child->key = (plait_bytes){key, strlen(key)};
    child->node = json_object_iter_value(child->cursor);
    return 0;
}

/* `context` keeps the text until the next leaf. */
static int encode(void *leaf, plait_bytes *item, void *context)
{
    char **text = context;
    free(*text);
    if ((*text = text_of(leaf)) == NULL)
        return fail_memory();
    *item = (plait_bytes){*text, strlen(*text)};
    return 0;
}

static int decode(void *leaf, const plait_result *result, void **made, void *context)
{
    (void)leaf;
    (void)context;
    *made = result->error != NULL ? json_null() : leaf_parse(result->out.data, result->out.size);
    return *made != NULL ? 0 : PLAIT_EFAILED;
}

static int make(void *branch, void **made, void *context)
{
    (void)context;
    *made = json_is_array((json_t *)branch) ? json_array() : json_object();
    return *made != NULL ? 0 : fail_memory();
}

static int attach(void *made, plait_bytes key, void *child, void *context)
{
    (void)context;
    const int status = key.data == NULL ? json_array_append_new(made, child)
                                        : json_object_set_new_nocheck(made, key.data, child);
    return status == 0 ? 0 : fail_memory();
}

static void destroy(void *made, void *context)
{
    (void)context;
    json_decref(made);
}

int tree_map(const plait_job *job, json_t *root, json_t **result)
{
    char *text = NULL;
    const plait_tree tree = {.is_branch = is_branch,
                             .next = next,
                             .encode = encode,
                             .decode = decode,
                             .make = make,
                             .attach = attach,
                             .destroy = destroy,
                             .context = &text};
    void *made = NULL;
    const int code = plait_map_tree(job, &tree, root, &made);
    free(text);
    *result = made;
    return code;
}
