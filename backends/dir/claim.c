/* Takes, renews and gives up a lock. Between its tries, a waiter leaves nothing on disk but a
 * mark that asks readers to give way. */
#include "module.h"

#include "common/futex.h"
#include "common/hash.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_LEASE 1e12 /* seconds; beyond this it is never */
#define BREAK_TRIES 100    /* a try fails only when another process gets ahead */
#define BREAK_LEASE 5.0
/* The first reader and the last have the baton to themselves for a moment, which another reader's
 * try waits out. It knows them by the top of their nonce. */
#define READER_NONCE UINT64_C(0x5ead)
#define READER_SHIFT 48
#define TRY_PATIENCE 1.0
#define PATIENCE 0.01
#define PAUSE 0.0002

typedef struct claim_state {
    dir_baton mine;
    dir_baton_state leave_as; /* what the baton becomes when we let go */
    bool begun;               /* something of ours may be on disk */
    bool unsure;              /* a failed heartbeat may have renamed the baton */
    bool vacated;             /* we took our own record away, so the grant lasted to its end */
    bool force;
    bool reading; /* `share` is granted */
    dir_share share;
    dir_mark mark;
    dir_baton obstacle; /* the baton that kept the latest try out, or a free one */
    bool outrun;        /* the latest try found the lock free */
    double foreign_timeout;
    const char *who;
    char takeover[PLAIT_LOCK_TEXT_MAX];
} claim_state;

static claim_state new_claim_state(const dir_lock *lock, double lease, const char *who)
{
    const uint64_t lease_ms = lease < LONGEST_LEASE ? (uint64_t)(lease * 1e3 + 0.999) : 0;
    return (claim_state){.mine = {.nonce = pl_random(), .lease_ms = lease_ms, .holder = lock->self},
                         .who = who};
}

/* Learns the baton's name after a rename whose result we could not tell. */
static dir_outcome find_baton(dir_parent *parent, claim_state *self)
{
    dir_arbiter_state state;
    dir_baton now;
    if (!self->unsure)
        return DIR_DONE;
    if (dir_arbiter_look(parent, &state, &now) != DIR_DONE)
        return DIR_FAILED;
    if (!dir_baton_same_grant(&now, &self->mine))
        return DIR_RACED;
    self->mine = now;
    self->unsure = false;
    return DIR_DONE;
}

static dir_outcome move_baton(dir_parent *parent, claim_state *self, const dir_baton *from,
                              const dir_baton *to)
{
    const dir_outcome outcome = dir_arbiter_move(parent, from, to);
    self->unsure = outcome == DIR_FAILED;
    return outcome;
}

static dir_outcome heartbeat(dir_parent *parent, claim_state *self)
{
    dir_visible seen;
    dir_outcome outcome = find_baton(parent, self);
    dir_baton next = self->mine;
    next.beat = (next.beat + 1) & UINT32_MAX;
    if (outcome == DIR_DONE)
        outcome = move_baton(parent, self, &self->mine, &next);
    if (outcome != DIR_DONE)
        return outcome;
    self->mine = next;
    outcome = dir_visible_check(parent, &next, &seen);
    return outcome == DIR_DONE ? dir_visible_beat(parent, &next, &seen, next.beat) : outcome;
}

static void vacate(dir_parent *parent, claim_state *self)
{
    if (!self->vacated)
        self->vacated = dir_visible_vacate(parent, &self->mine) == DIR_DONE;
}

static void let_go(dir_parent *parent, claim_state *self)
{
    const dir_baton freed = {
        .state = self->leave_as, .series = self->mine.series, .generation = self->mine.generation};
    dir_outcome outcome = find_baton(parent, self);
    if (outcome == DIR_DONE)
        outcome = move_baton(parent, self, &self->mine, &freed);
    if (outcome == DIR_FAILED)
        return;
    dir_work_remove(parent, &self->mine);
    self->begun = false;
}

static void give_up(dir_parent *parent, claim_state *self)
{
    if (self->begun) {
        vacate(parent, self);
        let_go(parent, self);
    }
}

