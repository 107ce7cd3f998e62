/* Takes, renews and gives up a lock. A waiter leaves nothing on disk between its tries. */
#include "module.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_LEASE 1e12 /* seconds; beyond this it is never */
#define BREAK_TRIES 100    /* each one lost is somebody else's progress */
#define BREAK_LEASE 5.0

typedef struct bid {
    pl_baton mine;
    pl_baton_state leave_as; /* what the baton becomes when we let go */
    bool begun;              /* something of ours may be on disk */
    bool unsure;             /* a failed heartbeat may have renamed the baton */
    bool vacated;            /* we took our own record away, so the grant lasted to its end */
    bool force;
    double patience;
    const char *who;
    char takeover[PLAIT_LOCK_TEXT_MAX];
} bid;

static bid new_bid(const pl_lock *lock, double lease, const char *who)
{
    const uint64_t lease_ms = lease < LONGEST_LEASE ? (uint64_t)(lease * 1e3 + 0.999) : 0;
    return (bid){.mine = {.nonce = pl_nonce(), .lease_ms = lease_ms, .holder = lock->self},
                 .who = who};
}

/* Learns the baton's name after a rename whose result we could not tell. */
static pl_outcome find_baton(pl_site *site, bid *self)
{
    pl_arbiter_state state;
    pl_baton now;
    if (!self->unsure)
        return PL_DONE;
    if (pl_arbiter_look(site, &state, &now) != PL_DONE)
        return PL_FAILED;
    if (!pl_baton_same_grant(&now, &self->mine))
        return PL_RACED;
    self->mine = now;
    self->unsure = false;
    return PL_DONE;
}

static pl_outcome move_baton(pl_site *site, bid *self, const pl_baton *from, const pl_baton *to)
{
    const pl_outcome outcome = pl_arbiter_move(site, from, to);
    self->unsure = outcome == PL_FAILED;
    return outcome;
}

static pl_outcome heartbeat(pl_site *site, bid *self)
{
    pl_visible seen;
    pl_outcome outcome = find_baton(site, self);
    pl_baton next = self->mine;
    next.beat = (next.beat + 1) & UINT32_MAX;
    if (outcome == PL_DONE)
        outcome = move_baton(site, self, &self->mine, &next);
    if (outcome != PL_DONE)
        return outcome;
    self->mine = next;
    outcome = pl_visible_check(site, &next, &seen);
    if (outcome != PL_DONE)
        return outcome;
    /* Theano watches the line, not the baton. */
    const pl_path file = pl_work_path(site, &next, PL_WORK_RECORD);
    pl_record_set_beat(&seen.record, next.beat);
    return pl_site_miss(site, pl_site_write(site, file.text, &seen.record, false), "write",
                        file.text);
}

static void vacate(pl_site *site, bid *self)
{
    if (!self->vacated)
        self->vacated = pl_visible_vacate(site, &self->mine) == PL_DONE;
}

static void let_go(pl_site *site, bid *self)
{
    const pl_baton freed = {
        .state = self->leave_as, .series = self->mine.series, .generation = self->mine.generation};
    pl_outcome outcome = find_baton(site, self);
    if (outcome == PL_DONE)
        outcome = move_baton(site, self, &self->mine, &freed);
    if (outcome == PL_FAILED)
        return;
    pl_work_remove(site, &self->mine);
    self->begun = false;
}

static void give_up(pl_site *site, bid *self)
{
    if (self->begun) {
        vacate(site, self);
        let_go(site, self);
    }
}

static void note_takeover(const pl_site *site, bid *self, const pl_survey *survey)
{
    char who[PLAIT_LOCK_TEXT_MAX - 64];
    char *text = self->takeover;
    const size_t size = sizeof self->takeover;
    if (survey->baton.state == PL_BATON_HELD) {
        pl_survey_holder(site, &survey->baton, who, sizeof who);
        if (survey->baton_verdict == PL_DEAD)
            snprintf(text, size, "%s died", who);
        else
            snprintf(text, size, "%s was silent for its lease of %g s", who, survey->baton_limit);
    } else if (survey->visible_verdict != PL_VACANT) {
        pl_record_describe(&survey->visible.record, who, sizeof who);
        snprintf(text, size, "%s was silent for %g s (dir.foreign_timeout)", who, self->patience);
    } else if (survey->baton.state != PL_BATON_LEFT) {
        text[0] = '\0';
    } else if (text[0] == '\0') {
        snprintf(text, size, "the last holder had the lock taken away");
    }
}

