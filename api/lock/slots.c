#include "lock/slots.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/hash.h"
#include "lock/readers.h"

#include <stdio.h>
#include <stdlib.h>

/* A waiter can block on only one slot, so this is how long another may stand free. */
#define SHORTEST_WAIT 0.0005
#define LONGEST_QUICK_WAIT 0.005
#define LONGEST_WAIT 0.05

typedef struct holding {
    pl_part slot;
    pl_part share;
    unsigned index;
    double wait;
} holding;

/* It has N in it, so that one who counts another N finds a slot at once, and then the error. */
typedef struct slot_role {
    char text[24];
} slot_role;

static slot_role role_for(unsigned slots)
{
    slot_role role;
    snprintf(role.text, sizeof role.text, "of%u", slots);
    return role;
}

static int take(plait_lock_claim *claim, unsigned index, double timeout)
{
    holding *self = claim->state;
    const slot_role role = role_for(claim->slots);
    self->index = index;
    return pl_part_take(&self->slot, (pl_part_name){claim->lock, role.text, index}, claim->lease,
                        timeout);
}

static int take_slot(plait_lock_claim *claim, double timeout)
{
    const pl_lock_state *state = claim->lock;
    holding *self = claim->state;
    const double end = pl_now() + timeout;
    for (;;) {
        int code = PLAIT_ETIMEOUT;
        for (unsigned index = 0; index < claim->slots && code == PLAIT_ETIMEOUT; index++)
            code = take(claim, index, 0);
        /* On a shared file system or a server, the host's pauses are the user's to set. */
        if (code != PLAIT_ETIMEOUT || pl_now() >= end ||
            (state->backend.flags & (PLAIT_LOCK_FILES | PLAIT_LOCK_LEASED)) ==
                (PLAIT_LOCK_FILES | PLAIT_LOCK_LEASED))
            return code;
        self->wait = pl_sooner(2 * self->wait + SHORTEST_WAIT,
                               state->quick ? LONGEST_QUICK_WAIT : LONGEST_WAIT);
        code = take(claim, (unsigned)((pl_random() >> 32) * claim->slots >> 32),
                    pl_sooner(self->wait, end - pl_now()));
        if (code != PLAIT_ETIMEOUT)
            return code;
    }
}

/* It only tries: a slot that is kept behind a waiting writer may be what that writer waits for. */
static int take_share(plait_lock_claim *claim)
{
    pl_part *share = &((holding *)claim->state)->share;
    share->claim = *claim;
    share->claim.state = NULL;
    share->claim.takeover[0] = '\0';
    share->claim.once = 1;
    const plait_lock_backend *form = pl_readers_form(claim->lock, &share->claim);
    const int code = form->acquire(&share->claim, 0);
    claim->other_slots = share->claim.other_slots;
    if (code == PLAIT_OK)
        share->form = form;
    else
        pl_claim_withdraw(form, &share->claim);
    return code;
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    if (claim->state == NULL && (claim->state = calloc(1, sizeof(holding))) == NULL)
        return pl_fail_memory();
    holding *self = claim->state;
    const double asked = pl_elapsed();
    int code = take_slot(claim, timeout);
    if (code != PLAIT_OK)
        return code;
    pl_claim_note_takeover(claim, self->slot.claim.takeover);
    code = take_share(claim);
    /* After a stall, the slot may be another's, whose token is lower. */
    if (code == PLAIT_OK && pl_elapsed() > asked + self->slot.claim.lease / 2) {
        code = pl_part_renew(&self->slot);
        if (code != PLAIT_OK)
            code = pl_part_drop(&self->share, code == PLAIT_ELOST ? PLAIT_ETIMEOUT : code);
    }
    if (code != PLAIT_OK)
        return pl_part_drop(&self->slot, code);
    pl_claim_note_takeover(claim, self->share.claim.takeover);
    claim->token = self->share.claim.token;
    claim->lease = pl_sooner(self->slot.claim.lease, self->share.claim.lease);
    return PLAIT_OK;
}

static int renew(plait_lock_claim *claim)
{
    holding *self = claim->state;
    const int code = pl_part_renew(&self->slot);
    return code == PLAIT_OK ? pl_part_renew(&self->share) : code;
}

static void withdraw(plait_lock_claim *claim)
{
    free(claim->state);
    claim->state = NULL;
}

static int release(plait_lock_claim *claim)
{
    holding *self = claim->state;
    const int code = pl_part_drop(&self->slot, pl_part_drop(&self->share, PLAIT_OK));
    withdraw(claim);
    return code;
}

const plait_lock_backend *pl_slots_form(pl_lock_state *state, plait_lock_claim *claim)
{
    static const plait_lock_backend form = {
        .acquire = acquire, .release = release, .withdraw = withdraw, .renew = renew};
    claim->lock = state;
    return &form;
}

unsigned pl_slots_granted(const plait_lock_claim *claim)
{
    return ((const holding *)claim->state)->index;
}

int pl_slots_evict(pl_lock_state *state, unsigned slots)
{
    const slot_role role = role_for(slots);
    int code = PLAIT_OK;
    for (unsigned index = 0; index < slots && code == PLAIT_OK; index++)
        code = pl_part_evict((pl_part_name){state, role.text, index});
    return code;
}