static void note_takeover(const dir_parent *parent, claim_state *self, const dir_survey *survey)
{
    char who[PLAIT_LOCK_TEXT_MAX - 64];
    char *text = self->takeover;
    const size_t size = sizeof self->takeover;
    /* Readers leave nothing to repair. */
    if (survey->baton.state == DIR_BATON_HELD && !dir_baton_is_group(&survey->baton)) {
        dir_survey_holder(parent, &survey->baton, who, sizeof who);
        if (survey->baton_verdict == DIR_DEAD)
            snprintf(text, size, "%s died", who);
        else
            snprintf(text, size, "%s was silent for its lease of %g s", who, survey->baton_limit);
    } else if (survey->visible_verdict != DIR_VACANT) {
        dir_record_describe(&survey->visible.record, who, sizeof who);
        snprintf(text, size, "%s was silent for %g s (dir.foreign_timeout)", who,
                 self->foreign_timeout);
    } else if (survey->baton.state != DIR_BATON_LEFT) {
        text[0] = '\0';
    } else if (text[0] == '\0') {
        snprintf(text, size, "the last holder had the lock taken away");
    }
}

/* DIR_DONE if the visible directory may be ours. */
static dir_outcome may_replace(dir_parent *parent, const claim_state *self,
                               const dir_survey *survey)
{
    if (survey->visible.obstacle != NULL)
        return dir_visible_refuse(parent, &survey->visible);
    return survey->visible_verdict != DIR_BUSY || self->force ? DIR_DONE : DIR_RACED;
}

/* DIR_DONE with a survey whose baton we may try to take. */
static dir_outcome prepare_to_take(dir_parent *parent, claim_state *self, dir_survey *survey)
{
    for (bool created = false;; created = true) {
        if (dir_survey_all(parent, survey, self->foreign_timeout) != DIR_DONE)
            return DIR_FAILED;
        if (survey->baton_verdict == DIR_BUSY && !self->force) {
            self->obstacle = survey->baton;
            return DIR_RACED;
        }
        self->outrun = survey->visible_verdict != DIR_BUSY;
        dir_outcome outcome = may_replace(parent, self, survey);
        if (outcome != DIR_DONE || survey->arbiter == DIR_ARBITER_READY)
            return outcome;
        if (created)
            return DIR_RACED;
        if (survey->arbiter == DIR_ARBITER_NO_BATON)
            outcome = dir_arbiter_sweep(parent, DIR_ALL_WORK);
        if (outcome == DIR_DONE)
            outcome = dir_arbiter_create(parent);
        if (outcome != DIR_DONE)
            return outcome;
    }
}

/* The work directory comes first, so that whoever takes the baton from us is sure to sweep it. */
static dir_outcome take_baton(dir_parent *parent, claim_state *self, const dir_survey *survey)
{
    const dir_lock *lock = parent->lock;
    if (survey->baton.generation >= UINT64_MAX - 1)
        return dir_parent_refuse(parent, PLAIT_ELIMIT, "%s has run out of tokens; delete %s%s",
                                 lock->name, lock->directory, lock->arbiter);
    note_takeover(parent, self, survey);
    self->mine.series = survey->baton.series;
    self->mine.generation = survey->baton.generation + 1;
    self->mine.beat = 0;
    self->leave_as = self->takeover[0] != '\0' ? DIR_BATON_LEFT : DIR_BATON_FREE;
    self->unsure = self->vacated = false;

    dir_record record;
    dir_record_make(&record, &self->mine, lock->host, self->who);
    dir_outcome outcome = dir_work_create(parent, &self->mine, &record);
    if (outcome == DIR_DONE)
        outcome = move_baton(parent, self, &survey->baton, &self->mine);
    self->begun = outcome == DIR_DONE || self->unsure;
    if (!self->begun)
        dir_work_remove(parent, &self->mine);
    return outcome;
}

