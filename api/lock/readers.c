#include "lock/readers.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "lock/proxy.h"

#include <stdlib.h>

/* Fellow readers are no reason to refuse a try, so it waits this long for them to pass the door. */
#define PATIENCE 1.0
#define LONGEST_CLOSE 3.0
#define PAUSE 0.0005

/* In place of an answer: a proxy is about to close, or has just died. */
#define UNSETTLED PL_UNTRIED

static int take_door(pl_part *door, const plait_lock_claim *claim, double timeout)
{
    return pl_part_take(door, (pl_part_name){claim->lock, "door", 0}, claim->lease, timeout);
}

static int probe(const plait_lock_claim *claim, const char *role)
{
    return pl_part_probe((pl_part_name){claim->lock, role, 0}, claim->lease);
}

static int probe_readers(const plait_lock_claim *claim, unsigned slots)
{
    return pl_proxy_probe_readers(claim->lock, claim->lease, slots, &(unsigned){0});
}

static int come_first(plait_lock_claim *claim)
{
    /* That saves a waiter from starting a proxy for each try. */
    pl_part lock = {0};
    int code = pl_part_take(&lock, (pl_part_name){claim->lock, NULL, 0}, claim->lease, 0);
    if (code == PLAIT_OK)
        pl_claim_note_takeover(claim, lock.claim.takeover);
    code = pl_part_drop(&lock, code);
    /* Readers whose proxy died would take a new one for theirs, and never learn of their loss. */
    if (code == PLAIT_OK)
        code = probe_readers(claim, claim->slots);
    return code == PLAIT_OK ? pl_proxy_start(claim->lock, claim) : code;
}

static int come_later(plait_lock_claim *claim)
{
    pl_notice notice;
    int code = pl_proxy_read(claim->lock, claim->lease, &notice);
    if (code != PLAIT_OK || notice.token == 0)
        return code != PLAIT_OK ? code : UNSETTLED;
    claim->token = notice.token;
    if (notice.slots == claim->slots)
        return PLAIT_OK;
    code = probe_readers(claim, notice.slots);
    if (code != PLAIT_ETIMEOUT)
        return code != PLAIT_OK ? code : UNSETTLED;
    claim->other_slots = notice.slots;
    return PLAIT_EINVAL;
}

static int enter(plait_lock_claim *claim)
{
    int code = claim->overtakes ? PLAIT_OK : probe(claim, "writer");
    if (code != PLAIT_OK)
        return code;
    code = probe(claim, "open");
    code = code == PLAIT_OK ? come_first(claim) : code == PLAIT_ETIMEOUT ? come_later(claim) : code;
    if (code != PLAIT_OK)
        return code;
    code = PLAIT_ETIMEOUT;
    for (unsigned i = 0; i < pl_proxy_room(claim->slots) && code == PLAIT_ETIMEOUT; i++)
        code =
            pl_part_take(claim->state, (pl_part_name){claim->lock, "reader", i}, claim->lease, 0);
    return code;
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    if (claim->state == NULL && (claim->state = calloc(1, sizeof(pl_part))) == NULL)
        return pl_fail_memory();
    pl_part *reader = claim->state;
    const double end = pl_now() + (claim->once ? PATIENCE : timeout);
    for (;; pl_sleep(PAUSE)) {
        pl_part door = {0};
        int code = take_door(&door, claim, end - pl_now());
        if (code == PLAIT_OK)
            code = enter(claim);
        /* If we lost the door meanwhile, nothing that we saw counts. */
        code = pl_part_drop(&door, code);
        if (code == PLAIT_OK) {
            claim->lease = reader->claim.lease;
            /* Those who share a proxy would all have its token. */
            if (claim->slots != 0)
                claim->token = door.claim.token;
            return code;
        }
        pl_part_drop(reader, code);
        if (code != UNSETTLED || pl_now() >= end)
            return code == UNSETTLED || code == PLAIT_ELOST ? PLAIT_ETIMEOUT : code;
    }
}

static int check_proxy(const plait_lock_claim *claim)
{
    const int code = probe(claim, "open");
    if (code != PLAIT_OK)
        return code == PLAIT_ETIMEOUT ? PLAIT_OK : code;
    return pl_fail(PLAIT_ELOST, "the proxy that held %s for its readers has died or lost it",
                   claim->name);
}

