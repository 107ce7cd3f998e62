/* Named locks between threads, processes and machines. Include <plait.h>.
 *
 * A lock is held by a thread, and is reentrant for it through any handle of that name. An item of
 * a job is a holder of its own, whichever thread runs it. Threads may share a handle. */
#ifndef PLAIT_LOCK_H
#define PLAIT_LOCK_H

#include <plait/cancel.h>
#include <plait/error.h>

PLAIT_BEGIN_DECLS

/* Whom a lock must exclude. The settings say how. */
typedef enum plait_reach {
    PLAIT_REACH_WORKERS, /* this program's threads, and its jobs' workers */
    PLAIT_REACH_HOST,    /* every process on this machine */
    PLAIT_REACH_CLUSTER  /* processes on other machines too */
} plait_reach;

typedef struct plait_lock plait_lock;

/* A name with a "/" is a path. The scope picks the backend and the directory now; the other
 * settings are read by each acquire. `*lock` is NULL after a failure. */
PLAIT_API int plait_lock_open(plait_lock **lock, const char *name, plait_reach reach);

#define PLAIT_LOCK_SLOTS_MAX 1024U

/* The same, for a handle whose acquires each take one of `slots` slots, so that there are at most
 * that many holders. An exclusive holder of the name keeps them all out. An acquire gives
 * PLAIT_EINVAL while readers hold the name, or those who opened it with another number. */
PLAIT_API int plait_lock_open_slots(plait_lock **lock, const char *name, plait_reach reach,
                                    unsigned slots);

/* Releases what this thread acquired through the handle, and frees it. Accepts NULL. */
PLAIT_API void plait_lock_close(plait_lock *lock);

/* A `timeout` of 0 only tries. PLAIT_ETIMEOUT if another holds the lock, PLAIT_EDEADLOCK if that
 * is waiting for this thread, and PLAIT_ECANCELLED once `cancel` triggers. */
PLAIT_API int plait_lock_acquire(plait_lock *lock, double timeout);
PLAIT_API int plait_lock_acquire_cancellable(plait_lock *lock, double timeout,
                                             plait_cancel *cancel);

/* The same, as one of many readers, who keep out only exclusive holders. A reader that then asks
 * for the lock exclusively gets PLAIT_EDEADLOCK. PLAIT_EINVAL for a handle with slots. */
PLAIT_API int plait_lock_acquire_shared(plait_lock *lock, double timeout);
PLAIT_API int plait_lock_acquire_shared_cancellable(plait_lock *lock, double timeout,
                                                    plait_cancel *cancel);

/* Undoes one acquire, even if it fails: PLAIT_ELOST means that the lock was taken away meanwhile.
 * PLAIT_ESTATE if this thread is not the holder. */
PLAIT_API int plait_lock_release(plait_lock *lock);

/* Asks the backend whether this thread still holds the lock. PLAIT_ELOST if it was taken away,
 * PLAIT_ETIMEOUT if its lease ran out and cannot be renewed now, PLAIT_ESTATE if it never did. */
PLAIT_API int plait_lock_check(plait_lock *lock);

/* Higher with every grant of the lock. 0 unless this thread holds it and locking is enabled. */
PLAIT_API uint64_t plait_lock_token(const plait_lock *lock);

/* Which slot this thread holds, from 0; or -1 if it holds none. */
PLAIT_API int plait_lock_slot(const plait_lock *lock);

/* If this thread got the lock from a holder that never released it: who that was and what became
 * of it, valid until the release. Otherwise NULL. */
PLAIT_API const char *plait_lock_takeover(const plait_lock *lock);

/* `why->code` is PLAIT_ELOST once the lock is another's, PLAIT_ETIMEOUT when its lease runs out,
 * and PLAIT_EBACKEND when heartbeats begin to fail. It runs on a library thread, never after the
 * release has returned, and must not wait for the holder. */
typedef void plait_lock_trouble_fn(const plait_error *why, void *context);

/* Applies to later acquires through this handle. NULL removes the callback. */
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

/* Declares `guard`, and holds `lock` to the end of the block if `guard.code` is PLAIT_OK. */
#define PLAIT_LOCK_GUARD(guard, lock, timeout)                                                     \
    __attribute__((cleanup(plait_lock_guard_end_))) plait_lock_guard guard =                       \
        plait_lock_guard_begin_((lock), (timeout))

/* Keeps the lock past the end of the guard's block, until plait_lock_release. */
static inline void plait_lock_guard_keep(plait_lock_guard *guard)
{
    guard->lock = NULL;
}

PLAIT_END_DECLS

#endif