/* PL_DONE if the visible directory may be ours. */
static pl_outcome allowed(pl_site *site, const bid *self, const pl_survey *survey)
{
    if (survey->visible.obstacle != NULL)
        return pl_visible_refuse(site, &survey->visible);
    return survey->visible_verdict != PL_BUSY || self->force ? PL_DONE : PL_RACED;
}

/* PL_DONE with a survey whose baton we may try to take. */
static pl_outcome find_opening(pl_site *site, const bid *self, pl_survey *survey)
{
    for (bool created = false;; created = true) {
        if (pl_survey_all(site, survey, self->patience) != PL_DONE)
            return PL_FAILED;
        if (survey->baton_verdict == PL_BUSY && !self->force)
            return PL_RACED;
        pl_outcome outcome = allowed(site, self, survey);
        if (outcome != PL_DONE || survey->arbiter == PL_ARBITER_READY)
            return outcome;
        if (created)
            return PL_RACED;
        if (survey->arbiter == PL_ARBITER_NO_BATON)
            outcome = pl_arbiter_sweep(site, PL_ALL_WORK);
        if (outcome == PL_DONE)
            outcome = pl_arbiter_create(site);
        if (outcome != PL_DONE)
            return outcome;
    }
}

/* The work directory comes first, so that whoever takes the baton from us is sure to sweep it. */
static pl_outcome take_baton(pl_site *site, bid *self, const pl_survey *survey)
{
    const pl_lock *lock = site->lock;
    if (survey->baton.generation >= UINT64_MAX - 1)
        return pl_site_refuse(site, PLAIT_ELIMIT, "%s has run out of tokens; delete %s%s",
                              lock->name, lock->parent, lock->arbiter);
    note_takeover(site, self, survey);
    self->mine.series = survey->baton.series;
    self->mine.generation = survey->baton.generation + 1;
    self->mine.beat = 0;
    self->leave_as = self->takeover[0] != '\0' ? PL_BATON_LEFT : PL_BATON_FREE;
    self->unsure = self->vacated = false;

    pl_record record;
    pl_record_make(&record, &self->mine, lock->host, self->who);
    pl_outcome outcome = pl_work_create(site, &self->mine, &record);
    if (outcome == PL_DONE)
        outcome = move_baton(site, self, &survey->baton, &self->mine);
    self->begun = outcome == PL_DONE || self->unsure;
    if (!self->begun)
        pl_work_remove(site, &self->mine);
    return outcome;
}

/* One try. After anything but PL_DONE the caller gives up. */
static pl_outcome take(pl_site *site, bid *self)
{
    pl_survey survey;
    bool emptied = false;
    pl_outcome outcome = find_opening(site, self, &survey);
    if (outcome == PL_DONE)
        outcome = take_baton(site, self, &survey);
    if (outcome == PL_DONE)
        outcome = pl_arbiter_sweep(site, self->mine.generation);
    /* Until the sweep, a predecessor could still change what is visible. */
    if (outcome == PL_DONE)
        outcome = pl_survey_visible(site, &survey, self->patience);
    if (outcome == PL_DONE)
        outcome = allowed(site, self, &survey);
    if (outcome == PL_DONE)
        outcome = pl_visible_evict(site, &self->mine, &survey.visible, &emptied);
    /* A break needs a record only to mark a directory that had to stay. */
    if (outcome != PL_DONE || (self->force && !emptied))
        return outcome;
    outcome = pl_visible_publish(site, &self->mine, emptied);
    return outcome == PL_DONE ? heartbeat(site, self) : outcome;
}