static int renew(plait_lock_claim *claim)
{
    const int code = pl_part_renew(claim->state);
    return code == PLAIT_OK ? check_proxy(claim) : code;
}

/* So that the lock is free by the time that the last reader's release returns. */
static void await_proxy(const plait_lock_claim *claim)
{
    const double start = pl_now();
    const double end = start + LONGEST_CLOSE;
    while (pl_now() < end) {
        pl_part door = {0};
        const bool closing = take_door(&door, claim, end - pl_now()) == PLAIT_OK &&
                             probe(claim, "open") == PLAIT_ETIMEOUT &&
                             probe_readers(claim, claim->slots) == PLAIT_OK;
        pl_part_drop(&door, PLAIT_OK);
        if (!closing)
            break;
        /* Longer than our look took, so that the proxy finds the door free. */
        pl_sleep(pl_sooner(PAUSE + pl_now() - start, end - pl_now()));
    }
}

static void withdraw(plait_lock_claim *claim)
{
    free(claim->state);
    claim->state = NULL;
}

static int release(plait_lock_claim *claim)
{
    const int code =
        pl_part_drop(claim->state, check_proxy(claim) == PLAIT_ELOST ? PLAIT_ELOST : PLAIT_OK);
    withdraw(claim);
    if (code == PLAIT_OK)
        await_proxy(claim);
    return code;
}

const plait_lock_backend *pl_readers_form(pl_lock_state *state, plait_lock_claim *claim)
{
    static const plait_lock_backend general = {
        .acquire = acquire, .release = release, .withdraw = withdraw, .renew = renew};
    claim->lock = pl_readers_native(state) ? state->backend_state : state;
    return pl_readers_native(state) ? &state->backend : &general;
}

static int owner_of(pl_part_name name, char owner[PLAIT_LOCK_TEXT_MAX])
{
    pl_lock_state *state = NULL;
    owner[0] = '\0';
    int code = pl_part_state(&state, name);
    if (code == PLAIT_OK)
        code = state->backend.owner(state->backend_state, state->name, owner, PLAIT_LOCK_TEXT_MAX);
    owner[PLAIT_LOCK_TEXT_MAX - 1] = '\0';
    return code;
}

int pl_readers_list(pl_lock_state *state, plait_lock_reader_fn *each, void *context)
{
    if (pl_readers_native(state))
        return state->backend.readers != NULL
                   ? state->backend.readers(state->backend_state, state->name, each, context)
                   : PLAIT_OK;
    char owner[PLAIT_LOCK_TEXT_MAX];
    /* A name that is too long to have parts has no readers either. */
    if (owner_of((pl_part_name){state, "open", 0}, owner) != PLAIT_OK || owner[0] == '\0')
        return PLAIT_OK;
    /* Only a holder of the door could learn the number of slots. */
    for (unsigned i = 0, end = PL_PROXY_READERS; i < end && i < PLAIT_LOCK_SLOTS_MAX; i++) {
        const int code = owner_of((pl_part_name){state, "reader", i}, owner);
        if (code != PLAIT_OK)
            return code;
        if (owner[0] != '\0') {
            each(owner, context);
            end = i + 1 + PL_PROXY_READERS;
        }
    }
    return PLAIT_OK;
}

void pl_readers_bar(pl_lock_state *state, pl_part *bar, double lease)
{
    if (pl_part_renew(bar) == PLAIT_ELOST)
        pl_part_drop(bar, PLAIT_OK);
    /* If that fails, another writer has it, or the wait is only less fair. */
    if (bar->form == NULL)
        pl_part_take(bar, (pl_part_name){state, "writer", 0}, lease, 0);
}

int pl_readers_evict(pl_lock_state *state, unsigned slots)
{
    const pl_part_name open = {state, "open", 0};
    if (pl_part_probe(open, PATIENCE) != PLAIT_ETIMEOUT)
        return PLAIT_OK;
    int code = PLAIT_OK;
    for (unsigned i = 0; i < pl_proxy_room(slots) && code == PLAIT_OK; i++)
        code = pl_part_evict((pl_part_name){state, "reader", i});
    for (unsigned i = 0; i < PL_PROXY_BITS && code == PLAIT_OK; i++)
        code = pl_part_evict((pl_part_name){state, "bit", i});
    return code == PLAIT_OK ? pl_part_evict(open) : code;
}
