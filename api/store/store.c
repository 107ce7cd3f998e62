/* The store's public calls. */
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "store/objects.h"
#include "wait/graph.h"

#include <inttypes.h>
#include <plait/plugin.h>
#include <stdio.h>

#include <stdlib.h>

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
    *store = calloc(1, sizeof **store);
    if (*store == NULL)
        return pl_fail_memory();
    (*store)->mark = PLAIT_HANDLE_MARK;
    return PLAIT_OK;
}

void plait_store_free(plait_store *store)
{
    if (store == NULL)
        return;
    /* Again, in case a destructor has made another object. */
    for (bool more = true; more;) {
        pl_objects gone = {NULL};
        pl_global_lock(PL_GLOBAL_STORE);
        pl_objects_withdraw(store, &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        more = !LIST_EMPTY(&gone);
        pl_objects_release(&gone);
    }
    free(store);
}

static void make(pl_object *object, const plait_recipe *recipe)
{
    void *value = NULL;
    const uint64_t mark = pl_error_mark();
    object->hold = (pl_hold){.next = pl_self.context.lineage.running,
                             .resource = (uintptr_t)object,
                             .stamp = pl_fork_stamp(),
                             .kind = PL_HOLD_OBJECT};
    pl_self.context.lineage.running = &object->hold;
    const int returned = recipe->init(&value, recipe->context);
    pl_self.context.lineage.running = object->hold.next;
    const plait_error *error =
        returned == 0 ? NULL
                      : pl_error_of_callback(mark, returned,
                                             describe("the initializer of ", &object->key).text);
    pl_global_lock(PL_GLOBAL_STORE);
    object->public.value = value;
    object->error = error;
    object->destroy = error == NULL ? recipe->destroy : NULL;
    object->forks = pl_forks;
    pl_object_publish(object);
    pl_global_unlock(PL_GLOBAL_STORE);
}

/* Whether this thread works for an initializer of `key`, perhaps as an item of its map. */
static bool is_being_made_here(const pl_key *key)
{
    for (pl_hold *hold = pl_self.context.lineage.running; hold != NULL; hold = hold->next)
        if (hold->kind == PL_HOLD_OBJECT && pl_key_same(&pl_object_of(hold)->key, key))
            return true;
    return false;
}

static bool sleep_until_made(void *argument)
{
    pl_object *object = argument;
    pl_futex_wait(&object->making, 1, PL_STALL_TIME);
    return !object->making;
}

/* Gives up the lock until the object, which the caller holds, is made. */
static int await_made(pl_object *object)
{
    if (!object->making)
        return PLAIT_OK;
    const uint64_t need = (uintptr_t)object;
    pl_wait wait = {.kind = PL_HOLD_OBJECT, .endless = true, .count = 1, .needs = &need};
    pl_global_unlock(PL_GLOBAL_STORE);
    const int code = pl_wait_run(&wait, pl_now(), sleep_until_made, object);
    pl_global_lock(PL_GLOBAL_STORE);
    return code == PLAIT_EDEADLOCK ? fail_circle(&object->key) : code;
}

/* Under the lock. Holds `*found`, if it sets it, also when it fails. */
static int find(const pl_key *key, const plait_recipe *recipe, pl_object **found, bool *is_new)
{
    if (is_being_made_here(key))
        return fail_circle(key);
    pl_object *object = pl_store_table_find(key);
    if (object != NULL && ((object->flags ^ recipe->flags) & PLAIT_STORE_PER_WORKER) != 0)
        return pl_fail(PLAIT_EINVAL,
                       "%s is asked for both with and without PLAIT_STORE_PER_WORKER; use two keys",
                       describe("", key).text);
    if (object != NULL && recipe->flags == PLAIT_STORE_PER_WORKER) {
        const pl_key own = pl_key_of(key->store, pl_own_objects, key->name, key->id);
        object = pl_own_objects == NULL ? NULL : pl_store_table_find(&own);
    }
    if (object != NULL) {
        object->state++;
        *found = object;
        return await_made(object);
    }
    if (recipe->init == NULL)
        return fail_unknown(key);
    *is_new = true;
    *found = pl_object_begin(key, recipe->flags);
    return *found == NULL ? pl_fail_memory() : PLAIT_OK;
}

__attribute__((noinline)) static int get_slowly(plait_store *store, const plait_recipe *recipe,
                                                const plait_object **object)
{
    const pl_key key = pl_key_of(store, NULL, recipe->name, recipe->id);
    pl_object *found = NULL;
    bool is_new = false;
    pl_global_lock(PL_GLOBAL_STORE);
    const int code = find(&key, recipe, &found, &is_new);
    pl_global_unlock(PL_GLOBAL_STORE);
    if (found == NULL)
        return code;
    if (is_new)
        make(found, recipe);
    if (code == PLAIT_OK && found->error == NULL) {
        *object = &found->public;
        return PLAIT_OK;
    }
    const int failure = code != PLAIT_OK ? code : pl_fail_with(found->error);
    pl_object_release(found);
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

    const void *owner = recipe->flags == PLAIT_STORE_PER_WORKER ? pl_own_objects : NULL;
    if (owner == NULL && recipe->flags == PLAIT_STORE_PER_WORKER)
        return get_slowly(store, recipe, object);
    const pl_key key = pl_key_of(store, owner, recipe->name, recipe->id);
    pl_object *found = pl_store_table_hold(key.hash);
    if (found != NULL && found->key.owner == owner && pl_key_same(&found->key, &key)) {
        *object = &found->public;
        return PLAIT_OK;
    }
    if (found != NULL)
        pl_object_release(found);
    return get_slowly(store, recipe, object);
}

void plait_store_release(const plait_object *object)
{
    if (object != NULL)
        pl_object_release((pl_object *)object);
}

/* An object of this key whose initializer is running, or else any. */
static pl_object *next_to_remove(const pl_key *key)
{
    pl_object *object = pl_store_table_find(key);
    if (object == NULL || object->flags != PLAIT_STORE_PER_WORKER)
        return object;
    pl_object *copy = LIST_FIRST(&object->copies);
    while (!copy->making && LIST_NEXT(copy, among_copies) != NULL)
        copy = LIST_NEXT(copy, among_copies);
    return copy;
}

int plait_store_remove(plait_store *store, const char *name, uint64_t id)
{
    const pl_key key = pl_key_of(store, NULL, name, id);
    pl_global_lock(PL_GLOBAL_STORE);
    pl_object *object = next_to_remove(&key);
    int code = object == NULL ? fail_unknown(&key) : PLAIT_OK;
    while (code == PLAIT_OK && object != NULL && object->making) {
        object->state++;
        code = await_made(object);
        pl_global_unlock(PL_GLOBAL_STORE);
        pl_object_release(object);
        pl_global_lock(PL_GLOBAL_STORE);
        object = next_to_remove(&key);
    }
    pl_objects gone = {NULL};
    for (; code == PLAIT_OK && object != NULL; object = next_to_remove(&key))
        pl_object_withdraw(object, &gone);
    pl_global_unlock(PL_GLOBAL_STORE);
    pl_objects_release(&gone);
    return code;
}
