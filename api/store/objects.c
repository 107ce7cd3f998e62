#include "store/objects.h"

#include "base/error.h"
#include "base/global.h"
#include "base/thread.h"
#include "common/futex.h"
#include "common/image.h"
#include "store/worker.h"

#include <limits.h>
#include <stdlib.h>

PL_THREAD_LOCAL pl_objects *pl_own_objects;

/* Every listed object but the heads, the latest to be finished first: the order of destruction. */
static pl_objects everything;
/* What a forked child has of its parent's and must leave alone; listed so that it is no leak. */
static pl_objects disowned;
static bool watching_exit;
static bool ending;

static void remove_if_childless(pl_object *head)
{
    if (!LIST_EMPTY(&head->copies))
        return;
    pl_store_table_remove(head);
    head->state--;
    pl_store_table_recycle(head);
}

static void move_to_store(pl_object *object, plait_store *store)
{
    if (object->store != NULL)
        LIST_REMOVE(object, in_store);
    object->store = store;
    if (store != NULL)
        LIST_INSERT_HEAD(&store->objects, object, in_store);
}

void pl_object_withdraw(pl_object *object, pl_objects *gone)
{
    move_to_store(object, NULL);
    pl_store_table_remove(object);
    LIST_REMOVE(object, in_process);
    if (object->head != NULL) {
        LIST_REMOVE(object, in_owner);
        LIST_REMOVE(object, among_copies);
        remove_if_childless(object->head);
    }
    LIST_INSERT_HEAD(gone, object, in_process);
}

void pl_objects_withdraw(plait_store *store, pl_objects *gone)
{
    for (pl_object *object; (object = LIST_FIRST(&store->objects)) != NULL;) {
        if (object->making)
            move_to_store(object, NULL);
        else
            pl_object_withdraw(object, gone);
    }
}

void pl_object_release(pl_object *object)
{
    if ((atomic_fetch_sub(&object->state, 1) & PL_OBJECT_HOLDS) != 1)
        return;
    if (object->destroy != NULL && object->forks == pl_forks)
        object->destroy(object->public.value);
    plait_error_free(object->error);
    pl_global_lock(PL_GLOBAL_STORE);
    pl_store_table_recycle(object);
    pl_global_unlock(PL_GLOBAL_STORE);
}

void pl_objects_release(pl_objects *gone)
{
    /* Withdrawing reversed their order. */
    pl_objects ordered = {NULL};
    for (pl_object *object = LIST_FIRST(gone), *next = NULL; object != NULL; object = next) {
        next = LIST_NEXT(object, in_process);
        LIST_INSERT_HEAD(&ordered, object, in_process);
    }
    LIST_INIT(gone);
    for (pl_object *object = LIST_FIRST(&ordered), *next = NULL; object != NULL; object = next) {
        next = LIST_NEXT(object, in_process);
        pl_object_release(object);
    }
}

/* A thread that ends inside an initializer must not leave others waiting for it. */
static void fail_unfinished(void)
{
    pl_hold **running = &pl_self.context.lineage.running;
    for (; *running != NULL && (*running)->kind == PL_HOLD_OBJECT; *running = (*running)->next) {
        pl_object *object = pl_object_of(*running);
        if (object->maker != &pl_self || !object->making)
            break;
        object->error = pl_error_plain(PLAIT_ELOST, "an initializer's thread ended inside it");
        object->destroy = NULL;
        pl_object_publish(object);
        object->state--;
    }
}

static void end_thread(void)
{
    pl_global_lock(PL_GLOBAL_STORE);
    fail_unfinished();
    /* A destructor may make further objects. */
    while (pl_own_objects != NULL && !LIST_EMPTY(pl_own_objects)) {
        pl_objects gone = {NULL};
        pl_object_withdraw(LIST_FIRST(pl_own_objects), &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        pl_objects_release(&gone);
        pl_global_lock(PL_GLOBAL_STORE);
    }
    pl_global_unlock(PL_GLOBAL_STORE);
    free(pl_own_objects);
    pl_own_objects = NULL;
}

/* One at a time, so that a destructor still finds the objects that were made before its own. */
static void end_process(bool modules_may_be_gone)
{
    for (;;) {
        pl_objects gone = {NULL};
        pl_global_lock(PL_GLOBAL_STORE);
        pl_object *object = LIST_FIRST(&everything);
        while (object != NULL && (object->making || object->late))
            object = LIST_NEXT(object, in_process);
        ending = true;
        if (object != NULL)
            pl_object_withdraw(object, &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        if (object == NULL)
            return;
        pl_image module;
        if (modules_may_be_gone && object->destroy != NULL &&
            !pl_image_at((uintptr_t)object->destroy, &module))
            continue;
        pl_objects_release(&gone);
    }
}

void pl_store_end_process(void)
{
    end_process(false);
}

static void at_exit(void)
{
    end_process(true);
}

static void after_fork(void)
{
    for (pl_object *object = LIST_FIRST(&everything), *next = NULL; object != NULL; object = next) {
        next = LIST_NEXT(object, in_process);
        if (object->making || (object->flags & PLAIT_STORE_INHERIT) == 0)
            pl_object_withdraw(object, &disowned);
    }
}

static pl_object *add_copy(const pl_key *key)
{
    if (pl_own_objects == NULL && (pl_own_objects = calloc(1, sizeof *pl_own_objects)) == NULL)
        return NULL;
    pl_object *head = pl_store_table_find(key);
    if (head == NULL && (head = pl_store_table_add(key)) == NULL)
        return NULL;
    head->flags = PLAIT_STORE_PER_WORKER;
    const pl_key own = pl_key_of(key->store, pl_own_objects, key->name, key->id);
    pl_object *object = pl_store_table_add(&own);
    if (object == NULL) {
        remove_if_childless(head);
        return NULL;
    }
    object->head = head;
    LIST_INSERT_HEAD(&head->copies, object, among_copies);
    LIST_INSERT_HEAD(pl_own_objects, object, in_owner);
    return object;
}

pl_object *pl_object_begin(const pl_key *key, unsigned flags)
{
    pl_global_on_fork(PL_GLOBAL_STORE, after_fork);
    pl_at_thread_exit(PL_EXIT_STORE, end_thread);
    pl_object *object = flags == PLAIT_STORE_PER_WORKER ? add_copy(key) : pl_store_table_add(key);
    if (object == NULL)
        return NULL;
    object->flags = flags;
    object->making = 1;
    object->maker = &pl_self;
    object->late = ending;
    object->state++;
    move_to_store(object, key->store);
    LIST_INSERT_HEAD(&everything, object, in_process);
    return object;
}

void pl_object_publish(pl_object *object)
{
    /* Not listed in the child of an initializer that forked. */
    if (object->listed) {
        move_to_store(object, object->store);
        LIST_REMOVE(object, in_process);
        LIST_INSERT_HEAD(&everything, object, in_process);
        if (object->head != NULL) {
            LIST_REMOVE(object, in_owner);
            LIST_INSERT_HEAD(pl_own_objects, object, in_owner);
        }
        if (object->error == NULL)
            object->state |= PL_OBJECT_READY;
    }
    object->making = 0;
    if ((object->state & PL_OBJECT_HOLDS) > 2)
        pl_futex_wake(&object->making, INT_MAX);
    /* After an initializer, so as to run before the exit handlers of the libraries that it used. */
    if (!watching_exit && object->destroy != NULL)
        watching_exit = atexit(at_exit) == 0;
}
