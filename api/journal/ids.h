/* A table from hashes to ids, which count from 1. */
#ifndef PL_JOURNAL_IDS_H
#define PL_JOURNAL_IDS_H

#include "common/hash.h"

#include <stdbool.h>
#include <string.h>

/* Starts zeroed. */
typedef struct pl_ids {
    struct pl_id_slot *slots;
    size_t count;
    size_t capacity;
    bool failed; /* there was no memory for some id */
} pl_ids;

/* The hash of a few numbers. */
#define PL_ID_KEY(...) pl_hash(0, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static inline uint64_t pl_hash_text(uint64_t seed, const char *text)
{
    return pl_hash(seed, text, strlen(text) + 1);
}

/* 0 if there is none. */
uint32_t pl_ids_get(const pl_ids *ids, uint64_t key);
void pl_ids_set(pl_ids *ids, uint64_t key, uint32_t id);
void pl_ids_free(pl_ids *ids);

#endif
