/* Acquire and release, as far as they concern the holder: counts, and who may do what. */
#include "lock/hold.h"

#include "base/error.h"
#include "lock/callers.h"
#include "lock/jobs.h"
#include "lock/lease.h"
#include "lock/readers.h"
#include "lock/wait.h"
#include "settings/log.h"

#include <stdlib.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define SLOW_PATH __attribute__((noinline))

/* Records that this thread can use again: as many as it has ever needed at once. */
static PL_THREAD_LOCAL pl_held *spare;

static void recycle(pl_held *held)
{
    held->hold.next = (pl_hold *)spare;
    spare = held;
}

static void keep_state(pl_held *held, pl_lock_state *state)
{
    if (held->kept == state)
        return;
    if (state != NULL)
        pl_lock_state_keep(state);
    if (held->kept != NULL)
        pl_lock_state_drop(held->kept);
    held->kept = state;
    held->fast_serial = 0;
}

static void thread_ends(void)
{
    pl_locks_abandon();
    while (spare != NULL) {
        pl_held *held = spare;
        spare = pl_held_of(held->hold.next);
        keep_state(held, NULL);
        free(held);
    }
}

static bool add_spare(void)
{
    pl_held *held = calloc(1, sizeof *held);
    if (held == NULL)
        return false;
    pl_at_thread_exit(PL_EXIT_LOCKS, thread_ends);
    recycle(held);
    return true;
}

static pl_held *new_held(const plait_lock *lock, pl_held_kind kind)
{
    if (spare == NULL && !add_spare())
        return NULL;
    pl_held *held = spare;
    spare = pl_held_of(held->hold.next);
    held->state = lock->state;
    held->through = lock;
    held->count = 1;
    held->fast_serial = 0;
    held->kind = kind;
    held->hold.kind = PL_HOLD_LOCK;
    atomic_store_explicit(&held->hold.resource, kind == PL_HELD_GRANT ? lock->state->resource : 0,
                          memory_order_relaxed);
    held->hold.stamp = pl_fork_stamp();
    return held;
}

static inline int keep(pl_held *held)
{
    held->hold.next = pl_self.context.held;
    pl_self.context.held = &held->hold;
    pl_mark_dirty();
    return PLAIT_OK;
}

/* The link to this holder's newest record of a lock, among `kinds`; NULL if there is none. A
 * handle in `through` narrows the search. */
static pl_hold **find(const pl_lock_state *state, const plait_lock *through, unsigned kinds)
{
    for (pl_hold **link = &pl_self.context.held; *link != NULL; link = &(*link)->next) {
        const pl_held *held = pl_held_of(*link);
        if (held->state == state && held->hold.stamp == pl_fork_stamp() &&
            (kinds >> held->kind & 1U) && (through == NULL || held->through == through))
            return link;
    }
    return NULL;
}

enum {
    GRANT = 1U << PL_HELD_GRANT,
    ALIAS = 1U << PL_HELD_ALIAS,
    DISABLED = 1U << PL_HELD_DISABLED
};

/* An acquire that asks nothing of the backend. */
static int count_up(const plait_lock *lock, bool granted)
{
    pl_hold **link = find(lock->state, lock, granted ? GRANT | ALIAS : DISABLED);
    if (link != NULL) {
        pl_held_of(*link)->count++;
        return PLAIT_OK;
    }
    pl_held *held = new_held(lock, granted ? PL_HELD_ALIAS : PL_HELD_DISABLED);
    return held != NULL ? keep(held) : pl_fail_memory();
}

/* To enter again on a lock that is known to be lost would be to enter without it. */
static int reenter(const plait_lock *lock, const pl_held *grant, bool shared)
{
    if (grant->claim.shared && !shared)
        return pl_fail(PLAIT_EDEADLOCK,
                       "lock \"%s\" cannot be taken exclusively by one who shares it, since that "
                       "would wait for itself; release it first",
                       lock->label);
    if (grant->claim.shared && grant->claim.slots != lock->slots)
        return pl_lock_disagree(lock, grant->claim.slots);
    const int code = grant->lease != NULL ? pl_lease_lost(grant->lease) : PLAIT_OK;
    return code == PLAIT_OK ? count_up(lock, true) : code;
}

