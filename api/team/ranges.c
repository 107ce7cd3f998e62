#include "team/ranges.h"

#include "common/clock.h"
#include "pool/pool.h"

#define GROWTH 4U
/* A claim of tiny items ends sooner than it could be recalled. */
#define RECALL_AFTER 2e-6
#define CUT_AFTER 12e-6
#define LONGEST_NAP 1e-3
/* With more members than this, the neighbours of one are not all the others. */
#define SMALL_TEAM 6U
/* About what it takes to read another thread's cache line. */
#define LINE_SECONDS 100e-9

static inline size_t peek(const atomic_size_t *value)
{
    return atomic_load_explicit(value, memory_order_acquire);
}

static inline void put(atomic_size_t *place, size_t value)
{
    atomic_store_explicit(place, value, memory_order_release);
}

static inline size_t calls_allowed(const pl_team *team)
{
    return pl_calls_allowed(team->job, &team->job->items);
}

static inline size_t share_start(const pl_team *team, unsigned member)
{
    const size_t calls = team->job->items.calls;
    const unsigned others = team->shares - 1;
    if (member == 0 || member > others)
        return member == 0 ? 0 : calls;
    const size_t rest = calls - team->first;
    return team->first + (member - 1) * (rest / others) + pl_min(member - 1, rest % others);
}

static inline bool is_stale(const pl_team *team, const pl_range *range)
{
    return atomic_load_explicit(&range->generation, memory_order_acquire) != team->generation;
}

static inline pl_range *lock(const pl_team *team, unsigned member)
{
    pl_range *range = &team->ranges[member];
    pl_spin_lock(&range->lock);
    if (is_stale(team, range)) {
        const size_t start = share_start(team, member);
        pl_range_set(range, start, start, share_start(team, member + 1));
        atomic_store_explicit(&range->generation, team->generation, memory_order_release);
    }
    return range;
}

/* Without a grain, claims grow from one call. With one they start large. They shrink towards the
 * end, so that something is left for a thief for as long as a theft would pay. */
static inline size_t claim(const pl_team *team, pl_range *range, size_t at, size_t size)
{
    const size_t rest = pl_excess(pl_min(peek(&range->end), calls_allowed(team)), at);
    if (team->grain == 0 || size == 0)
        size = pl_min(pl_max(pl_min(size, SIZE_MAX / GROWTH) * GROWTH, 1), (rest + 1) / 2);
    else
        size = rest / 2 < team->grain ? rest : rest - rest / 2;
    pl_range_set(range, at, at + size, at + rest);
    pl_spin_unlock(&range->lock);
    return size;
}

size_t pl_range_claim_first(const pl_team *team, unsigned member, size_t *at)
{
    pl_range *range = lock(team, member);
    *at = peek(&range->claim_end);
    return claim(team, range, *at, team->grain != 0);
}

size_t pl_range_claim(const pl_team *team, unsigned member, size_t at, size_t size)
{
    pl_range *range = &team->ranges[member];
    /* A range only shrinks, and never to less than is claimed, so no thief writes to this one. */
    if (at >= peek(&range->end)) {
        put(&range->end, 0);
        return 0;
    }
    pl_spin_lock(&range->lock);
    const bool recalled = peek(&range->cursor.limit) == 0;
    return claim(team, range, at, recalled ? 0 : size);
}

typedef enum measure { UNCLAIMED, UNSTARTED } measure;

static size_t calls_left(const pl_team *team, unsigned member, measure which, size_t allowed)
{
    const pl_range *range = &team->ranges[member];
    if (is_stale(team, range))
        return pl_excess(pl_min(share_start(team, member + 1), allowed), share_start(team, member));
    const size_t end = pl_min(peek(&range->end), allowed);
    if (end == 0)
        return 0;
    return pl_excess(end, peek(which == UNCLAIMED ? &range->claim_end : &range->cursor.next));
}