/* One try. After anything but DIR_DONE the caller gives up. */
static dir_outcome take(dir_parent *parent, claim_state *self)
{
    dir_survey survey;
    bool emptied = false;
    self->obstacle = (dir_baton){.state = DIR_BATON_FREE};
    self->outrun = false;
    dir_outcome outcome = prepare_to_take(parent, self, &survey);
    if (outcome == DIR_DONE)
        outcome = take_baton(parent, self, &survey);
    if (outcome == DIR_DONE)
        outcome = dir_arbiter_sweep(parent, self->mine.generation);
    /* Until the sweep, a predecessor could still change what is visible. */
    if (outcome == DIR_DONE)
        outcome = dir_survey_visible(parent, &survey, self->foreign_timeout);
    if (outcome == DIR_DONE)
        outcome = may_replace(parent, self, &survey);
    if (outcome == DIR_DONE)
        outcome = dir_visible_evict(parent, &self->mine, &survey.visible, &emptied);
    /* A break needs a record only to mark a directory that had to stay. */
    if (outcome != DIR_DONE || (self->force && !emptied))
        return outcome;
    outcome = dir_visible_publish(parent, &self->mine, emptied);
    return outcome == DIR_DONE ? heartbeat(parent, self) : outcome;
}

static dir_outcome take_to_write(dir_parent *parent, claim_state *self,
                                 const plait_lock_claim *claim)
{
    const dir_outcome outcome = take(parent, self);
    if (outcome == DIR_DONE)
        dir_mark_remove(parent, &self->mark);
    else if (self->mark.written != 0 || (dir_baton_is_group(&self->obstacle) && !claim->once))
        dir_mark_renew(parent, &self->mark, &self->mine);
    return outcome;
}

static dir_outcome take_to_read(dir_parent *parent, claim_state *self, plait_lock_claim *claim)
{
    self->mine.nonce = READER_NONCE << READER_SHIFT | pl_random() >> (64 - READER_SHIFT);
    dir_outcome outcome = claim->overtakes ? DIR_DONE : dir_marks_heed(parent);
    if (outcome != DIR_DONE)
        return outcome;
    for (const double end = dir_host->now() + (claim->once ? TRY_PATIENCE : PATIENCE);;) {
        const dir_baton *other = &self->obstacle;
        outcome = take(parent, self);
        if (outcome == DIR_DONE) {
            outcome = dir_readers_found(parent, &self->share, &self->mine, claim->slots, self->who);
            self->begun = outcome != DIR_DONE;
        } else if (outcome == DIR_RACED && dir_baton_is_group(other)) {
            claim->other_slots = (unsigned)(other->holder.pid - DIR_GROUP_PID);
            if (claim->other_slots != claim->slots)
                return DIR_RACED;
            outcome = dir_readers_join(parent, &self->share, &self->mine, other, self->who);
        } else if (!self->outrun && other->nonce >> READER_SHIFT != READER_NONCE) {
            return outcome;
        }
        self->reading = outcome == DIR_DONE;
        if (outcome != DIR_RACED || dir_host->now() > end)
            return outcome;
        give_up(parent, self);
        pl_sleep(PAUSE);
    }
}

int dir_acquire(plait_lock_claim *claim, double timeout)
{
    (void)timeout;
    claim_state *self = claim->state;
    if (self == NULL) {
        plait_value foreign_timeout;
        const int code = dir_host->setting("dir.foreign_timeout", &foreign_timeout);
        if (code != PLAIT_OK)
            return code;
        self = claim->state = malloc(sizeof *self);
        if (self == NULL)
            return dir_host->fail(PLAIT_ENOMEM, "out of memory for the lock %s", claim->name);
        *self = new_claim_state(claim->lock, claim->lease, claim->who);
        self->foreign_timeout = foreign_timeout.seconds;
    }

    dir_parent parent;
    if (!dir_parent_open(&parent, claim->lock))
        return dir_parent_close(&parent, PLAIT_OK);
    give_up(&parent, self);
    if (parent.code != PLAIT_OK ||
        (claim->shared ? take_to_read(&parent, self, claim)
                       : take_to_write(&parent, self, claim)) != DIR_DONE) {
        give_up(&parent, self);
        const bool disagrees = claim->shared && claim->other_slots != claim->slots;
        return dir_parent_close(&parent, disagrees ? PLAIT_EINVAL : PLAIT_ETIMEOUT);
    }
    parent.code = PLAIT_OK;
    self->leave_as = DIR_BATON_FREE;
    claim->token = self->reading ? self->share.own.generation : self->mine.generation;
    snprintf(claim->takeover, sizeof claim->takeover, "%s", self->takeover);
    return dir_parent_close(&parent, PLAIT_OK);
}

