#include "journal/ids.h"

#include "common/size.h"

#include <stdlib.h>

typedef struct __attribute__((packed)) pl_id_slot {
    uint64_t key;
    uint32_t id;
} pl_id_slot;

static pl_id_slot *slot_of(const pl_ids *ids, uint64_t key)
{
    for (size_t at = (size_t)key;; at++) {
        pl_id_slot *slot = &ids->slots[at & (ids->capacity - 1)];
        if (slot->id == 0 || slot->key == key)
            return slot;
    }
}

uint32_t pl_ids_get(const pl_ids *ids, uint64_t key)
{
    return ids->capacity > 0 ? slot_of(ids, key)->id : 0;
}

static bool grow(pl_ids *ids)
{
    pl_ids larger = *ids;
    larger.capacity = pl_max(64, 2 * ids->capacity);
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (larger.slots == NULL)
        return false;
    for (size_t i = 0; i < ids->capacity; i++)
        if (ids->slots[i].id != 0)
            *slot_of(&larger, ids->slots[i].key) = ids->slots[i];
    free(ids->slots);
    *ids = larger;
    return true;
}

void pl_ids_set(pl_ids *ids, uint64_t key, uint32_t id)
{
    if (ids->count >= ids->capacity / 4 * 3 && !grow(ids)) {
        ids->failed = true;
        return;
    }
    pl_id_slot *slot = slot_of(ids, key);
    ids->count += slot->id == 0;
    *slot = (pl_id_slot){key, id};
}

void pl_ids_free(pl_ids *ids)
{
    free(ids->slots);
    *ids = (pl_ids){0};
}
