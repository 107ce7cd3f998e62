/* One keeper thread watches the clock. Each heartbeat and callback runs on a thread of its own, so
 * that a hung server delays neither other leases nor the news that its own has run out. */
#include "lock/lease.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "pool/background.h"
#include "settings/log.h"

#include <limits.h>
#include <stdlib.h>

#define LONGEST_PERIOD 30.0
/* The keeper's longest sleep, so that it notices a suspend; and how long anyone waits for a
 * heartbeat that may be hung. */
#define LONGEST_SLEEP 1.0
/* How long an idle keeper stays, so that a loop of acquires need not wake one each time. */
#define LINGER 0.1
#define KEEPER_STACK (256U << 10)

/* In the order in which they are told. */
enum { FAILING, EXPIRED, LOST, TROUBLES };

struct pl_lease {
    pl_lock_state *state;
    const plait_lock_backend *form;
    plait_lock_claim *claim;
    plait_scope *scope;
    plait_lock_trouble_fn *on_trouble;
    void *context;
    double length;
    double period;
    const plait_error *_Atomic lost;

    /* Under PL_GLOBAL_LOCKS. */
    pl_lease *next;
    pl_lease **link; /* NULL unless the keeper watches it */
    double due;      /* of the next heartbeat */
    double expires;
    bool busy;    /* a thread is in the backend with the claim */
    bool telling; /* a thread is in the callback */
    bool surrendered;
    bool troubled[TROUBLES];
    const plait_error *unreported[TROUBLES];
};

/* Until then exit takes no mutex, which matters to a program that exits from a signal handler. */
static atomic_bool ever_watched;

/* Under PL_GLOBAL_LOCKS. */
static pl_lease *watched;
static double keeper_wakes; /* 0 if there is no keeper */
static unsigned sleepers;
static _Atomic uint32_t changes;

static void enter(void)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
}

