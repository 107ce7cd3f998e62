/* jansson's values as a Plait tree. Leaves travel as JSON text. */
#ifndef JSONMAP_TREE_H
#define JSONMAP_TREE_H

#include <jansson.h>
#include <plait.h>

int tree_map(const plait_job *job, json_t *root, json_t **result);

/* Calls plait_fail if it returns NULL. */
json_t *leaf_parse(const void *text, size_t size);

/* Makes `leaf` the call's result, and frees it. NULL means that there was no memory for it. */
int leaf_emit(const plait_call *call, json_t *leaf);

#endif
