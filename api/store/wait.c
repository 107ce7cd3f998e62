#include "store/wait.h"

#include "async/blocked.h"
#include "base/global.h"
#include "base/thread.h"
#include "common/futex.h"

typedef struct waiter {
    const pl_entry *making; /* this and its outer entries cannot finish before `wanted` does */
    pl_entry *wanted;
    LIST_ENTRY(waiter) link;
} waiter;

static LIST_HEAD(, waiter) waiters;
static uint64_t searches;

static bool beneath(const pl_entry *making, const pl_entry *entry)
{
    while (making != NULL && making != entry)
        making = making->outer;
    return making != NULL;
}

static bool waits_for_us(pl_entry *entry)
{
    if (entry->visit == searches)
        return false;
    entry->visit = searches;
    if (beneath(pl_self.context.lineage.making, entry))
        return true;
    for (const waiter *other = LIST_FIRST(&waiters); other != NULL; other = LIST_NEXT(other, link))
        if (beneath(other->making, entry) && waits_for_us(other->wanted))
            return true;
    return false;
}

bool pl_store_within(const pl_key *key)
{
    const pl_entry *making = pl_self.context.lineage.making;
    while (making != NULL && !pl_key_same(&making->key, key))
        making = making->outer;
    return making != NULL;
}

static bool makes(const pl_context *context, const void *entry)
{
    return beneath(context->lineage.making, entry);
}

/* Gives up if the initializer turns out to wait for this thread's future. */
static void await_made(void *argument)
{
    pl_entry *entry = argument;
    while (entry->making && !pl_async_awaited_by(makes, entry))
        pl_futex_wait(&entry->making, 1, PL_STALL_TIME);
}

bool pl_store_wait(pl_entry *entry)
{
    if (!entry->making)
        return true;
    searches++;
    if (waits_for_us(entry))
        return false;
    waiter self = {.making = pl_self.context.lineage.making, .wanted = entry};
    LIST_INSERT_HEAD(&waiters, &self, link);
    pl_global_unlock(PL_GLOBAL_STORE);
    pl_futex_wait(&entry->making, 1, PL_STALL_TIME);
    if (entry->making)
        pl_async_blocked(await_made, entry);
    pl_global_lock(PL_GLOBAL_STORE);
    LIST_REMOVE(&self, link);
    return !entry->making;
}

void pl_store_forget_waiters(void)
{
    LIST_INIT(&waiters);
}