int pl_dir_acquire(plait_lock_claim *claim, double timeout)
{
    (void)timeout;
    bid *self = claim->state;
    if (self == NULL) {
        plait_value patience;
        const int code = pl_host->setting("dir.foreign_timeout", &patience);
        if (code != PLAIT_OK)
            return code;
        self = claim->state = malloc(sizeof *self);
        if (self == NULL)
            return pl_host->fail(PLAIT_ENOMEM, "out of memory for the lock %s", claim->name);
        *self = new_bid(claim->lock, claim->lease, claim->who);
        self->patience = patience.seconds;
    }

    pl_site site;
    if (!pl_site_open(&site, claim->lock))
        return pl_site_close(&site, PLAIT_OK);
    give_up(&site, self);
    if (site.code != PLAIT_OK || take(&site, self) != PL_DONE) {
        give_up(&site, self);
        return pl_site_close(&site, PLAIT_ETIMEOUT);
    }
    site.code = PLAIT_OK;
    self->leave_as = PL_BATON_FREE;
    claim->token = self->mine.generation;
    snprintf(claim->takeover, sizeof claim->takeover, "%s", self->takeover);
    return pl_site_close(&site, PLAIT_OK);
}

static void report_loss(pl_site *site)
{
    pl_site_refuse(site, PLAIT_ELOST, "%s was taken over, broken or deleted", site->lock->name);
}

/* For a holder, a missing directory means a lost lock. */
static bool open_held(pl_site *site, pl_lock *lock)
{
    if (pl_site_open(site, lock))
        return true;
    if (site->code == PLAIT_ENOTFOUND)
        site->code = PLAIT_ELOST;
    return false;
}

int pl_dir_renew(plait_lock_claim *claim)
{
    pl_site site;
    if (open_held(&site, claim->lock) && heartbeat(&site, claim->state) == PL_RACED)
        report_loss(&site);
    return pl_site_close(&site, PLAIT_OK);
}

int pl_dir_release(plait_lock_claim *claim)
{
    bid *self = claim->state;
    pl_site site;
    if (open_held(&site, claim->lock)) {
        vacate(&site, self);
        if (site.code == PLAIT_OK) {
            self->leave_as = self->vacated ? PL_BATON_FREE : PL_BATON_LEFT;
            let_go(&site, self);
        }
        if (!self->vacated)
            report_loss(&site);
    }
    if (site.code == PLAIT_OK || site.code == PLAIT_ELOST) {
        free(self);
        claim->state = NULL;
    } else {
        site.code = PLAIT_AGAIN; /* whatever the fault, giving up would keep others waiting */
    }
    return pl_site_close(&site, PLAIT_OK);
}

void pl_dir_withdraw(plait_lock_claim *claim)
{
    bid *self = claim->state;
    if (self != NULL && self->begun) {
        pl_site site;
        if (pl_site_open(&site, claim->lock))
            give_up(&site, self);
        site.code = PLAIT_OK;
        pl_site_close(&site, PLAIT_OK);
    }
    free(self);
    claim->state = NULL;
}

static bool is_free(pl_site *site)
{
    pl_survey survey;
    return pl_survey_all(site, &survey, PLAIT_FOREVER) == PL_DONE &&
           survey.baton_verdict == PL_VACANT && survey.visible.state == PL_VISIBLE_ABSENT;
}

/* A break is an acquire that waits for nobody, and a release. */
int pl_dir_evict(void *lock, const char *name)
{
    pl_site site;
    if (!pl_site_open(&site, lock)) {
        if (site.code == PLAIT_ENOTFOUND)
            site.code = PLAIT_OK;
        return pl_site_close(&site, PLAIT_OK);
    }
    bid self = new_bid(lock, BREAK_LEASE, "a forced break");
    self.force = true;
    self.patience = PLAIT_FOREVER;
    bool done = false;
    for (int tries = 0; tries < BREAK_TRIES && !done && site.code == PLAIT_OK; tries++) {
        done = is_free(&site) || (site.code == PLAIT_OK && take(&site, &self) == PL_DONE);
        give_up(&site, &self);
    }
    if (!done)
        pl_site_refuse(&site, PLAIT_AGAIN, "%s changes too fast to be broken", name);
    return pl_site_close(&site, PLAIT_OK);
}