static inline void clear_claim(plait_lock_claim *claim)
{
    claim->state = NULL;
    claim->token = 0;
    claim->takeover[0] = '\0';
}

/* Goes on from the answer to a first try. */
SLOW_PATH static int finish_acquire(const plait_lock *lock, pl_held *held, int code, double timeout,
                                    plait_cancel *cancel)
{
    held->fast_serial = 0;
    if (code != PLAIT_OK || held->claim.takeover[0] != '\0')
        code = pl_lock_wait(lock, held, code, timeout, cancel);
    if (code != PLAIT_OK) {
        recycle(held);
        return code;
    }
    pl_lock_state *state = held->state;
    if (pl_held_quick(held) && !held->claim.overtakes && !held->claim.once)
        held->fast_serial = lock->serial + (uint64_t)held->claim.shared;
    if (held->claim.shared)
        atomic_store_explicit(&held->hold.resource, pl_lock_way(state->resource, pl_held_way(held)),
                              memory_order_relaxed);
    else if (state->quick)
        atomic_store_explicit(&state->pinned, held->hold.stamp, memory_order_relaxed);
    if (lock->slots != 0)
        state->slots = lock->slots;
    return keep(held);
}

static void fill_claim(pl_held *held, const plait_lock *lock, bool shared, double lease)
{
    pl_lock_state *state = lock->state;
    plait_lock_claim *claim = &held->claim;
    claim->lock = state->backend_state;
    claim->name = state->name;
    claim->who = pl_lock_who;
    claim->lease = lease;
    claim->shared = shared;
    claim->overtakes = 0;
    claim->slots = claim->other_slots = lock->slots;
    held->form = lock->slots != 0 ? pl_slots_form(state, claim)
                 : shared         ? pl_readers_form(state, claim)
                                  : &state->backend;
    keep_state(held, shared && pl_held_quick(held) ? state : NULL);
}

