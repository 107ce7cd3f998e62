plait_lock(3)

# NAME

plait_lock - named locks between threads, processes and machines

# SYNOPSIS

```
#include <plait.h>

int plait_lock_open(plait_lock **lock, const char *name, plait_reach reach);
int plait_lock_open_slots(plait_lock **lock, const char *name,
                          plait_reach reach, unsigned slots);
void plait_lock_close(plait_lock *lock);

int plait_lock_acquire(plait_lock *lock, double timeout);
int plait_lock_acquire_cancellable(plait_lock *lock, double timeout,
                                   plait_cancel *cancel);
int plait_lock_acquire_shared(plait_lock *lock, double timeout);
int plait_lock_acquire_shared_cancellable(plait_lock *lock, double timeout,
                                          plait_cancel *cancel);
int plait_lock_release(plait_lock *lock);

PLAIT_LOCK_GUARD(guard, lock, timeout);
void plait_lock_guard_keep(plait_lock_guard *guard);

int plait_lock_check(plait_lock *lock);
uint64_t plait_lock_token(const plait_lock *lock);
int plait_lock_slot(const plait_lock *lock);
const char *plait_lock_takeover(const plait_lock *lock);

typedef void plait_lock_trouble_fn(const plait_error *why, void *context);
void plait_lock_on_trouble(plait_lock *lock, plait_lock_trouble_fn *fn,
                           void *context);

int plait_lock_owner(plait_lock *lock, char *text, size_t size);
typedef void plait_lock_holder_fn(const char *who, int shared, void *context);
int plait_lock_holders(plait_lock *lock, plait_lock_holder_fn *fn,
                       void *context);
int plait_lock_break(plait_lock *lock);
```

# DESCRIPTION

*plait_lock_open* makes a handle, which threads may share. _reach_ says whom the
lock excludes: *PLAIT_REACH_WORKERS* this program's threads and its jobs'
workers, *PLAIT_REACH_HOST* every process on this machine, and
*PLAIT_REACH_CLUSTER* those of other machines too. The settings *lock.workers*,
*lock.host* and *lock.cluster* pick the backend. A _name_ with a "/" is a path;
any other has at most 200 bytes. *plait_lock_close* undoes this thread's acquires
through the handle, and frees it. No other thread may be in a call with it.

*plait_lock_acquire* waits for at most _timeout_ seconds: 0 only tries, and
*PLAIT_FOREVER* has no end. The cancellable form also ends when _cancel_ is
triggered. The holder is the thread, or the item that it runs. It may acquire
again through any handle of that name, and *plait_lock_release* undoes one
acquire. What an item, a thread or a process still holds when it ends normally is
released. A forked child holds none of its parent's locks.

*plait_lock_acquire_shared* takes the lock as one of many readers, who exclude
only exclusive holders. Each acquire through a handle from
*plait_lock_open_slots* takes one of _slots_ slots, at most
*PLAIT_LOCK_SLOTS_MAX*, and excludes exclusive holders too. *plait_lock_slot*
tells which, from 0, or gives -1. A waiting exclusive acquire keeps new readers
and holders of slots out, except the items of one who holds the lock already.

*PLAIT_LOCK_GUARD* declares _guard_ and acquires. If _guard.code_ is *PLAIT_OK*,
the lock is released at the end of the block, unless *plait_lock_guard_keep* was
called. That release reports nothing, so check first if a loss matters.

*plait_lock_token* is higher with every grant, and 0 if this thread does not hold
the lock. *plait_lock_takeover* describes the previous holder if it never
released, and is otherwise NULL; the text lasts until the release.

*plait_lock_check* asks the backend whether the lock is still this thread's.
*plait_lock_on_trouble* sets a callback for later acquires through the handle. It
is told *PLAIT_EBACKEND* when heartbeats begin to fail, *PLAIT_ETIMEOUT* when the
lease runs out, and *PLAIT_ELOST* when the lock is gone. It runs on a library
thread and the release waits for it, so it must not wait for the holder.

*plait_lock_owner* writes one printable line, or "" if the lock is free.
*plait_lock_holders* calls _fn_ with such a line for each holder; _shared_ is 0
only for an exclusive one.
*plait_lock_break* frees a leased lock, whoever holds it.

# RETURN VALUE

*PLAIT_OK*, or one of these with a message in *plait_last_error*():

*PLAIT_ETIMEOUT*
	Another holds the lock. From a check: the lease has run out, and cannot be
	renewed now.

*PLAIT_ECANCELLED*
	The token was triggered.

*PLAIT_EDEADLOCK*
	A blocked caller of this item holds the lock, or the holder is waiting for
	this thread through locks, initializers or futures in this process. Or a
	reader or the holder of a slot asked for the lock exclusively.

*PLAIT_ELOST*
	The lock was taken away. A release that says so has still been counted; an
	acquire has not.

*PLAIT_ESTATE*
	This thread or item does not hold the lock.

*PLAIT_EUNSUPPORTED*
	The backend does not reach this far, cannot break a live holder's lock, or
	cannot work on this file system.

*PLAIT_EINVAL*, *PLAIT_ELIMIT*
	A bad argument; a name that is too long, or too many locks held at once. Or
	the holders count another number of slots, where readers count none.

*PLAIT_ECONFIG*, *PLAIT_EBACKEND*, *PLAIT_ESYSTEM*, *PLAIT_ENOMEM*
	A bad or missing setting, or a fault of the backend or the system.

# NOTES

A holder of a lease that is paused for longer than *lock.lease* runs on without
the lock until it learns of this. Only the token can protect a resource from it.

# SEE ALSO

*plait-lock*(1), *plait.conf*(5), and locks.md in the manual