static void leave(void)
{
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

static void announce(void)
{
    atomic_fetch_add(&changes, 1);
    if (sleepers != 0)
        pl_futex_wake(&changes, INT_MAX);
}

static void await_change(double timeout)
{
    const uint32_t seen = atomic_load(&changes);
    sleepers++;
    leave();
    pl_futex_wait(&changes, seen, timeout);
    enter();
    sleepers--;
}

static void in_child(void)
{
    watched = NULL;
    keeper_wakes = 0;
    sleepers = 0;
}

static void unwatch(pl_lease *lease)
{
    if (lease->link == NULL)
        return;
    *lease->link = lease->next;
    if (lease->next != NULL)
        lease->next->link = lease->link;
    lease->link = NULL;
}

static const plait_error *new_error(const pl_lease *lease, int code, const char *what,
                                    const char *detail)
{
    return pl_error_plain(code, "lock \"%s\" %s%s", lease->state->name, what, detail);
}

static const plait_error *expiry(const pl_lease *lease)
{
    return new_error(lease, PLAIT_ETIMEOUT, "may be another's by now",
                     ": its lease ran out before a heartbeat could renew it");
}

/* Takes over `error`. Each kind of trouble is told once, until a heartbeat succeeds. */
static void add_trouble(pl_lease *lease, size_t trouble, const plait_error *error)
{
    if (lease->troubled[trouble] || lease->unreported[trouble] != NULL)
        plait_error_free(error);
    else
        lease->unreported[trouble] = error;
    lease->troubled[trouble] = true;
}

/* With `busy` set, which it clears. Entered outside the mutex, and left inside it. */
static void renew(pl_lease *lease)
{
    const double began = pl_elapsed();
    const int code = lease->form->renew(lease->claim);
    const char *why = plait_last_error()->message;
    enter();
    if (code == PLAIT_OK) {
        lease->expires = began + lease->length;
        lease->due = began + lease->period;
        lease->troubled[FAILING] = lease->troubled[EXPIRED] = false;
    } else if (code == PLAIT_ELOST) {
        const plait_error *error = new_error(lease, PLAIT_ELOST, "was lost: ", why);
        atomic_store(&lease->lost, plait_error_keep(error));
        add_trouble(lease, LOST, error);
    } else {
        lease->due = pl_elapsed() + pl_sooner(lease->period / 4, LONGEST_SLEEP);
        add_trouble(lease, FAILING, new_error(lease, PLAIT_EBACKEND, "missed a heartbeat: ", why));
    }
    lease->busy = false;
    announce();
}

static void heartbeat(void *argument)
{
    pl_lease *lease = argument;
    pl_scope_swap(lease->scope);
    renew(lease);
    pl_scope_swap(NULL);
    leave();
}

static const plait_error **oldest_unreported(pl_lease *lease)
{
    for (size_t i = 0; i < TROUBLES; i++)
        if (lease->unreported[i] != NULL)
            return &lease->unreported[i];
    return NULL;
}

static void tell(void *argument)
{
    pl_lease *lease = argument;
    pl_scope_swap(lease->scope);
    enter();
    for (const plait_error **unreported; (unreported = oldest_unreported(lease)) != NULL;) {
        const plait_error *error = *unreported;
        *unreported = NULL;
        leave();
        pl_log(error->code == PLAIT_ELOST ? PLAIT_LOG_ERROR : PLAIT_LOG_WARNING, "%s",
               error->message);
        if (lease->on_trouble != NULL)
            lease->on_trouble(error, lease->context);
        plait_error_free(error);
        enter();
    }
    pl_scope_swap(NULL);
    lease->telling = false;
    announce();
    leave();
}

/* Marks what the lease needs now as begun, and returns it; or brings `*wake` forward. */
static void (*next_task(pl_lease *lease, double now, double *wake))(void *)
{
    const bool lost = atomic_load(&lease->lost) != NULL;
    if (!lost && !lease->troubled[EXPIRED]) {
        if (now >= lease->expires)
            add_trouble(lease, EXPIRED, expiry(lease));
        else
            *wake = pl_sooner(*wake, lease->expires);
    }
    if (!lost && !lease->busy) {
        if (now >= lease->due) {
            lease->busy = true;
            return heartbeat;
        }
        *wake = pl_sooner(*wake, lease->due);
    }
    if (lease->telling || oldest_unreported(lease) == NULL)
        return NULL;
    lease->telling = true;
    return tell;
}

static void keep_watch(void *unused)
{
    (void)unused;
    enter();
    for (bool idle = false; watched != NULL || !idle;) {
        idle = watched == NULL;
        const double now = pl_elapsed();
        double wake = now + (idle ? LINGER : LONGEST_SLEEP);
        void (*task)(void *) = NULL;
        pl_lease *lease = watched;
        while (lease != NULL && (task = next_task(lease, now, &wake)) == NULL)
            lease = lease->next;
        if (task == NULL) {
            keeper_wakes = wake;
            await_change(wake - now);
            continue;
        }
        const size_t stack_size = (size_t)lease->scope->core[PL_SET_STACK_SIZE].integer;
        leave();
        if (pl_background_start(NULL, stack_size, task, lease) != PLAIT_OK)
            task(lease);
        enter();
    }
    keeper_wakes = 0;
    leave();
}

pl_lease *pl_lease_new(const plait_lock *lock, const plait_lock_backend *form,
                       plait_lock_claim *claim)
{
    pl_lease *lease = calloc(1, sizeof *lease);
    if (lease == NULL)
        return NULL;
    lease->state = lock->state;
    lease->form = form;
    lease->claim = claim;
    lease->scope = pl_scope_keep(pl_scope_current());
    pl_lock_state_keep(lease->state);
    enter();
    lease->on_trouble = lock->on_trouble;
    lease->context = lock->context;
    leave();
    return lease;
}

void pl_lease_free(pl_lease *lease)
{
    if (lease == NULL)
        return;
    for (size_t i = 0; i < TROUBLES; i++)
        plait_error_free(lease->unreported[i]);
    plait_error_free(lease->lost);
    plait_scope_free(lease->scope);
    pl_lock_state_drop(lease->state);
    free(lease);
}

static bool is_leased(const pl_lease *lease)
{
    return (lease->state->backend.flags & PLAIT_LOCK_LEASED) != 0;
}

int pl_lease_start(pl_lease *lease, double asked)
{
    lease->length = is_leased(lease) ? lease->claim->lease : PLAIT_FOREVER;
    lease->period = is_leased(lease) ? pl_sooner(lease->length / 3, LONGEST_PERIOD) : LONGEST_SLEEP;
    lease->due = asked + lease->period;
    lease->expires = asked + lease->length;
    /* A grant with no time limit is watched only for the sake of a callback. */
    if (lease->form->renew == NULL || (!is_leased(lease) && lease->on_trouble == NULL))
        return PLAIT_OK;

    if (pl_elapsed() > asked + lease->length / 2)
        renew(lease);
    else
        enter();
    pl_global_on_fork(PL_GLOBAL_LOCKS, in_child);
    ever_watched = true;
    int code = PLAIT_OK;
    if (keeper_wakes == 0) {
        code = pl_background_start(NULL, KEEPER_STACK, keep_watch, NULL);
        keeper_wakes = code == PLAIT_OK ? asked : 0;
    } else if (lease->due < keeper_wakes) {
        keeper_wakes = lease->due;
        announce();
    }
    if (code == PLAIT_OK) {
        lease->next = watched;
        if (watched != NULL)
            watched->link = &lease->next;
        lease->link = &watched;
        watched = lease;
    }
    leave();
    return code;
}

bool pl_lease_stop(pl_lease *lease)
{
    enter();
    unwatch(lease);
    while (lease->busy || lease->telling)
        await_change(PLAIT_FOREVER);
    const bool ours = !lease->surrendered;
    leave();
    return ours;
}

int pl_lease_lost(const pl_lease *lease)
{
    const plait_error *lost = atomic_load(&lease->lost);
    return lost != NULL ? pl_fail_with(lost) : PLAIT_OK;
}

/* False if a heartbeat is still in the backend at `end`. */
static bool await_claim(const pl_lease *lease, double end)
{
    for (double now; lease->busy && (now = pl_elapsed()) < end;)
        await_change(end - now);
    return !lease->busy;
}

int pl_lease_check(pl_lease *lease)
{
    if (lease->form->renew == NULL)
        return PLAIT_OK;
    int cancellability = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellability);
    enter();
    if (await_claim(lease, pl_elapsed() + LONGEST_SLEEP) && atomic_load(&lease->lost) == NULL) {
        lease->busy = true;
        leave();
        renew(lease);
    }
    const bool expired = pl_elapsed() >= lease->expires;
    leave();
    pthread_setcancelstate(cancellability, NULL);
    if (!expired || atomic_load(&lease->lost) != NULL)
        return pl_lease_lost(lease);
    return pl_fail_taking(expiry(lease));
}

/* One try each: the lease runs out by itself otherwise. */
void pl_leases_surrender(void)
{
    if (!ever_watched)
        return;
    const double end = pl_elapsed() + LONGEST_SLEEP;
    enter();
    for (;;) {
        bool waiting = false;
        pl_lease *lease = watched;
        for (; lease != NULL && (lease->busy || !is_leased(lease)); lease = lease->next)
            waiting |= is_leased(lease);
        if (lease == NULL) {
            if (!waiting || pl_elapsed() >= end)
                break;
            await_change(end - pl_elapsed());
            continue;
        }
        unwatch(lease);
        lease->busy = lease->surrendered = true;
        if (atomic_load(&lease->lost) == NULL)
            atomic_store(&lease->lost,
                         new_error(lease, PLAIT_ELOST, "was released", ", as the process exits"));
        leave();
        plait_scope *const scope = pl_scope_swap(lease->scope);
        const plait_lock_backend *backend = lease->form;
        if (backend->release(lease->claim) == PLAIT_AGAIN && backend->withdraw != NULL)
            backend->withdraw(lease->claim);
        pl_scope_swap(scope);
        enter();
        lease->busy = false;
        announce();
    }
    leave();
}
