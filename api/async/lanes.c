/* A lane runs `width` pieces of work at a time. One that sleeps in a wait gives up its place, but
 * only to work that is waited for, so threads grow with the depth of the waiting and not with the
 * queue. Nobody knows who will complete a promise, so during a wait for one, any work may take the
 * place: up to a number of spare threads, which doubles whenever the lane stalls. */
#include "async/lanes.h"

#include "async/tokens.h"
#include "async/work.h"
#include "base/background.h"
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "settings/scope.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SPARE = 64, MOST_SLEEPERS = 4096 };

typedef TAILQ_HEAD(, plait_future) queue;

typedef struct pl_lane {
    LIST_ENTRY(pl_lane) link;
    pl_lane_kind kind;
    unsigned width;
    size_t stack_size;

    queue wanted; /* the latest first */
    queue others; /* the oldest first */
    size_t members;
    unsigned running;
    unsigned asleep; /* of those running */
    unsigned spare;
    double moved; /* when work last finished, or `spare` last grew */
    char backend[];
} pl_lane;

static LIST_HEAD(, pl_lane) lanes;
/* What a forked child has of its parent's; listed so that it is no leak. */
static LIST_HEAD(, pl_lane) disowned;
static unsigned sleepers;
static unsigned blind_sleepers;

static void after_fork(void)
{
    for (pl_lane *lane = LIST_FIRST(&lanes), *next; lane != NULL; lane = next) {
        next = LIST_NEXT(lane, link);
        LIST_INSERT_HEAD(&disowned, lane, link);
    }
    LIST_INIT(&lanes);
    sleepers = blind_sleepers = 0;
    pl_tokens_forget();
}

static pl_lane *lane_for(const plait_scope *scope, pl_lane_kind kind, unsigned width)
{
    const char *backend = scope->core[PL_SET_BACKEND].text;
    const size_t stack_size = (size_t)scope->core[PL_SET_STACK_SIZE].integer;
    pl_lane *lane = LIST_FIRST(&lanes);
    for (; lane != NULL; lane = LIST_NEXT(lane, link))
        if (lane->kind == kind && lane->width == width && lane->stack_size == stack_size &&
            strcmp(lane->backend, backend) == 0)
            return lane;

    const size_t size = strlen(backend) + 1;
    if ((lane = malloc(sizeof *lane + size)) == NULL)
        return NULL;
    *lane = (pl_lane){.kind = kind,
                      .width = width,
                      .stack_size = stack_size,
                      .spare = FIRST_SPARE,
                      .moved = pl_now()};
    memcpy(lane->backend, backend, size);
    TAILQ_INIT(&lane->wanted);
    TAILQ_INIT(&lane->others);
    LIST_INSERT_HEAD(&lanes, lane, link);
    pl_global_on_fork(PL_GLOBAL_ASYNC, after_fork);
    return lane;
}

int pl_lane_join(plait_future *work, pl_lane_kind kind, unsigned width)
{
    work->lane = lane_for(work->scope, kind, width);
    if (work->lane == NULL)
        return pl_fail_memory();
    work->lane->members++;
    pl_future_keep(work);
    return PLAIT_OK;
}

static bool heeds_token(const plait_future *work)
{
    return work->cancel.parent != NULL && work->lane->kind != PL_CANCELLED;
}

void pl_lane_queue(plait_future *work)
{
    work->stage = PL_QUEUED;
    if (heeds_token(work))
        pl_tokens_add(work);
    if (work->wanted)
        TAILQ_INSERT_HEAD(&work->lane->wanted, work, in_lane);
    else
        TAILQ_INSERT_TAIL(&work->lane->others, work, in_lane);
}

static void unqueue(plait_future *work)
{
    if (heeds_token(work))
        LIST_REMOVE(work, with_token);
    TAILQ_REMOVE(work->wanted ? &work->lane->wanted : &work->lane->others, work, in_lane);
}

static void leave(plait_future *work, pl_outcome outcome)
{
    work->lane->members--;
    pl_future_end(work, outcome);
    /* Not the last reference: ending takes one until the lock is given up. */
    atomic_fetch_sub(&work->references, 1);
}

void pl_lane_drop(plait_future *work, pl_outcome outcome)
{
    if (work->stage == PL_QUEUED)
        unqueue(work);
    else
        TAILQ_REMOVE(&work->antecedent->listeners, &work->on_antecedent, link);
    leave(work, outcome);
}

void pl_lane_hurry(plait_future *work)
{
    pl_lane *lane = lane_for(work->scope, PL_CANCELLED, 1);
    if (lane == NULL)
        return;
    unqueue(work);
    work->lane->members--;
    work->lane = lane;
    lane->members++;
    pl_lane_queue(work);
}

void pl_lane_want(plait_future *work)
{
    if (work->wanted)
        return;
    if (work->stage == PL_QUEUED)
        unqueue(work);
    work->wanted = true;
    if (work->stage == PL_QUEUED)
        pl_lane_queue(work);
}

