#include "store/table.h"

#include "common/futex.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 64, MOST_STEPS = 64 };

typedef struct buckets {
    struct buckets *smaller; /* kept, since a reader may still be in it */
    size_t count;
    pl_entry *_Atomic first[];
} buckets;

static buckets *_Atomic table;
static size_t listed;
static pl_entry *spare;

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

pl_key pl_key_of(const plait_store *store, const void *owner, const char *name, uint64_t id)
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

static pl_entry *_Atomic *bucket_of(buckets *in, uint64_t hash)
{
    return &in->first[hash & (in->count - 1)];
}

pl_entry *pl_table_hold(uint64_t hash)
{
    buckets *now = table;
    pl_entry *entry = now == NULL ? NULL : *bucket_of(now, hash);
    /* Bounded, because entries that move can lead a reader in circles. */
    for (unsigned step = 0; entry != NULL && step < MOST_STEPS; step++, entry = entry->next) {
        if (entry->hash != hash)
            continue;
        uint64_t state = entry->state;
        while ((state & PL_ENTRY_READY) != 0 && entry->hash == hash)
            if (atomic_compare_exchange_weak(&entry->state, &state, state + 1))
                return entry;
    }
    return NULL;
}

pl_entry *pl_table_find(const pl_key *key)
{
    pl_entry *entry = table == NULL ? NULL : *bucket_of(table, key->hash);
    while (entry != NULL && !(entry->key.owner == key->owner && pl_key_same(&entry->key, key)))
        entry = entry->next;
    return entry;
}

static void link_into(buckets *into, pl_entry *entry)
{
    pl_entry *_Atomic *bucket = bucket_of(into, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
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
        for (pl_entry *entry = old->first[i], *next = NULL; entry != NULL; entry = next) {
            next = entry->next;
            link_into(larger, entry);
        }
    }
    table = larger;
    return true;
}

static pl_entry *take_spare(void)
{
    pl_entry *entry = spare;
    if (entry != NULL)
        spare = entry->outer;
    else if ((entry = aligned_alloc(PL_CACHE_LINE, sizeof *entry)) != NULL)
        memset(entry, 0, sizeof *entry);
    return entry;
}

pl_entry *pl_table_add(const pl_key *key)
{
    if ((table == NULL || 2 * listed >= table->count) && !grow())
        return NULL;
    char *name = key->name == NULL ? NULL : strdup(key->name);
    pl_entry *entry = name == NULL && key->name != NULL ? NULL : take_spare();
    if (entry == NULL) {
        free(name);
        return NULL;
    }
    entry->key = *key;
    entry->key.name = name;
    entry->hash = key->hash;
    entry->state += PL_ENTRY_REUSE + 1;
    entry->outer = NULL;
    entry->listed = true;
    link_into(table, entry);
    listed++;
    return entry;
}

void pl_table_remove(pl_entry *entry)
{
    entry->state &= ~PL_ENTRY_READY;
    pl_entry *_Atomic *link = bucket_of(table, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    entry->listed = false;
    listed--;
}

void pl_table_recycle(pl_entry *entry)
{
    free((char *)entry->key.name);
    entry->key.name = NULL;
    entry->object.value = NULL;
    entry->destroy = NULL;
    entry->error = NULL;
    entry->head = NULL;
    entry->outer = spare;
    spare = entry;
}
