#include "store/table.h"

#include "common/futex.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 64, MOST_STEPS = 64 };

typedef struct buckets {
    struct buckets *smaller; /* kept, since a reader may still be in it */
    size_t count;
    pl_object *_Atomic first[];
} buckets;

static buckets *_Atomic table;
static size_t listed;
static pl_object *spare;

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

pl_key pl_key_of(plait_store *store, const void *owner, const char *name, uint64_t id)
{
    uint64_t hash = mix(mix(mix(1, (uintptr_t)store), (uintptr_t)owner), id);
    if (name != NULL) {
        const char *at = name;
        size_t left = strlen(name);
        uint64_t word = 0;
        for (; left >= sizeof word; at += sizeof word, left -= sizeof word) {
            memcpy(&word, at, sizeof word);
            hash = mix(hash, word);
        }
        for (word = 1; left > 0; left--)
            word = word << 8 | (unsigned char)*at++;
        hash = mix(hash, word);
    }
    return (pl_key){store, owner, name, id, mix(hash, 0)};
}

bool pl_key_same(const pl_key *a, const pl_key *b)
{
    if (a->store != b->store || a->id != b->id)
        return false;
    return a->name == NULL || b->name == NULL ? a->name == b->name : strcmp(a->name, b->name) == 0;
}

static pl_object *_Atomic *bucket_of(buckets *in, uint64_t hash)
{
    return &in->first[hash & (in->count - 1)];
}

pl_object *pl_store_table_hold(uint64_t hash)
{
    buckets *now = table;
    pl_object *object = now == NULL ? NULL : *bucket_of(now, hash);
    /* Bounded, because objects that move can lead a reader in circles. */
    for (unsigned step = 0; object != NULL && step < MOST_STEPS; step++, object = object->next) {
        if (object->hash != hash)
            continue;
        uint64_t state = object->state;
        while ((state & PL_OBJECT_READY) != 0 && object->hash == hash)
            if (atomic_compare_exchange_weak(&object->state, &state, state + 1))
                return object;
    }
    return NULL;
}

pl_object *pl_store_table_find(const pl_key *key)
{
    pl_object *object = table == NULL ? NULL : *bucket_of(table, key->hash);
    while (object != NULL && !(object->key.owner == key->owner && pl_key_same(&object->key, key)))
        object = object->next;
    return object;
}

static void link_into(buckets *into, pl_object *object)
{
    pl_object *_Atomic *bucket = bucket_of(into, object->hash);
    object->next = *bucket;
    *bucket = object;
}

static bool grow(void)
{
    buckets *old = table;
    const size_t count = old == NULL ? FIRST_BUCKETS : 2 * old->count;
    buckets *larger = calloc(1, sizeof *larger + count * sizeof *larger->first);
    if (larger == NULL)
        return false;
    larger->smaller = old;
    larger->count = count;
    for (size_t i = 0; old != NULL && i < old->count; i++) {
        for (pl_object *object = old->first[i], *next = NULL; object != NULL; object = next) {
            next = object->next;
            link_into(larger, object);
        }
    }
    table = larger;
    return true;
}

static pl_object *take_spare(void)
{
    pl_object *object = spare;
    if (object != NULL)
        spare = object->next_spare;
    else if ((object = aligned_alloc(PL_CACHE_LINE, sizeof *object)) != NULL)
        memset(object, 0, sizeof *object);
    return object;
}

pl_object *pl_store_table_add(const pl_key *key)
{
    if ((table == NULL || 2 * listed >= table->count) && !grow())
        return NULL;
    char *name = key->name == NULL ? NULL : strdup(key->name);
    pl_object *object = name == NULL && key->name != NULL ? NULL : take_spare();
    if (object == NULL) {
        free(name);
        return NULL;
    }
    object->key = *key;
    object->key.name = name;
    object->hash = key->hash;
    object->state += PL_OBJECT_REUSE + 1;
    object->listed = true;
    link_into(table, object);
    listed++;
    return object;
}

void pl_store_table_remove(pl_object *object)
{
    object->state &= ~PL_OBJECT_READY;
    pl_object *_Atomic *link = bucket_of(table, object->hash);
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    object->listed = false;
    listed--;
}

void pl_store_table_recycle(pl_object *object)
{
    free((char *)object->key.name);
    object->key.name = NULL;
    object->public.value = NULL;
    object->destroy = NULL;
    object->error = NULL;
    object->head = NULL;
    object->next_spare = spare;
    spare = object;
}