int pl_lane_may_sleep(const plait_future *work)
{
    if (work->lane == NULL || sleepers < MOST_SLEEPERS)
        return PLAIT_OK;
    return pl_fail(PLAIT_ELIMIT,
                   "%d background calls are waiting already, each on a thread; use "
                   "plait_future_then, which needs none",
                   MOST_SLEEPERS);
}

void pl_lane_sleep(plait_future *work, bool blind)
{
    if (work != NULL && work->lane != NULL) {
        sleepers++;
        work->lane->asleep += LIST_EMPTY(&work->sleepers);
    }
    blind_sleepers += blind;
}

void pl_lane_wake(plait_future *work, bool blind)
{
    if (work != NULL && work->lane != NULL) {
        sleepers--;
        work->lane->asleep -= LIST_EMPTY(&work->sleepers);
    }
    blind_sleepers -= blind;
}

static bool has_room(const pl_lane *lane)
{
    return lane->running - lane->asleep < lane->width;
}

void pl_lane_urge(plait_future *work)
{
    if (work->stage == PL_QUEUED && has_room(work->lane))
        pl_lane_want(work);
}

void pl_lanes_check_stalls(void)
{
    const double now = pl_now();
    for (pl_lane *lane = LIST_FIRST(&lanes); lane != NULL; lane = LIST_NEXT(lane, link)) {
        if (has_room(lane) && !TAILQ_EMPTY(&lane->others) && lane->spare < MOST_SLEEPERS &&
            now - lane->moved >= PL_STALL_TIME) {
            lane->spare *= 2;
            lane->moved = now;
        }
    }
}

static plait_future *next_in(const pl_lane *lane)
{
    if (!has_room(lane))
        return NULL;
    if (!TAILQ_EMPTY(&lane->wanted))
        return TAILQ_FIRST(&lane->wanted);
    const unsigned most = lane->width + (blind_sleepers > 0 ? lane->spare : 0);
    return lane->running < most ? TAILQ_FIRST(&lane->others) : NULL;
}

static void begin(plait_future *work)
{
    unqueue(work);
    work->stage = PL_RUNNING;
    work->lane->running++;
}

/* Takes the lock itself. With `go_on`, this thread is given the lane's next work, if any. */
static plait_future *finish(plait_future *work, pl_outcome outcome, bool go_on)
{
    /* In the child of a callback that forked, the queue is the parent's. */
    if (work->forks != pl_forks) {
        pl_outcome_free(&outcome);
        return NULL;
    }
    pl_async_lock();
    pl_lane *lane = work->lane;
    lane->running--;
    lane->moved = pl_now();
    leave(work, outcome);
    plait_future *next = go_on ? next_in(lane) : NULL;
    if (next != NULL)
        begin(next);
    pl_async_unlock();
    return next;
}

static void abandon(plait_future *work, pl_outcome outcome)
{
    finish(work, outcome, false);
}

static void serve(void *first)
{
    for (plait_future *work = first; work != NULL;)
        work = finish(work, pl_work_run(work, abandon), true);
}

/* NULL, or why not. This thread may be here on other business, so its own error stays. */
static const plait_error *start_thread(size_t stack_size, void (*body)(void *), void *argument)
{
    const plait_error *own = pl_self.error;
    const uint64_t count = pl_self.errors;
    pl_self.error = NULL;
    pl_background_start(NULL, stack_size, body, argument);
    const plait_error *error = pl_self.error;
    pl_self.error = own;
    pl_self.errors = count;
    return error;
}

/* True if work had to fail, which may have queued its continuations in any lane. */
static bool fill(pl_lane *lane)
{
    bool failed = false;
    for (plait_future *work; (work = next_in(lane)) != NULL;) {
        const plait_error *error = start_thread(lane->stack_size, serve, work);
        if (error == NULL) {
            begin(work);
        } else if (lane->running > lane->asleep) {
            plait_error_free(error); /* a thread that is at work will come for it */
            break;
        } else {
            pl_lane_drop(work, (pl_outcome){.error = error});
            failed = true;
        }
    }
    return failed;
}

void pl_lanes_dispatch(void)
{
    for (bool again = true; again;) {
        again = false;
        for (pl_lane *lane = LIST_FIRST(&lanes), *next; lane != NULL; lane = next) {
            next = LIST_NEXT(lane, link);
            again |= fill(lane);
            if (lane->members == 0) {
                LIST_REMOVE(lane, link);
                free(lane);
            }
        }
    }
    /* If it cannot start, the next dispatch tries again. */
    const plait_future *unwatched = pl_tokens_unwatched();
    if (unwatched != NULL) {
        const plait_error *error = start_thread(unwatched->lane->stack_size, pl_tokens_watch, NULL);
        if (error == NULL)
            pl_tokens_watched();
        plait_error_free(error);
    }
}
