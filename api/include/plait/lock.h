/* Named locks between threads, processes and machines. Include <plait.h>.
 *
 * A lock is held by a thread, and is reentrant for it through any handle of that name. An item
 * of a job is a holder of its own, whichever thread runs it. Threads may share a handle.
 *
 * What an item, a thread or a process still holds when it ends normally is released. A forked
 * child holds none of its parent's locks. The holder of a lease that is paused for longer than
 * `lock.lease` runs on without the lock until it learns of this, and only the token can protect
 * a resource from it. The guide is locks.md in the manual. */
#ifndef PLAIT_LOCK_H
#define PLAIT_LOCK_H

#include <plait/cancel.h>
#include <plait/error.h>

PLAIT_BEGIN_DECLS

/* Whom a lock must exclude. The settings `lock.workers`, `lock.host` and `lock.cluster` pick the
 * backend for each reach. */
typedef enum plait_reach {
    PLAIT_REACH_WORKERS, /* this program's threads, and its jobs' workers */
    PLAIT_REACH_HOST,    /* every process on this machine */
    PLAIT_REACH_CLUSTER  /* processes on other machines too */
} plait_reach;

typedef struct plait_lock plait_lock;

/* Makes a handle in `*lock`, which is NULL after a failure. A name with a "/" is a path; any
 * other has at most 200 bytes. The scope picks the backend and the directory now; the other
 * settings are read by each acquire. */
PLAIT_API int plait_lock_open(plait_lock **lock, const char *name, plait_reach reach);

#define PLAIT_LOCK_SLOTS_MAX 1024U

/* Opens a handle whose acquires each take one of `slots` slots, so that there are at most that
 * many holders. The limit is PLAIT_LOCK_SLOTS_MAX. An exclusive holder of the name keeps them
 * all out. An acquire gives PLAIT_EINVAL while the name is held by readers, or with another
 * number of slots. */
PLAIT_API int plait_lock_open_slots(plait_lock **lock, const char *name, plait_reach reach,
                                    unsigned slots);

/* Releases what this thread acquired through the handle, and frees it. Accepts NULL. No other
 * thread may be in a call with the handle. */
PLAIT_API void plait_lock_close(plait_lock *lock);

/* Waits up to `timeout` for the lock: 0 only tries, and PLAIT_FOREVER has no end. The result is
 * PLAIT_ETIMEOUT if another holds the lock, PLAIT_EDEADLOCK if that holder is waiting for this
 * thread, and PLAIT_ECANCELLED once `cancel` triggers. A waiting exclusive acquire keeps new
 * readers and holders of slots out, except the items of one who holds the lock already. */
PLAIT_API int plait_lock_acquire(plait_lock *lock, double timeout);
PLAIT_API int plait_lock_acquire_cancellable(plait_lock *lock, double timeout,
                                             plait_cancel *cancel);

/* Acquires the lock as one of many readers, who keep out only exclusive holders. A reader that
 * then asks for the lock exclusively gets PLAIT_EDEADLOCK. A handle with slots gives
 * PLAIT_EINVAL. */
PLAIT_API int plait_lock_acquire_shared(plait_lock *lock, double timeout);
PLAIT_API int plait_lock_acquire_shared_cancellable(plait_lock *lock, double timeout,
                                                    plait_cancel *cancel);

/* Undoes one acquire, even if it fails: PLAIT_ELOST means that the lock was taken away meanwhile.
 * PLAIT_ESTATE if this thread is not the holder. */
PLAIT_API int plait_lock_release(plait_lock *lock);

/* Asks the backend whether this thread still holds the lock. PLAIT_ELOST if it was taken away,
 * PLAIT_ETIMEOUT if its lease ran out and cannot be renewed now, PLAIT_ESTATE if it never did. */
PLAIT_API int plait_lock_check(plait_lock *lock);

/* Returns a number that is higher with every grant of the lock. It is 0 unless this thread holds
 * the lock and locking is enabled. */
PLAIT_API uint64_t plait_lock_token(const plait_lock *lock);

/* Which slot this thread holds, from 0; or -1 if it holds none. */
PLAIT_API int plait_lock_slot(const plait_lock *lock);

