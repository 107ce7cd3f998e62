/* The flock backend: the kernel's lock on a file, as flock(1) and Python's filelock take it. */
#include "module.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* How often one call starts over because the file was replaced, before the host has a say. */
#define MOST_REPLACED 8U

typedef struct holder {
    bid *bid;
    int record;
} holder;

const plait_host *flock_host;

static int lock_open(void **lock, const char *name)
{
    *lock = NULL;
    const size_t suffix = sizeof RECORD_SUFFIX - 1;
    const char *base = strrchr(name, '/') + 1;
    const size_t size = strlen(base);
    if (size + suffix > NAME_MAX || strlen(name) + suffix >= PATH_MAX)
        return flock_host->fail(PLAIT_ELIMIT,
                                "the lock path %s is too long to have \"" RECORD_SUFFIX "\" added",
                                name);
    if (size >= suffix && strcmp(base + size - suffix, RECORD_SUFFIX) == 0)
        return flock_host->fail(PLAIT_EINVAL,
                                "%s cannot be a lock: names that end in \"" RECORD_SUFFIX
                                "\" are the records of other locks",
                                name);
    return PLAIT_OK;
}

static void drop_bid(holder *h)
{
    if (h->bid != NULL)
        bid_close(h->bid);
    h->bid = NULL;
}

static int take(holder *h, plait_lock_claim *claim, double timeout)
{
    int code = h->bid != NULL ? PLAIT_OK : bid_open(&h->bid, claim->name, true);
    if (code == PLAIT_OK)
        code = bid_lock(h->bid, timeout);
    /* A lock on a file that has lost its name excludes nobody, and is not worth waiting for. */
    if (code == PLAIT_OK || code == PLAIT_ETIMEOUT) {
        const int named = bid_verify(h->bid);
        code = named != PLAIT_OK ? named : code;
    }
    if (code == PLAIT_OK)
        code = record_begin(claim, &h->record);
    if (code != PLAIT_OK && code != PLAIT_ETIMEOUT)
        drop_bid(h);
    return code;
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    if (claim->state == NULL && (claim->state = calloc(1, sizeof(holder))) == NULL)
        return file_fail(ENOMEM, "lock", claim->name);
    const double end = timeout > 0 ? flock_host->now() + timeout : 0;
    for (unsigned replaced = 0; replaced < MOST_REPLACED; replaced++) {
        const int code = take(claim->state, claim, timeout);
        if (code != PLAIT_ELOST)
            return code;
        timeout = end - flock_host->now();
    }
    return PLAIT_ETIMEOUT;
}

static void lock_withdraw(plait_lock_claim *claim)
{
    if (claim->state != NULL)
        drop_bid(claim->state);
    free(claim->state);
}

static int lock_renew(plait_lock_claim *claim)
{
    const holder *h = claim->state;
    const int code = bid_verify(h->bid);
    if (code != PLAIT_ELOST)
        return code;
    return flock_host->fail(PLAIT_ELOST, "the lock file %s was removed or replaced while held",
                            claim->name);
}

static int lock_release(plait_lock_claim *claim)
{
    const holder *h = claim->state;
    const bool lost = lock_renew(claim) == PLAIT_ELOST;
    record_end(h->record, !lost);
    lock_withdraw(claim);
    return lost ? PLAIT_ELOST : PLAIT_OK;
}

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static const plait_lock_backend lock = {
        .size = sizeof lock,
        .extent = PLAIT_LOCK_HOST,
        .flags = PLAIT_LOCK_FILES,
        .acquire = lock_acquire,
        .release = lock_release,
        .withdraw = lock_withdraw,
        .renew = lock_renew,
        .open = lock_open,
        .owner = flock_owner,
    };
    static const plait_plugin plugin = {
        .size = sizeof plugin,
        .name = "flock",
        .summary = "Locks on one machine, shared with flock(1) and Python's filelock",
        .lock = &lock,
    };
    flock_host = host;
    if (bids_init())
        return &plugin;
    host->fail(PLAIT_ENOMEM, "out of memory for the flock backend");
    return NULL;
}