SLOW_PATH static int acquire(plait_lock *lock, bool shared, double timeout, plait_cancel *cancel)
{
    const plait_scope *scope = pl_scope_current();
    if (lock == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_lock_acquire: the lock is NULL");
    if (scope->error != NULL || !(timeout >= 0))
        return scope->error != NULL ? pl_fail_with(scope->error) : pl_check_timeout(timeout);
    if (shared && lock->slots != 0)
        return pl_fail(PLAIT_EINVAL,
                       "plait_lock_acquire_shared: lock \"%s\" was opened with slots; take one "
                       "with plait_lock_acquire",
                       lock->label);
    shared |= lock->slots != 0;
    pl_lock_state *state = lock->state;
    pl_hold **link = find(state, NULL, GRANT);
    if (scope->core[PL_SET_LOCK_ENABLED].integer == 0)
        return count_up(lock, link != NULL);
    if (link != NULL)
        return reenter(lock, pl_held_of(*link), shared);

    int code = pl_handle_ready(lock);
    if (code != PLAIT_OK)
        return code;
    pl_held *held = new_held(lock, PL_HELD_GRANT);
    if (held == NULL)
        return pl_fail_memory();
    fill_claim(held, lock, shared, scope->core[PL_SET_LOCK_LEASE].seconds);
    held->claim.once = !(timeout > 0);
    clear_claim(&held->claim);
    if (pl_self.context.frame != NULL &&
        (code = pl_callers_allow(pl_self.context.frame, lock, &held->claim)) != PLAIT_OK) {
        recycle(held);
        return code;
    }
    code =
        pl_held_quick(held) && cancel == NULL ? held->form->acquire(&held->claim, 0) : PL_UNTRIED;
    return finish_acquire(lock, held, code, timeout, cancel);
}

/* Whether locking is enabled, and neither this holder nor its callers have a lock. */
static inline bool is_plain_holder(const pl_frame *frame)
{
    const plait_scope *scope = pl_self.context.scope;
    if (frame == NULL && likely(scope == NULL))
        scope = atomic_load_explicit(&pl_loaded_root, memory_order_acquire);
    const uintptr_t callers = frame != NULL ? (uintptr_t)frame->held | (uintptr_t)frame->parent : 0;
    return likely(scope != NULL) &&
           likely(((uintptr_t)pl_self.context.held | callers | (uintptr_t)scope->error) == 0) &&
           likely(scope->core[PL_SET_LOCK_ENABLED].integer != 0);
}

__attribute__((always_inline)) static inline int
acquire_in(const pl_frame *frame, plait_lock *lock, pl_held *held, bool shared, double timeout)
{
    if (!is_plain_holder(frame))
        return acquire(lock, shared, timeout, NULL);
    spare = pl_held_of(held->hold.next);
    held->timeout = timeout;
    clear_claim(&held->claim);
    const int code = held->state->backend.acquire(&held->claim, 0);
    if (unlikely((code | held->claim.takeover[0]) != 0))
        return finish_acquire(held->through, held, code, held->timeout, NULL);
    if (!shared)
        atomic_store_explicit(&held->state->pinned, held->hold.stamp, memory_order_relaxed);
    held->hold.next = NULL;
    pl_self.context.held = &held->hold;
    if (frame != NULL)
        pl_mark_dirty();
    return PLAIT_OK;
}

/* When a plain holder asks again for the quick lock that it had last, `acquire` would find nothing
 * to refuse, to count or to fill in. */
__attribute__((always_inline)) static inline int acquire_fast(plait_lock *lock, bool shared,
                                                              double timeout)
{
    pl_held *held = spare;
    if (unlikely(lock == NULL) || unlikely(held == NULL) ||
        unlikely(held->fast_serial != lock->serial + shared) ||
        unlikely(held->hold.stamp != pl_fork_stamp()) || unlikely(!(timeout > 0)))
        return acquire(lock, shared, timeout, NULL);
    /* Each copy leaves out what only the other needs. */
    const pl_frame *frame = pl_self.context.frame;
    return likely(frame == NULL) ? acquire_in(NULL, lock, held, shared, timeout)
                                 : acquire_in(frame, lock, held, shared, timeout);
}

int plait_lock_acquire(plait_lock *lock, double timeout)
{
    return acquire_fast(lock, false, timeout);
}

int plait_lock_acquire_shared(plait_lock *lock, double timeout)
{
    return acquire_fast(lock, true, timeout);
}

int plait_lock_acquire_cancellable(plait_lock *lock, double timeout, plait_cancel *cancel)
{
    return acquire(lock, false, timeout, cancel);
}

int plait_lock_acquire_shared_cancellable(plait_lock *lock, double timeout, plait_cancel *cancel)
{
    return acquire(lock, true, timeout, cancel);
}

/* Releases a grant. The caller must keep the lock's state alive by another reference. */
static inline int give_back(pl_held *held, bool quick)
{
    pl_lock_state *state = held->state;
    int code = PL_UNTRIED;
    if (quick) {
        atomic_store_explicit(&state->pinned, 0, memory_order_relaxed);
        code = state->backend.release(&held->claim);
    }
    return likely(code == PLAIT_OK) ? code : pl_lock_let_go(held, code);
}

/* Ends the acquires of one record. The grant lives on if another handle's acquires need it. */
static int remove_held(pl_hold **link)
{
    pl_held *held = pl_held_of(*link);
    pl_hold **alias = held->kind == PL_HELD_GRANT ? find(held->state, NULL, ALIAS) : NULL;
    if (alias != NULL) {
        held->through = pl_held_of(*alias)->through;
        held->count = pl_held_of(*alias)->count;
        held->fast_serial = 0;
        link = alias;
        held = pl_held_of(*alias);
    }
    *link = held->hold.next;
    pl_callers_forget(held->hold.resource);
    const int code = held->kind == PL_HELD_GRANT ? give_back(held, pl_held_quick(held)) : PLAIT_OK;
    held->count = 1;
    recycle(held);
    return code;
}

static int not_held(const plait_lock *lock, const char *function)
{
    if (lock == NULL)
        return pl_fail(PLAIT_EINVAL, "%s: the lock is NULL", function);
    return pl_fail(PLAIT_ESTATE, "%s: lock \"%s\" is not held by this %s", function, lock->label,
                   pl_self.context.frame != NULL ? "item" : "thread");
}

static const pl_held *grant_of(const plait_lock *lock)
{
    pl_hold **link = lock != NULL ? find(lock->state, NULL, GRANT) : NULL;
    return link != NULL ? pl_held_of(*link) : NULL;
}

SLOW_PATH static int release_any(const plait_lock *lock)
{
    const pl_held *grant = grant_of(lock);
    const unsigned kinds = grant != NULL ? GRANT | ALIAS : DISABLED;
    pl_hold **link = lock != NULL ? find(lock->state, lock, kinds) : NULL;
    if (link == NULL && lock != NULL)
        link = find(lock->state, NULL, kinds);
    if (link == NULL)
        return not_held(lock, "plait_lock_release");
    int code = PLAIT_OK;
    if (pl_held_of(*link)->count > 1)
        pl_held_of(*link)->count--;
    else
        code = remove_held(link);
    grant = grant_of(lock);
    return grant != NULL && grant->lease != NULL ? pl_lease_lost(grant->lease) : code;
}

int plait_lock_release(plait_lock *lock)
{
    pl_held *held = pl_held_of(pl_self.context.held);
    if (unlikely(lock == NULL) || unlikely(held == NULL) ||
        unlikely((held->fast_serial & ~UINT64_C(1)) != lock->serial) ||
        unlikely(held->count != 1) || unlikely(held->hold.stamp != pl_fork_stamp()))
        return release_any(lock);
    pl_self.context.held = held->hold.next;
    const int code = give_back(held, true);
    recycle(held);
    return code;
}

int plait_lock_check(plait_lock *lock)
{
    const pl_held *grant = grant_of(lock);
    if (grant != NULL)
        return grant->lease != NULL ? pl_lease_check(grant->lease) : PLAIT_OK;
    return lock != NULL && find(lock->state, NULL, DISABLED) != NULL
               ? PLAIT_OK
               : not_held(lock, "plait_lock_check");
}

uint64_t plait_lock_token(const plait_lock *lock)
{
    const pl_held *grant = grant_of(lock);
    return grant != NULL ? grant->claim.token : 0;
}

int plait_lock_slot(const plait_lock *lock)
{
    const pl_held *grant = grant_of(lock);
    return grant != NULL && grant->claim.slots != 0 ? (int)pl_slots_granted(&grant->claim) : -1;
}

const char *plait_lock_takeover(const plait_lock *lock)
{
    const pl_held *grant = grant_of(lock);
    return grant != NULL && grant->claim.takeover[0] != '\0' ? grant->claim.takeover : NULL;
}

/* For a release that has no caller to return its error to. */
static void log_failure(int code)
{
    if (code != PLAIT_OK)
        pl_log(PLAIT_LOG_ERROR, "%s", plait_last_error()->message);
}

void plait_lock_close(plait_lock *lock)
{
    if (lock == NULL)
        return;
    for (pl_hold **link; (link = find(lock->state, lock, GRANT | ALIAS | DISABLED)) != NULL;)
        log_failure(remove_held(link));
    for (pl_held *held = spare; held != NULL; held = pl_held_of(held->hold.next))
        if (held->kept == lock->state)
            keep_state(held, NULL);
    pl_handle_free(lock);
}

/* Aliases are newer than their grant, so they go first. */
void pl_locks_abandon(void)
{
    for (pl_held *held; (held = pl_held_of(pl_self.context.held)) != NULL;) {
        if (held->hold.stamp != pl_fork_stamp()) {
            pl_self.context.held = held->hold.next;
            pl_lock_disown(held);
        } else if (held->kind != PL_HELD_GRANT) {
            remove_held(&pl_self.context.held);
        } else {
            pl_lock_state *state = held->state;
            pl_lock_state_keep(state);
            pl_log(PLAIT_LOG_INFO, "releasing lock \"%s\", whose holder has ended", state->name);
            log_failure(remove_held(&pl_self.context.held));
            pl_lock_state_drop(state);
        }
    }
}

__attribute__((destructor)) void pl_locks_release_all(void)
{
    pl_locks_abandon();
    pl_leases_surrender();
}
