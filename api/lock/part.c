#include "lock/part.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "lock/retry.h"

#include <stdio.h>

/* Between tries on a backend that cannot block. The waits here are short. */
#define PAUSE 0.0005

int pl_part_state(pl_lock_state **state, pl_part_name name)
{
    int code = PLAIT_OK;
    *state = name.whole;
    if (name.role != NULL) {
        char suffix[40];
        snprintf(suffix, sizeof suffix, ".plait-%s-%u", name.role, name.number);
        code = pl_lock_state_derive(state, name.whole, suffix);
    }
    return code == PLAIT_OK ? pl_lock_state_ready(*state) : code;
}

int pl_part_take(pl_part *part, pl_part_name name, double lease, double timeout)
{
    pl_lock_state *state = NULL;
    int code = pl_part_state(&state, name);
    if (code != PLAIT_OK)
        return code;
    part->claim = (plait_lock_claim){.lock = state->backend_state,
                                     .name = state->name,
                                     .who = pl_lock_who,
                                     .lease = lease,
                                     .once = !(timeout > 0)};
    code = state->backend.acquire(&part->claim, 0);
    if (code == PLAIT_ETIMEOUT && timeout > 0) {
        const double end = pl_now() + timeout;
        while (code == PLAIT_ETIMEOUT && (timeout = end - pl_now()) > 0) {
            code = state->backend.acquire(&part->claim, pl_sooner(timeout, part->claim.lease / 3));
            if (code == PLAIT_ETIMEOUT && pl_now() + PAUSE < end)
                pl_sleep(PAUSE);
        }
    }
    if (code == PLAIT_OK)
        part->form = &state->backend;
    else
        pl_claim_withdraw(&state->backend, &part->claim);
    return code;
}

int pl_part_probe(pl_part_name name, double lease)
{
    pl_part part = {0};
    const int code = pl_part_drop(&part, pl_part_take(&part, name, lease, 0));
    /* PLAIT_ELOST only means that we stalled after taking the lock, so it was free. */
    return code == PLAIT_ELOST ? PLAIT_OK : code;
}

int pl_part_renew(pl_part *part)
{
    return part->form != NULL && part->form->renew != NULL ? part->form->renew(&part->claim)
                                                           : PLAIT_OK;
}

int pl_part_drop(pl_part *part, int code)
{
    const plait_lock_backend *form = part->form;
    if (form == NULL)
        return code;
    part->form = NULL;
    if (code == PLAIT_OK)
        return pl_claim_release(form, &part->claim, PL_UNTRIED);
    const plait_error *saved = pl_error_save();
    pl_claim_release(form, &part->claim, PL_UNTRIED);
    pl_error_restore(saved);
    return code;
}

int pl_part_evict(pl_part_name name)
{
    pl_lock_state *state = NULL;
    const int code = pl_part_state(&state, name);
    return code == PLAIT_OK ? state->backend.evict(state->backend_state, state->name) : code;
}

void pl_claim_withdraw(const plait_lock_backend *form, plait_lock_claim *claim)
{
    if (form->withdraw == NULL)
        return;
    const plait_error *saved = pl_error_save();
    form->withdraw(claim);
    pl_error_restore(saved);
}

int pl_claim_release(const plait_lock_backend *form, plait_lock_claim *claim, int code)
{
    pl_retry retry = {.label = claim->name};
    if (code == PL_UNTRIED)
        code = form->release(claim);
    bool alive = code == PLAIT_AGAIN;
    while (pl_retry_again(&retry, &code)) {
        code = form->release(claim);
        alive = code == PLAIT_AGAIN;
    }
    if (alive)
        pl_claim_withdraw(form, claim);
    return code;
}

void pl_claim_note_takeover(plait_lock_claim *claim, const char *takeover)
{
    if (takeover[0] != '\0')
        snprintf(claim->takeover, sizeof claim->takeover, "%.*s", (int)PLAIT_LOCK_TEXT_MAX - 1,
                 takeover);
}