typedef struct survey {
    unsigned richest;
    size_t most;
    size_t total;
    unsigned fills; /* differs from an earlier survey's if calls may have moved past this one */
} survey;

static void consider(const pl_team *team, unsigned member, measure which, size_t allowed,
                     survey *found)
{
    found->fills += atomic_load_explicit(&team->ranges[member].fills, memory_order_acquire);
    const size_t left = calls_left(team, member, which, allowed);
    found->total += left;
    if (left > found->most) {
        found->most = left;
        found->richest = member;
    }
}

/* Always halving the largest range is what keeps the number of steals to workers times the
 * logarithm of the calls. */
static survey survey_all(const pl_team *team, unsigned from, measure which)
{
    const size_t allowed = calls_allowed(team);
    survey found = {0};
    for (unsigned i = 0; i < team->members; i++)
        consider(team, from >= i ? from - i : from + team->members - i, which, allowed, &found);
    return found;
}

/* Those at distances of 1, 2, 4 and so on, through whom work spreads in few steps. */
static survey survey_neighbours(const pl_team *team, unsigned thief)
{
    const unsigned members = team->members;
    const size_t allowed = calls_allowed(team);
    survey found = {0};
    for (unsigned step = 1; 2 * step <= members; step *= 2) {
        consider(team, thief >= step ? thief - step : thief + members - step, UNCLAIMED, allowed,
                 &found);
        if (2 * step < members)
            consider(team, (thief + step) % members, UNCLAIMED, allowed, &found);
    }
    return found;
}

size_t pl_ranges_unstarted(const pl_team *team)
{
    survey now = survey_all(team, 0, UNSTARTED);
    for (unsigned fills = now.fills + 1; now.total == 0 && now.fills != fills;) {
        fills = now.fills;
        now = survey_all(team, 0, UNSTARTED);
    }
    return now.total;
}

/* Moves half of the victim's unclaimed calls to the thief. It fails if other thieves have left much
 * less than was seen. */
static bool steal(const pl_team *team, unsigned thief, const survey *found, size_t *at)
{
    __builtin_prefetch(&team->ranges[found->richest].cursor);
    pl_range *victim = lock(team, found->richest);
    const size_t spare = calls_left(team, found->richest, UNCLAIMED, calls_allowed(team));
    const size_t end = peek(&victim->claim_end) + spare;
    /* An owner that has not moved since it was last robbed is stuck, and needs no reserve. */
    const size_t position = peek(&victim->cursor.next) + 1;
    const size_t from = end - (position == victim->robbed_at ? spare : (spare + 1) / 2);
    const bool worthwhile = spare > found->most / 4;
    if (worthwhile) {
        /* Our range is empty, so whoever has its lock is not waiting for another. */
        pl_range *own = lock(team, thief);
        pl_range_set(own, from, from + 1, end);
        *at = from;
        atomic_fetch_add(&own->fills, 1);
        pl_spin_unlock(&own->lock);
        put(&victim->end, from);
        victim->robbed_at = position;
    }
    pl_spin_unlock(&victim->lock);
    if (worthwhile)
        pl_job_observe(team->job, (plait_event){.kind = PLAIT_EVENT_STEAL, .worker = thief},
                       &team->job->items, from, end);
    return worthwhile;
}

/* With `force`, takes back at once what the owner has not begun. One thief does that for all, and
 * holds no lock during the system call. False if the system cannot. */
static bool recall(const pl_team *team, unsigned member, bool force)
{
    pl_range *range = lock(team, member);
    atomic_store(&range->cursor.limit, 0);
    const bool cuts = force && range->cutter == NULL;
    if (cuts)
        range->cutter = &pl_self;
    pl_spin_unlock(&range->lock);
    if (!cuts)
        return true;
    const bool fenced = pl_fence_others();
    pl_spin_lock(&range->lock);
    /* If the owner has made another claim meanwhile, the fence says nothing about that one. */
    if (range->cutter == &pl_self) {
        if (fenced)
            put(&range->claim_end, pl_min(peek(&range->claim_end), peek(&range->cursor.next)));
        range->cutter = NULL;
    }
    pl_spin_unlock(&range->lock);
    return fenced;
}

