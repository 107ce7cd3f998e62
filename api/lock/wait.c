#include "lock/wait.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "loader/observe.h"
#include "lock/lease.h"
#include "lock/owner.h"
#include "lock/path.h"
#include "lock/readers.h"
#include "lock/retry.h"
#include "settings/log.h"
#include "wait/graph.h"

#include <stdio.h>
#include <string.h>

/* A backend's wait cannot be interrupted, so it is cut into slices. */
#define SLICE 1.0
#define CANCELLABLE_SLICE 0.05
/* How long passing faults are still retried after the deadline, so that a try survives them. */
#define GRACE 1.0
/* When a writer begins to keep out readers of the general form. Most waits end sooner. */
#define BAR_AFTER 0.1
#define MOST_MKDIRS 3U

typedef struct waiter {
    const plait_lock *lock;
    const plait_lock_backend *form;
    plait_lock_claim *claim;
    bool must_bar; /* readers will not give way unless it holds `bar` */
    pl_part bar;
    plait_cancel *cancel;
    plait_scope *scope;
    double timeout;
    double start;
    double deadline;
    double next_report; /* when to look at the owner again */
    double asked;       /* when the latest call began, on the clock of leases */
    bool waited;
    int code; /* the latest answer */
    pl_retry faults;
    pl_retry polls;
    char owner[PLAIT_LOCK_TEXT_MAX]; /* the last one logged */
} waiter;

static void report(waiter *w, double now)
{
    if (now < w->next_report)
        return;
    const bool every_check = pl_log_enabled(w->scope, PLAIT_LOG_DEBUG);
    w->next_report = every_check ? now : now + SLICE;
    char owner[PLAIT_LOCK_TEXT_MAX];
    if (pl_owner_read(w->lock->state, owner) != PLAIT_OK)
        memcpy(owner, "an unknown holder", sizeof "an unknown holder");
    if (owner[0] == '\0' || (!every_check && strcmp(owner, w->owner) == 0))
        return;
    memcpy(w->owner, owner, sizeof owner);
    pl_owner_log(w->lock, owner, now - w->start);
}

static int timed_out(const waiter *w)
{
    if (w->claim->once)
        return pl_fail(PLAIT_ETIMEOUT, "lock \"%s\" is held by another", w->lock->label);
    char owner[PLAIT_LOCK_TEXT_MAX];
    const int code = pl_owner_read(w->lock->state, owner);
    if (code != PLAIT_OK && code != PLAIT_EUNSUPPORTED)
        return pl_fail(PLAIT_ETIMEOUT, "lock \"%s\" was not granted within %g s: %s",
                       w->lock->label, w->timeout, plait_last_error()->message);
    return pl_fail(PLAIT_ETIMEOUT, "lock \"%s\" was still held by %s after %g s", w->lock->label,
                   owner[0] != '\0' ? owner : "another", w->timeout);
}

static double next_slice(const waiter *w, double now)
{
    double slice = pl_sooner(w->deadline - now, w->cancel != NULL ? CANCELLABLE_SLICE : SLICE);
    if (w->must_bar && w->bar.form == NULL)
        slice = pl_sooner(slice, BAR_AFTER);
    /* A lease is counted from the start of the call that got it. */
    if (w->lock->state->backend.flags & PLAIT_LOCK_LEASED)
        slice = pl_sooner(slice, w->claim->lease / 3);
    return w->next_report > now ? pl_sooner(slice, w->next_report - now) : slice;
}

static void pause_until(const waiter *w, double end)
{
    for (double now; (now = pl_now()) < end && !pl_cancel_triggered(w->cancel);)
        pl_retry_sleep(pl_sooner(end - now, CANCELLABLE_SLICE));
}

