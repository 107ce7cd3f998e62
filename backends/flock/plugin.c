/* The flock backend: the kernel's lock on a file, as flock(1) and Python's filelock take it. */
#include "module.h"

#include <limits.h>
#include <string.h>

/* How often one call starts over because the file was replaced, before the host has a say. */
#define MOST_REPLACED 32U

const plait_host *flock_host;

static int lock_open(void **lock, const char *name)
{
    *lock = (void *)name;
    const size_t suffix = sizeof RECORD_SUFFIX - 1;
    const char *base = strrchr(name, '/') + 1;
    const size_t size = strlen(base);
    if (size + suffix > NAME_MAX || strlen(name) + suffix >= PATH_MAX)
        return flock_host->fail(
            PLAIT_ELIMIT, "the lock path %s is too long to have \"" RECORD_SUFFIX "\" added", name);
    if (size >= suffix && strcmp(base + size - suffix, RECORD_SUFFIX) == 0)
        return flock_host->fail(PLAIT_EINVAL,
                                "%s cannot be a lock: names that end in \"" RECORD_SUFFIX
                                "\" are the records of other locks",
                                name);
    return lock_files_init() ? PLAIT_OK
                             : flock_host->fail(PLAIT_ENOMEM, "out of memory for %s", name);
}

static void lock_close(void *lock)
{
    lock_files_forget(lock);
}

static int take(plait_lock_claim *claim, double timeout)
{
    lock_file *file =
        claim->state != NULL ? claim->state : lock_file_adopt(claim->name, claim->shared);
    int code = file != NULL ? PLAIT_OK : lock_file_open(&file, claim->name, true);
    if (code != PLAIT_OK)
        return code;
    code = lock_file_lock(file, claim->shared, timeout);
    /* A lock on a file that has lost its name excludes nobody, and is not worth waiting for. */
    if (code == PLAIT_OK || code == PLAIT_ETIMEOUT) {
        const int named = lock_file_verify(file);
        code = named != PLAIT_OK ? named : code;
    }
    const bool waits = code == PLAIT_ETIMEOUT;
    record_file *side = lock_file_record(file);
    if (code == PLAIT_OK) {
        readers_unmark(side);
        code = claim->shared ? readers_enter(side, claim) : record_begin(side, claim);
    }
    claim->state = code == PLAIT_OK || waits ? file : NULL;
    if (claim->state == NULL)
        lock_file_close(file, code == PLAIT_ETIMEOUT);
    return code;
}

static int lock_acquire(plait_lock_claim *claim, double timeout)
{
    const double end = timeout > 0 ? flock_host->now() + timeout : 0;
    for (unsigned replaced = 0; replaced < MOST_REPLACED; replaced++) {
        const int code = take(claim, timeout);
        if (code != PLAIT_ELOST)
            return code;
        timeout = end - flock_host->now();
    }
    return PLAIT_ETIMEOUT;
}

static void lock_withdraw(plait_lock_claim *claim)
{
    if (claim->state != NULL)
        lock_file_close(claim->state, true);
}

static int lock_renew(plait_lock_claim *claim)
{
    const int code = lock_file_verify(claim->state);
    if (code != PLAIT_ELOST)
        return code;
    return flock_host->fail(PLAIT_ELOST, "the lock file %s was removed or replaced while held",
                            claim->name);
}

static int lock_release(plait_lock_claim *claim)
{
    /* After a loss, the record is the successor's. */
    const bool lost = lock_renew(claim) == PLAIT_ELOST;
    if (!lost && !claim->shared)
        record_end(lock_file_record(claim->state));
    lock_file_close(claim->state, !lost);
    return lost ? PLAIT_ELOST : PLAIT_OK;
}

const plait_plugin *plait_plugin_init(const plait_host *host)
{
    static const plait_lock_backend lock = {
        .size = sizeof lock,
        .extent = PLAIT_LOCK_HOST,
        .flags = PLAIT_LOCK_FILES | PLAIT_LOCK_SHARED,
        .acquire = lock_acquire,
        .release = lock_release,
        .withdraw = lock_withdraw,
        .renew = lock_renew,
        .open = lock_open,
        .close = lock_close,
        .owner = flock_owner,
        .readers = flock_readers,
    };
    static const plait_plugin plugin = {
        .size = sizeof plugin,
        .name = "flock",
        .summary = "Locks on one machine, shared with flock(1) and Python's filelock",
        .lock = &lock,
    };
    flock_host = host;
    return &plugin;
}