/* Leaves the cursor's cache line to its owner meanwhile. */
static void await_change(const pl_team *team, unsigned member, double deadline)
{
    const pl_range *range = &team->ranges[member];
    while (!pl_gate_closed(team->gate) && peek(&range->end) != 0 &&
           calls_left(team, member, UNCLAIMED, SIZE_MAX) == 0 && pl_now() < deadline)
        plait_cpu_pause();
}

/* A claim could not be cut. Preparing for that is slow, so only a long wait is worth it. */
static void nap(double waited)
{
    pl_pool_set_replaceable(false);
    /* Where the system refuses, the wait lasts as long as the owner's call. */
    if (waited > 4 * LONGEST_NAP && !pl_fence_register())
        pl_pool_set_replaceable(true);
    pl_sleep(pl_sooner(waited, LONGEST_NAP));
    pl_pool_set_replaceable(true);
}

/* Member 0 reads every range in any case. The others give it the time to do so and close the gate,
 * or each would read every range at the end of every job. */
static bool closes_soon(const pl_team *team)
{
    const double deadline = pl_now() + team->members * LINE_SECONDS + RECALL_AFTER;
    while (!pl_gate_closed(team->gate) && pl_now() < deadline)
        plait_cpu_pause();
    return pl_gate_closed(team->gate);
}

/* For member 0 near the end: spins while any other is inside, but not for long. Meanwhile it
 * fetches the cache lines that it needs next, and leaves the cursors to their owners. */
static void linger(const pl_team *team)
{
    pl_prefetch_to_write(&team->gate->state);
    double until = 0;
    for (unsigned turn = 1, member = 1; pl_gate_has_member(team->gate, &member); turn++) {
        __builtin_prefetch(&team->ranges[member].end);
        if (turn == 8)
            until = pl_now() + RECALL_AFTER;
        else if (turn % 8 == 0 && pl_now() >= until)
            return;
        plait_cpu_pause();
    }
}

bool pl_range_refill(const pl_team *team, unsigned thief, bool thorough, bool newcomer, size_t *at)
{
    if (thief == 0)
        __builtin_prefetch(pl_gate_permit(team->gate, 1));
    for (survey found; !newcomer && (found = survey_neighbours(team, thief)).most > 0;)
        if (steal(team, thief, &found, at))
            return true;
    if (thief == 0)
        linger(team);
    if (!thorough || (thief != 0 && !newcomer && team->members > SMALL_TEAM && closes_soon(team)))
        return false;
    for (double since = 0; !pl_gate_closed(team->gate);) {
        const survey unclaimed = survey_all(team, thief, UNCLAIMED);
        if (unclaimed.most > 0) {
            if (steal(team, thief, &unclaimed, at))
                return true;
            continue;
        }
        const survey unstarted = survey_all(team, thief, UNSTARTED);
        if (unstarted.most == 0) {
            if (survey_all(team, thief, UNCLAIMED).fills == unclaimed.fills)
                break;
            continue;
        }
        /* A forked child has no owner to wait for. It learns of that when it closes the gate. */
        if (team->gate->stamp != pl_fork_stamp())
            break;
        /* The claims that a newcomer finds were made without it in mind. */
        const double now = pl_now();
        since = since > 0 ? since
                          : now - (newcomer     ? RECALL_AFTER
                                   : thief == 0 ? RECALL_AFTER / 2
                                                : 0);
        const double waited = now - since;
        if (waited >= RECALL_AFTER / 2 && !recall(team, unstarted.richest, waited >= CUT_AFTER))
            nap(waited);
        else
            await_change(team, unstarted.richest, pl_now() + RECALL_AFTER);
    }
    return false;
}