static int ask(waiter *w, double slice)
{
    const pl_lock_state *state = w->lock->state;
    for (unsigned made = 0;; made++) {
        if (pl_cancel_triggered(w->cancel))
            return pl_fail(PLAIT_ECANCELLED, "the wait for lock \"%s\" was cancelled",
                           w->lock->label);
        w->asked = pl_elapsed();
        int code = w->form->acquire(w->claim, slice);
        if (code != PLAIT_ENOTFOUND || !(state->backend.flags & PLAIT_LOCK_FILES) ||
            made == MOST_MKDIRS)
            return code;
        code = pl_lock_path_make_parents(state->name);
        if (code != PLAIT_OK)
            return code;
    }
}

/* Gives PL_UNTRIED if the lock is still another's at `until`. */
static int persist_until(waiter *w, int code, double until)
{
    double slice = 0;
    double began = w->start;
    if (code == PL_UNTRIED)
        code = ask(w, 0);
    while (pl_retry_again(&w->faults, &code) || code == PLAIT_ETIMEOUT) {
        double now = pl_now();
        if (code == PLAIT_ETIMEOUT) {
            if (now >= w->deadline)
                return timed_out(w);
            w->waited = true;
            if (now >= until)
                return PL_UNTRIED;
            report(w, now);
            if (w->must_bar && now >= w->start + BAR_AFTER)
                pl_readers_bar(w->lock->state, &w->bar, w->claim->lease);
            /* It came back early, so it is a backend that cannot block. */
            if (now < began + slice * 0.9)
                pause_until(w, pl_sooner(now + pl_retry_next_pause(&w->polls), w->deadline));
            now = pl_now();
        }
        began = now;
        slice = now < w->deadline ? next_slice(w, now) : 0;
        code = ask(w, slice);
    }
    return code;
}

static bool persist_a_while(void *argument)
{
    waiter *w = argument;
    w->code = persist_until(w, PLAIT_ETIMEOUT, pl_now() + PL_STALL_TIME);
    return w->code != PL_UNTRIED;
}

/* Each way of holding the lock is a need, in their order, unless the claim is not in its way. */
static uint64_t need(const void *argument, size_t way)
{
    const waiter *w = argument;
    const bool needed = way == PL_WAY_WAITING_WRITER ? w->claim->shared && !w->claim->overtakes
                        : way == PL_WAY_READER       ? !w->claim->shared
                                                     : true;
    return needed ? pl_lock_way(w->lock->state->resource, way) : 0;
}

/* Most waits are short, and stay out of the graph and its mutex. */
static int persist(waiter *w, int code)
{
    w->faults = (pl_retry){.label = w->lock->label, .give_up = w->deadline + GRACE};
    code = persist_until(w, code, w->start + PL_STALL_TIME);
    if (code != PL_UNTRIED)
        return code;
    const pl_lock_state *state = w->lock->state;
    const bool shared = w->claim->shared;
    const pl_hold bar = {.resource = pl_lock_way(state->resource, PL_WAY_WAITING_WRITER),
                         .stamp = pl_fork_stamp(),
                         .kind = PL_HOLD_LOCK};
    /* A writer needs every slot, and others any one. */
    const size_t count = PL_WAY_FIRST_SLOT + (size_t)(shared ? w->claim->slots : state->slots);
    pl_wait wait = {.kind = PL_HOLD_LOCK,
                    .endless = w->timeout >= PLAIT_FOREVER && w->cancel == NULL,
                    .bar = shared ? NULL : &bar,
                    .count = count,
                    .required = shared ? PL_WAY_FIRST_SLOT : count,
                    .needs = w,
                    .need = need};
    code = pl_wait_run(&wait, w->start, persist_a_while, w);
    if (code != PLAIT_EDEADLOCK)
        return code == PLAIT_OK ? w->code : code;
    return pl_fail(code,
                   "the holder of lock \"%s\" is waiting for this %s, which needs the lock; "
                   "release it before that wait",
                   w->lock->label, pl_hold_work() != NULL ? "background work" : "thread");
}

