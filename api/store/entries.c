#include "store/entries.h"

#include "base/error.h"
#include "base/global.h"
#include "base/thread.h"
#include "common/futex.h"
#include "store/wait.h"
#include "store/worker.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

_Thread_local pl_entries *pl_own_entries;

/* Every listed entry but the heads, the latest to be finished first: the order of destruction. */
static pl_entries everything;
/* What a forked child has of its parent's and must leave alone; listed so that it is no leak. */
static pl_entries disowned;
static bool watching_exit;
static bool ending;

static void remove_if_childless(pl_entry *head)
{
    if (!LIST_EMPTY(&head->copies))
        return;
    pl_table_remove(head);
    head->state--;
    pl_table_recycle(head);
}

void pl_entry_withdraw(pl_entry *entry, pl_entries *gone)
{
    pl_table_remove(entry);
    LIST_REMOVE(entry, in_process);
    if (entry->head != NULL) {
        LIST_REMOVE(entry, in_owner);
        LIST_REMOVE(entry, among_copies);
        remove_if_childless(entry->head);
    }
    LIST_INSERT_HEAD(gone, entry, in_process);
}

void pl_entries_withdraw(const plait_store *store, pl_entries *gone)
{
    for (pl_entry *entry = LIST_FIRST(&everything), *next = NULL; entry != NULL; entry = next) {
        next = LIST_NEXT(entry, in_process);
        if (entry->key.store == store && !entry->making)
            pl_entry_withdraw(entry, gone);
    }
}

void pl_entry_release(pl_entry *entry)
{
    if ((atomic_fetch_sub(&entry->state, 1) & PL_ENTRY_HOLDS) != 1)
        return;
    if (entry->destroy != NULL && entry->forks == pl_forks)
        entry->destroy(entry->object.value);
    plait_error_free(entry->error);
    pl_global_lock(PL_GLOBAL_STORE);
    pl_table_recycle(entry);
    pl_global_unlock(PL_GLOBAL_STORE);
}

void pl_entries_release(pl_entries *gone)
{
    /* Withdrawing reversed their order. */
    pl_entries ordered = {NULL};
    for (pl_entry *entry = LIST_FIRST(gone), *next = NULL; entry != NULL; entry = next) {
        next = LIST_NEXT(entry, in_process);
        LIST_INSERT_HEAD(&ordered, entry, in_process);
    }
    LIST_INIT(gone);
    for (pl_entry *entry = LIST_FIRST(&ordered), *next = NULL; entry != NULL; entry = next) {
        next = LIST_NEXT(entry, in_process);
        pl_entry_release(entry);
    }
}

/* A thread that ends inside an initializer must not leave others waiting for it. */
static void fail_unfinished(void)
{
    for (pl_entry *entry = pl_self.context.lineage.making; entry != NULL; entry = entry->outer) {
        if (entry->maker != &pl_self || !entry->making)
            break;
        entry->error = pl_error_new(&(plait_error){.code = PLAIT_ELOST, .index = PLAIT_NO_INDEX},
                                    (plait_bytes){0}, "an initializer's thread ended inside it");
        entry->destroy = NULL;
        pl_entry_publish(entry);
        entry->state--;
    }
    pl_self.context.lineage.making = NULL;
}

static void end_thread(void)
{
    pl_global_lock(PL_GLOBAL_STORE);
    fail_unfinished();
    /* A destructor may make further objects. */
    while (pl_own_entries != NULL && !LIST_EMPTY(pl_own_entries)) {
        pl_entries gone = {NULL};
        pl_entry_withdraw(LIST_FIRST(pl_own_entries), &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        pl_entries_release(&gone);
        pl_global_lock(PL_GLOBAL_STORE);
    }
    pl_global_unlock(PL_GLOBAL_STORE);
    free(pl_own_entries);
    pl_own_entries = NULL;
}

/* One at a time, so that a destructor still finds the objects that were made before its own. */
static void end_process(bool modules_may_be_gone)
{
    for (;;) {
        pl_entries gone = {NULL};
        pl_global_lock(PL_GLOBAL_STORE);
        pl_entry *entry = LIST_FIRST(&everything);
        while (entry != NULL && (entry->making || entry->late))
            entry = LIST_NEXT(entry, in_process);
        ending = true;
        if (entry != NULL)
            pl_entry_withdraw(entry, &gone);
        pl_global_unlock(PL_GLOBAL_STORE);
        if (entry == NULL)
            return;
        Dl_info module;
        if (modules_may_be_gone && entry->destroy != NULL &&
            dladdr((void *)(uintptr_t)entry->destroy, &module) == 0)
            continue;
        pl_entries_release(&gone);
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
    pl_store_forget_waiters();
    for (pl_entry *entry = LIST_FIRST(&everything), *next = NULL; entry != NULL; entry = next) {
        next = LIST_NEXT(entry, in_process);
        if (entry->making || (entry->flags & PLAIT_STORE_INHERIT) == 0)
            pl_entry_withdraw(entry, &disowned);
    }
}

static pl_entry *add_copy(const pl_key *key)
{
    if (pl_own_entries == NULL && (pl_own_entries = calloc(1, sizeof *pl_own_entries)) == NULL)
        return NULL;
    pl_entry *head = pl_table_find(key);
    if (head == NULL && (head = pl_table_add(key)) == NULL)
        return NULL;
    head->flags = PLAIT_STORE_PER_WORKER;
    const pl_key own = pl_key_of(key->store, pl_own_entries, key->name, key->id);
    pl_entry *entry = pl_table_add(&own);
    if (entry == NULL) {
        remove_if_childless(head);
        return NULL;
    }
    entry->head = head;
    LIST_INSERT_HEAD(&head->copies, entry, among_copies);
    LIST_INSERT_HEAD(pl_own_entries, entry, in_owner);
    return entry;
}

pl_entry *pl_entry_begin(const pl_key *key, unsigned flags)
{
    pl_global_on_fork(PL_GLOBAL_STORE, after_fork);
    pl_at_thread_exit(PL_EXIT_STORE, end_thread);
    pl_entry *entry = flags == PLAIT_STORE_PER_WORKER ? add_copy(key) : pl_table_add(key);
    if (entry == NULL)
        return NULL;
    entry->flags = flags;
    entry->making = 1;
    entry->maker = &pl_self;
    entry->late = ending;
    entry->outer = pl_self.context.lineage.making;
    entry->state++;
    LIST_INSERT_HEAD(&everything, entry, in_process);
    return entry;
}

void pl_entry_publish(pl_entry *entry)
{
    /* Not listed in the child of an initializer that forked. */
    if (entry->listed) {
        LIST_REMOVE(entry, in_process);
        LIST_INSERT_HEAD(&everything, entry, in_process);
        if (entry->head != NULL) {
            LIST_REMOVE(entry, in_owner);
            LIST_INSERT_HEAD(pl_own_entries, entry, in_owner);
        }
        if (entry->error == NULL)
            entry->state |= PL_ENTRY_READY;
    }
    entry->making = 0;
    if ((entry->state & PL_ENTRY_HOLDS) > 2)
        pl_futex_wake(&entry->making, INT_MAX);
    /* After an initializer, so as to run before the exit handlers of the libraries that it used. */
    if (!watching_exit && entry->destroy != NULL)
        watching_exit = atexit(at_exit) == 0;
}
