/* The store's public calls. */
#include "base/error.h"
#include "base/global.h"
#include "base/thread.h"
#include "store/entries.h"
#include "store/wait.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Its address is all there is to it: a part of its objects' keys. */
struct plait_store {
    char unused;
};

typedef struct description {
    char text[280];
} description;

static description describe(const char *before, const pl_key *key)
{
    description made;
    if (key->name == NULL)
        snprintf(made.text, sizeof made.text, "%sobject %" PRIu64, before, key->id);
    else if (key->id == 0)
        snprintf(made.text, sizeof made.text, "%sobject \"%.200s\"", before, key->name);
    else
        snprintf(made.text, sizeof made.text, "%sobject \"%.200s\" %" PRIu64, before, key->name,
                 key->id);
    return made;
}

static int fail_unknown(const pl_key *key)
{
    return pl_fail(PLAIT_ENOTFOUND, "the store has no %s", describe("", key).text);
}

static int fail_circle(const pl_key *key)
{
    return pl_fail(PLAIT_EDEADLOCK,
                   "%s is waiting for this call, which would wait for it; initializers must not "
                   "need each other in a circle",
                   describe("the initializer of ", key).text);
}

int plait_store_new(plait_store **store)
{
    if (store == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_store_new needs somewhere to put the store");
    *store = malloc(sizeof **store);
    return *store == NULL ? pl_fail_memory() : PLAIT_OK;
}

void plait_store_free(plait_store *store)
{
    if (store == NULL)
        return;
    /* Again, in case a destructor has made another object. */
    for (bool more = true; more;) {
        pl_entries gone = {NULL};
        pl_global_lock(PL_GLOBAL_STORE);
        pl_entries_withdraw(store, &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        more = !LIST_EMPTY(&gone);
        pl_entries_release(&gone);
    }
    free(store);
}

static void make(pl_entry *entry, const plait_recipe *recipe)
{
    void *value = NULL;
    const uint64_t mark = pl_error_mark();
    pl_self.context.lineage.making = entry;
    const int returned = recipe->init(&value, recipe->context);
    pl_self.context.lineage.making = entry->outer;
    const plait_error *error =
        returned == 0 ? NULL
                      : pl_error_of_callback(mark, returned,
                                             describe("the initializer of ", &entry->key).text);
    pl_global_lock(PL_GLOBAL_STORE);
    entry->object.value = value;
    entry->error = error;
    entry->destroy = error == NULL ? recipe->destroy : NULL;
    entry->forks = pl_forks;
    pl_entry_publish(entry);
    pl_global_unlock(PL_GLOBAL_STORE);
}

/* Under the lock. Holds `*found`, if it sets it, also when it fails. */
static int find(const pl_key *key, const plait_recipe *recipe, pl_entry **found, bool *is_new)
{
    if (pl_store_within(key))
        return fail_circle(key);
    pl_entry *entry = pl_table_find(key);
    if (entry != NULL && ((entry->flags ^ recipe->flags) & PLAIT_STORE_PER_WORKER) != 0)
        return pl_fail(PLAIT_EINVAL,
                       "%s is asked for both with and without PLAIT_STORE_PER_WORKER; use two keys",
                       describe("", key).text);
    if (entry != NULL && recipe->flags == PLAIT_STORE_PER_WORKER) {
        const pl_key own = pl_key_of(key->store, pl_own_entries, key->name, key->id);
        entry = pl_own_entries == NULL ? NULL : pl_table_find(&own);
    }
    if (entry != NULL) {
        entry->state++;
        *found = entry;
        return pl_store_wait(entry) ? PLAIT_OK : fail_circle(key);
    }
    if (recipe->init == NULL)
        return fail_unknown(key);
    *is_new = true;
    *found = pl_entry_begin(key, recipe->flags);
    return *found == NULL ? pl_fail_memory() : PLAIT_OK;
}

__attribute__((noinline)) static int get_slowly(plait_store *store, const plait_recipe *recipe,
                                                const plait_object **object)
{
    const pl_key key = pl_key_of(store, NULL, recipe->name, recipe->id);
    pl_entry *entry = NULL;
    bool is_new = false;
    pl_global_lock(PL_GLOBAL_STORE);
    const int code = find(&key, recipe, &entry, &is_new);
    pl_global_unlock(PL_GLOBAL_STORE);
    if (entry == NULL)
        return code;
    if (is_new)
        make(entry, recipe);
    if (code == PLAIT_OK && entry->error == NULL) {
        *object = &entry->object;
        return PLAIT_OK;
    }
    const int failure = code != PLAIT_OK ? code : pl_fail_with(entry->error);
    pl_entry_release(entry);
    return failure;
}

int plait_store_get_sized(plait_store *store, const plait_recipe *recipe, size_t size,
                          const plait_object **object)
{
    if (object != NULL)
        *object = NULL;
    if (recipe == NULL || object == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_store_get needs a recipe, and a place for the object");
    plait_recipe copy;
    if (size != sizeof copy) {
        const int code =
            pl_copy_sized(&copy, sizeof copy, recipe, size, sizeof copy, "plait_recipe");
        if (code != PLAIT_OK)
            return code;
        recipe = &copy;
    }
    if (recipe->flags > PLAIT_STORE_INHERIT || recipe->reserved != 0)
        return pl_fail(PLAIT_EINVAL, "a recipe's flags must be 0, PLAIT_STORE_PER_WORKER or "
                                     "PLAIT_STORE_INHERIT, and its reserved field 0");

    const void *owner = recipe->flags == PLAIT_STORE_PER_WORKER ? pl_own_entries : NULL;
    if (owner == NULL && recipe->flags == PLAIT_STORE_PER_WORKER)
        return get_slowly(store, recipe, object);
    const pl_key key = pl_key_of(store, owner, recipe->name, recipe->id);
    pl_entry *entry = pl_table_hold(key.hash);
    if (entry != NULL && entry->key.owner == owner && pl_key_same(&entry->key, &key)) {
        *object = &entry->object;
        return PLAIT_OK;
    }
    if (entry != NULL)
        pl_entry_release(entry);
    return get_slowly(store, recipe, object);
}

void plait_store_release(const plait_object *object)
{
    if (object != NULL)
        pl_entry_release((pl_entry *)object);
}

/* An entry of this key whose initializer is running, or else any. */
static pl_entry *next_to_remove(const pl_key *key)
{
    pl_entry *entry = pl_table_find(key);
    if (entry == NULL || entry->flags != PLAIT_STORE_PER_WORKER)
        return entry;
    pl_entry *copy = LIST_FIRST(&entry->copies);
    while (!copy->making && LIST_NEXT(copy, among_copies) != NULL)
        copy = LIST_NEXT(copy, among_copies);
    return copy;
}

int plait_store_remove(plait_store *store, const char *name, uint64_t id)
{
    const pl_key key = pl_key_of(store, NULL, name, id);
    pl_global_lock(PL_GLOBAL_STORE);
    pl_entry *entry = next_to_remove(&key);
    int code = entry == NULL ? fail_unknown(&key) : PLAIT_OK;
    while (code == PLAIT_OK && entry != NULL && entry->making) {
        entry->state++;
        code = pl_store_wait(entry) ? PLAIT_OK : fail_circle(&key);
        pl_global_unlock(PL_GLOBAL_STORE);
        pl_entry_release(entry);
        pl_global_lock(PL_GLOBAL_STORE);
        entry = next_to_remove(&key);
    }
    pl_entries gone = {NULL};
    for (; code == PLAIT_OK && entry != NULL; entry = next_to_remove(&key))
        pl_entry_withdraw(entry, &gone);
    pl_global_unlock(PL_GLOBAL_STORE);
    pl_entries_release(&gone);
    return code;
}