static void tell_observers(const waiter *w, int code)
{
    const pl_plugin_list *observers = NULL;
    const plait_error *saved = pl_error_save();
    if (pl_observers(w->scope, &observers) == PLAIT_OK && observers != NULL)
        pl_observe(observers, &(plait_event){.kind = PLAIT_EVENT_LOCK_WAIT,
                                             .code = code,
                                             .start = w->start,
                                             .end = pl_now(),
                                             .backend = w->lock->state->plugin->plugin.name,
                                             .label = w->lock->label});
    pl_error_restore(saved);
}

static const char *use_of(char *text, size_t size, unsigned slots)
{
    snprintf(text, size, "with %u slot%s", slots, slots == 1 ? "" : "s");
    return slots != 0 ? text : "for reading";
}

int pl_lock_disagree(const plait_lock *lock, unsigned theirs)
{
    char held[32];
    char asked[32];
    return pl_fail(PLAIT_EINVAL,
                   "lock \"%s\" is held %s, and cannot be taken %s meanwhile; its users must "
                   "agree on the number of slots",
                   lock->label, use_of(held, sizeof held, theirs),
                   use_of(asked, sizeof asked, lock->slots));
}

static int get_grant(waiter *w, pl_held *held, int code)
{
    pl_lease *lease = NULL;
    if (!pl_held_quick(held) && (lease = pl_lease_new(w->lock, w->form, w->claim)) == NULL)
        return pl_fail_memory();
    code = persist(w, code);
    pl_part_drop(&w->bar, code);
    if (code == PLAIT_EINVAL && w->claim->other_slots != w->claim->slots)
        code = pl_lock_disagree(w->lock, w->claim->other_slots);
    if (code != PLAIT_OK) {
        pl_claim_withdraw(w->form, w->claim);
        pl_lease_free(lease);
        return code;
    }
    if (w->claim->takeover[0] != '\0') {
        pl_owner_clean(w->claim->takeover, sizeof w->claim->takeover, w->claim->takeover);
        pl_log(PLAIT_LOG_WARNING, "took over lock \"%s\": %s", w->lock->label, w->claim->takeover);
    }
    held->lease = lease;
    if (lease == NULL || pl_lease_start(lease, w->asked) == PLAIT_OK)
        return PLAIT_OK;
    const plait_error *saved = pl_error_save();
    pl_lock_let_go(held, PL_UNTRIED);
    pl_error_restore(saved);
    return plait_last_error()->code;
}

int pl_lock_wait(const plait_lock *lock, pl_held *held, int code, double timeout,
                 plait_cancel *cancel)
{
    waiter w = {.lock = lock, .claim = &held->claim, .cancel = cancel, .timeout = timeout};
    w.form = held->form;
    w.must_bar = !held->claim.shared && !pl_readers_native(held->state);
    w.scope = pl_scope_current();
    w.start = pl_now();
    w.deadline = w.start + timeout;
    w.next_report = pl_log_enabled(w.scope, PLAIT_LOG_WARNING)
                        ? w.start + w.scope->core[PL_SET_LOCK_QUIET].seconds
                        : PLAIT_FOREVER;
    /* As with a mutex, pthread_cancel must not strike halfway. */
    int cancellability = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellability);
    code = get_grant(&w, held, code);
    if (w.waited)
        tell_observers(&w, code);
    pthread_setcancelstate(cancellability, NULL);
    return code;
}

int pl_lock_let_go(pl_held *held, int code)
{
    pl_lease *lease = held->lease;
    held->lease = NULL;
    int cancellability = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellability);
    code = lease == NULL || pl_lease_stop(lease) ? pl_claim_release(held->form, &held->claim, code)
                                                 : PLAIT_OK;
    if (lease != NULL && pl_lease_lost(lease) != PLAIT_OK)
        code = PLAIT_ELOST;
    pl_lease_free(lease);
    pthread_setcancelstate(cancellability, NULL);
    return code;
}