/* If this thread got the lock from a holder that never released it: who that was and what became
 * of it, valid until the release. Otherwise NULL. */
PLAIT_API const char *plait_lock_takeover(const plait_lock *lock);

/* `why->code` is PLAIT_ELOST once the lock is another's, PLAIT_ETIMEOUT when its lease runs out,
 * and PLAIT_EBACKEND when heartbeats begin to fail. It runs on a library thread, never after the
 * release has returned, and must not wait for the holder. The release waits for it to return. */
typedef void plait_lock_trouble_fn(const plait_error *why, void *context);

/* Sets the callback for later acquires through this handle. NULL removes it. */
PLAIT_API void plait_lock_on_trouble(plait_lock *lock, plait_lock_trouble_fn *fn, void *context);

/* Describes the holders in one printable line, cut to fit `size`; "" if the lock is free. */
PLAIT_API int plait_lock_owner(plait_lock *lock, char *text, size_t size);

/* `who` is one printable line, valid during the call. `shared` is 1 for a reader or the holder of
 * a slot, and 0 for an exclusive holder. */
typedef void plait_lock_holder_fn(const char *who, int shared, void *context);

/* Calls `fn` for each holder, on this thread. It makes no call if it fails. */
PLAIT_API int plait_lock_holders(plait_lock *lock, plait_lock_holder_fn *fn, void *context);

/* Frees a leased lock, whoever holds it. A holder that is still alive runs on until it learns of
 * this. A lock without a lease cannot be taken from a live holder: PLAIT_EUNSUPPORTED. */
PLAIT_API int plait_lock_break(plait_lock *lock);

typedef struct plait_lock_guard {
    plait_lock *lock; /* NULL if there is nothing to release */
    int code;         /* what the acquire returned */
    int reserved;
} plait_lock_guard;

static inline plait_lock_guard plait_lock_guard_begin_(plait_lock *lock, double timeout)
{
    const int code = plait_lock_acquire(lock, timeout);
    const plait_lock_guard guard = {code == PLAIT_OK ? lock : NULL, code, 0};
    return guard;
}

static inline void plait_lock_guard_end_(const plait_lock_guard *guard)
{
    if (guard->lock != NULL)
        (void)plait_lock_release(guard->lock);
}

/* Declares `guard`, and holds `lock` to the end of the block if `guard.code` is PLAIT_OK. That
 * release reports nothing, so call plait_lock_check first if a loss matters. */
#define PLAIT_LOCK_GUARD(guard, lock, timeout)                                                     \
    __attribute__((cleanup(plait_lock_guard_end_))) plait_lock_guard guard =                       \
        plait_lock_guard_begin_((lock), (timeout))

/* Keeps the lock past the end of the guard's block, until plait_lock_release. */
static inline void plait_lock_guard_keep(plait_lock_guard *guard)
{
    guard->lock = NULL;
}

/* Errors of locks are these.
 *   PLAIT_ETIMEOUT: Another holds the lock. From a check, it means that the lease has run out
 *     and cannot be renewed now.
 *   PLAIT_ECANCELLED: The token was triggered.
 *   PLAIT_EDEADLOCK: A blocked caller of this item holds the lock, or the holder is waiting for
 *     this thread through locks, initializers or futures in this process. Or a reader or the
 *     holder of a slot asked for the lock exclusively.
 *   PLAIT_ELOST: The lock was taken away. A release that says so has still been counted; an
 *     acquire has not.
 *   PLAIT_ESTATE: This thread or item does not hold the lock.
 *   PLAIT_EUNSUPPORTED: The backend does not reach this far, cannot break a live holder's lock,
 *     or cannot work on this file system.
 *   PLAIT_EINVAL: An argument is bad, or the holders count another number of slots, where
 *     readers count none.
 *   PLAIT_ELIMIT: The name is too long, or too many locks are held at once.
 *   PLAIT_ECONFIG, PLAIT_EBACKEND, PLAIT_ESYSTEM, PLAIT_ENOMEM: A setting is bad or missing, or
 *     the backend or the system failed. */

PLAIT_END_DECLS

#endif