static void report_loss(dir_parent *parent)
{
    dir_parent_refuse(parent, PLAIT_ELOST, "%s was taken over, broken or deleted",
                      parent->lock->name);
}

/* For a holder, a missing directory means a lost lock. */
static bool open_held(dir_parent *parent, dir_lock *lock)
{
    if (dir_parent_open(parent, lock))
        return true;
    if (parent->code == PLAIT_ENOTFOUND)
        parent->code = PLAIT_ELOST;
    return false;
}

int dir_renew(plait_lock_claim *claim)
{
    claim_state *self = claim->state;
    dir_parent parent;
    if (open_held(&parent, claim->lock) && (self->reading ? dir_readers_beat(&parent, &self->share)
                                                          : heartbeat(&parent, self)) == DIR_RACED)
        report_loss(&parent);
    return dir_parent_close(&parent, PLAIT_OK);
}

int dir_release(plait_lock_claim *claim)
{
    claim_state *self = claim->state;
    dir_parent parent;
    const bool opened = open_held(&parent, claim->lock);
    if (opened && self->reading) {
        if (dir_readers_leave(&parent, &self->share) == DIR_RACED)
            report_loss(&parent);
    } else if (opened) {
        vacate(&parent, self);
        if (parent.code == PLAIT_OK) {
            self->leave_as = self->vacated ? DIR_BATON_FREE : DIR_BATON_LEFT;
            let_go(&parent, self);
        }
        if (!self->vacated)
            report_loss(&parent);
    }
    if (parent.code == PLAIT_OK || parent.code == PLAIT_ELOST) {
        free(self);
        claim->state = NULL;
    } else {
        parent.code = PLAIT_AGAIN; /* whatever the fault, giving up would keep others waiting */
    }
    return dir_parent_close(&parent, PLAIT_OK);
}

void dir_withdraw(plait_lock_claim *claim)
{
    claim_state *self = claim->state;
    if (self != NULL && (self->begun || self->reading || self->mark.written != 0)) {
        dir_parent parent;
        if (dir_parent_open(&parent, claim->lock)) {
            give_up(&parent, self);
            dir_mark_remove(&parent, &self->mark);
            if (self->reading)
                dir_readers_leave(&parent, &self->share);
        }
        parent.code = PLAIT_OK;
        dir_parent_close(&parent, PLAIT_OK);
    }
    free(self);
    claim->state = NULL;
}

static bool is_free(dir_parent *parent)
{
    dir_survey survey;
    return dir_survey_all(parent, &survey, PLAIT_FOREVER) == DIR_DONE &&
           survey.baton_verdict == DIR_VACANT && survey.visible.state == DIR_VISIBLE_ABSENT;
}

/* A break is an acquire that waits for nobody, and a release. */
int dir_evict(void *lock, const char *name)
{
    dir_parent parent;
    if (!dir_parent_open(&parent, lock)) {
        if (parent.code == PLAIT_ENOTFOUND)
            parent.code = PLAIT_OK;
        return dir_parent_close(&parent, PLAIT_OK);
    }
    claim_state self = new_claim_state(lock, BREAK_LEASE, "a forced break");
    self.force = true;
    self.foreign_timeout = PLAIT_FOREVER;
    bool done = false;
    for (int tries = 0; tries < BREAK_TRIES && !done && parent.code == PLAIT_OK; tries++) {
        done = is_free(&parent) || (parent.code == PLAIT_OK && take(&parent, &self) == DIR_DONE);
        give_up(&parent, &self);
    }
    if (!done)
        dir_parent_refuse(&parent, PLAIT_AGAIN, "%s changes too fast to be broken", name);
    return dir_parent_close(&parent, PLAIT_OK);
}
