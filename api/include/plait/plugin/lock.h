/* Lock backends. Include <plait/plugin.h>.
 *
 * A backend grants a named lock to one claim at a time. Names, reentrancy, deadlines, cancellation,
 * back-off, retries, heartbeats, logging and release at exit are the host's. So are readers and
 * slots, which it makes of exclusive claims unless the backend has PLAIT_LOCK_SHARED.
 *
 * A callback may return host->fail(PLAIT_AGAIN, ...) for a fault that may pass. The host logs it,
 * pauses and calls again, up to `lock.retries` times in a row. */
#ifndef PLAIT_PLUGIN_LOCK_H
#define PLAIT_PLUGIN_LOCK_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Whom a backend's locks exclude. The host refuses any use beyond that. */
typedef enum plait_lock_extent {
    PLAIT_LOCK_THREADS, /* the threads of one process */
    PLAIT_LOCK_FORKS,   /* and the processes forked from it since plait_plugin_init */
    PLAIT_LOCK_HOST,    /* every process on this machine */
    PLAIT_LOCK_CLUSTER  /* processes on other machines too */
} plait_lock_extent;

/* Names are absolute paths without symbolic links; the host turns a bare name into one. If the
 * path's directory is missing, `acquire` fails with PLAIT_ENOTFOUND and the host creates it. */
#define PLAIT_LOCK_FILES 0x1U
/* A grant lasts for the claim's `lease`, so the host calls `renew` from a thread of its own: every
 * third of the lease, and at least every 30 seconds. */
#define PLAIT_LOCK_LEASED 0x2U
/* It grants `shared` claims together, and never beside an exclusive one. A waiting exclusive claim
 * keeps new shared ones out, but fellow readers do not make one with `once` fail. */
#define PLAIT_LOCK_SHARED 0x4U

/* The longest name that a backend is given, and the room for a line of text; both with the NUL. */
#define PLAIT_LOCK_NAME_MAX 4096U
#define PLAIT_LOCK_TEXT_MAX 256U

/* One holder's bid for a lock, from its first `acquire` until `withdraw` or `release`. The host
 * owns it, never moves it, and makes one call at a time with it. */
typedef struct plait_lock_claim {
    /* From the host. */
    void *lock;       /* what `open` made */
    const char *name; /* what `open` was given */
    const char *who;  /* describes this process, for a backend to record and `owner` to tell */
    double lease;     /* `lock.lease`, perhaps PLAIT_FOREVER; `acquire` may shorten it */
    int once;         /* the caller only tries, so there is no need to join a queue */
    int shared;       /* only with PLAIT_LOCK_SHARED */

    /* For the backend to set. They start as NULL, 0 and "". */
    void *state;    /* its own, to be freed by `withdraw` or `release` */
    uint64_t token; /* with a grant: above 0, and above that of every earlier grant of the name */
    /* With a grant, if the last holder never released: who and why, as in "pid 7 on ash died". */
    char takeover[PLAIT_LOCK_TEXT_MAX];

    /* These are there only if `shared` is set. */
    int overtakes; /* it must not wait for a waiter, which may be waiting for this holder */
    /* The backend does not count slots; it only sees that holders agree on this number, which is 0
     * for plain readers. If theirs is another, `acquire` puts that in `other_slots`, and returns
     * PLAIT_EINVAL without setting an error. */
    unsigned slots;
    unsigned other_slots;
} plait_lock_claim;

typedef void plait_lock_reader_fn(const char *who, void *context);

/* Only `acquire` and `release` are required. */
typedef struct plait_lock_backend {
    size_t size; /* sizeof(plait_lock_backend) */
    plait_lock_extent extent;
    unsigned flags; /* PLAIT_LOCK_FILES, PLAIT_LOCK_LEASED, PLAIT_LOCK_SHARED */

    /* Returns PLAIT_OK with a grant. If the lock is another's, it waits for at most `timeout`,
     * which is finite and may be 0, and returns PLAIT_ETIMEOUT without setting an error. The host
     * then calls again with the same claim, which keeps its place in any queue, or withdraws it.
     * A backend that cannot block returns at once, and the host pauses between its calls. */
    int (*acquire)(plait_lock_claim *claim, double timeout);
    /* Ends a granted claim, even a lost one; PLAIT_ELOST says that it was lost. It runs on the
     * thread that acquired, except that any thread may release a lease as the process exits, after
     * the atexit handlers. After PLAIT_AGAIN the claim lives on: for another try, or `withdraw`. */
    int (*release)(plait_lock_claim *claim);
    /* Ends a claim that `release` did not: it leaves the queue, passes on a grant that came too
     * late, and frees `state`. It also follows an `acquire` that failed. */
    void (*withdraw)(plait_lock_claim *claim);
    /* On any thread: confirms a grant, and starts its lease anew. PLAIT_ELOST if it is gone for
     * good; after any other error the host tries again. Required with PLAIT_LOCK_LEASED. */
    int (*renew)(plait_lock_claim *claim);

    /* Makes what a process's claims on one name share, from any number of threads; `name` lasts
     * until `close`. It should leave no mark outside the process, and may be undone at once if two
     * threads race. A forked child opens anew, and never uses or closes what it inherited. */
    int (*open)(void **lock, const char *name);
    void (*close)(void *lock);
    /* For a backend whose settings decide which lock a name means. Writes what tells such places
     * apart, such as a server's address, with no secret in it. */
    int (*place)(char *text, size_t size);

    /* Describes the holder, in words that stay the same while it holds; "" if there is none. */
    int (*owner)(void *lock, const char *name, char *text, size_t size);
    /* A forced break: frees the lock, whoever holds it. It succeeds on a free lock, and never
     * deletes anything that is not a lock. */
    int (*evict)(void *lock, const char *name);

    /* With PLAIT_LOCK_SHARED and `owner`: describes each holder of a shared claim. If there are
     * any, the host ignores what `owner` says. */
    int (*readers)(void *lock, const char *name, plait_lock_reader_fn *each, void *context);
} plait_lock_backend;

PLAIT_END_DECLS

#endif
