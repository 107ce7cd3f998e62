/* Shares a job's calls among a team's members.
 *
 * Each member has a seat with a range of calls; the first starts with them all. It claims a growing
 * part of its range at a time, and runs that without touching a shared cache line. A member with
 * nothing to do takes half of what another has not claimed. If all is claimed it recalls a claim,
 * which the owner gives up after its current call; and if that call is long, it cuts the claim
 * without waiting. */
#include "team/team.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/thread.h"
#include "job/executor.h"
#include "team/gate.h"

#include <stdlib.h>
#include <string.h>

#define GROWTH 4U
#define GROWTH_ALONE 64U
/* A claim of tiny items ends sooner than it could be recalled. */
#define RECALL_AFTER 2e-6
#define CUT_AFTER 12e-6
#define LONGEST_NAP 1e-3

typedef struct pl_seat {
    pl_cursor cursor;
    /* Written under the lock. A seat that nobody has is empty. */
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    atomic_size_t claim_end;
    atomic_size_t end;
    size_t robbed_at; /* the cursor's `next` at the latest steal, plus one */
} pl_seat;

typedef struct team {
    _Alignas(PL_CACHE_LINE) pl_job *job;
    pl_gate *gate;
    pl_seat *seats;
    atomic_uint slices_taken;
    /* Rises while work moves between seats, where a search could miss it. */
    _Alignas(PL_CACHE_LINE) atomic_uint moves;
} team;

static inline size_t peek(const atomic_size_t *value)
{
    return atomic_load_explicit(value, memory_order_acquire);
}

static inline void put(atomic_size_t *place, size_t value)
{
    atomic_store_explicit(place, value, memory_order_release);
}

static inline void set_range(pl_seat *seat, size_t from, size_t claim_end, size_t end)
{
    put(&seat->cursor.next, from);
    put(&seat->cursor.limit, claim_end);
    put(&seat->claim_end, claim_end);
    put(&seat->end, end);
    seat->robbed_at = 0;
}

/* Makes the claim that follows one of `size` calls, from `at`; returns its size. */
static inline size_t claim(const team *all, pl_seat *seat, size_t at, size_t size)
{
    const pl_job *job = all->job;
    /* Most small jobs end before anyone else comes, and whoever does can cut the claim. */
    const bool alone = pl_gate_members(all->gate) == 1 &&
                       atomic_load_explicit(&pl_can_fence, memory_order_relaxed);
    pl_spin_lock(&seat->lock);
    const size_t rest = pl_excess(pl_min(peek(&seat->end), pl_calls_allowed(job, &job->items)), at);
    const bool recalled = peek(&seat->cursor.limit) == 0;
    size = recalled ? pl_min(1, rest)
           : alone  ? pl_min(pl_min(size, SIZE_MAX / GROWTH_ALONE) * GROWTH_ALONE, rest)
                    : pl_min(size * GROWTH, (rest + 1) / 2);
    set_range(seat, at, at + size, at + rest);
    pl_spin_unlock(&seat->lock);
    return size;
}

static inline size_t run_calls(pl_executor *executor, size_t at)
{
    pl_job *job = executor->job;
    if (job->observers == NULL && job->spec.on_error == NULL)
        return pl_execute_here(executor, &job->items, at);
    const plait_event chunk = {
        .kind = PLAIT_EVENT_CHUNK, .start = pl_now(), .worker = executor->call.worker};
    const size_t end = pl_execute_here(executor, &job->items, at);
    if (end > at)
        pl_job_observe(job, chunk, &job->items, at, end);
    pl_job_await_reports(job);
    return end;
}

/* Runs the seat's range from `at`, whose first call is claimed already. */
static inline void run_seat(const team *all, pl_executor *executor, pl_seat *seat, size_t at)
{
    for (size_t size = 1; size > 0;) {
        at = run_calls(executor, at);
        /* A range only shrinks, and never to less than is claimed. */
        if (at >= peek(&seat->end))
            return;
        size = claim(all, seat, at, size);
    }
}

static size_t unclaimed(const pl_seat *seat, size_t allowed)
{
    return pl_excess(pl_min(peek(&seat->end), allowed), peek(&seat->claim_end));
}

static size_t unstarted(const pl_seat *seat, size_t allowed)
{
    return pl_excess(pl_min(peek(&seat->end), allowed), peek(&seat->cursor.next));
}

/* The seat with the most by `measure`, or NULL. Always halving the largest range is what keeps the
 * number of steals to workers times the logarithm of the calls. */
static pl_seat *richest(const team *all, unsigned thief, size_t (*measure)(const pl_seat *, size_t),
                        size_t *most)
{
    const unsigned members = pl_gate_members(all->gate);
    const size_t allowed = pl_calls_allowed(all->job, &all->job->items);
    pl_seat *best = NULL;
    *most = 0;
    for (unsigned i = 1; i < members; i++) {
        pl_seat *seat = &all->seats[thief >= i ? thief - i : thief + members - i];
        const size_t size = measure(seat, allowed);
        if (size > *most) {
            *most = size;
            best = seat;
        }
    }
    return best;
}

/* Moves half of the victim's unclaimed calls to the thief's seat; `*at` is the first. It fails
 * if other thieves have left much less than was `seen`. */
static bool steal(team *all, unsigned thief, pl_seat *victim, size_t seen, size_t *at)
{
    pl_seat *own = &all->seats[thief];
    pl_spin_lock(&victim->lock);
    const size_t spare = unclaimed(victim, pl_calls_allowed(all->job, &all->job->items));
    const size_t end = peek(&victim->claim_end) + spare;
    /* An owner that has not moved since it was last robbed is stuck, and needs no reserve. */
    const size_t position = peek(&victim->cursor.next) + 1;
    *at = end - (position == victim->robbed_at ? spare : (spare + 1) / 2);
    const bool worthwhile = spare > seen / 4;
    if (worthwhile) {
        /* Our seat is empty, so whoever has its lock is not waiting for another. */
        pl_spin_lock(&own->lock);
        set_range(own, *at, *at + 1, end);
        pl_spin_unlock(&own->lock);
        atomic_fetch_add(&all->moves, 1);
        put(&victim->end, *at);
        victim->robbed_at = position;
    }
    pl_spin_unlock(&victim->lock);
    if (worthwhile)
        pl_job_observe(all->job, (plait_event){.kind = PLAIT_EVENT_STEAL, .worker = thief},
                       &all->job->items, *at, end);
    return worthwhile;
}

/* With `force`, takes back at once what the owner has not begun. False if that cannot be done. */
static bool recall(pl_seat *seat, bool force)
{
    pl_spin_lock(&seat->lock);
    atomic_store(&seat->cursor.limit, 0);
    const bool cut = force && pl_fence_others();
    if (cut)
        put(&seat->claim_end, pl_min(peek(&seat->claim_end), peek(&seat->cursor.next)));
    pl_spin_unlock(&seat->lock);
    return cut;
}

/* Leaves the cursor's cache line to its owner meanwhile. */
static void await_change(const team *all, const pl_seat *seat, double deadline)
{
    while (!pl_gate_closed(all->gate) && unclaimed(seat, SIZE_MAX) == 0 && pl_now() < deadline)
        plait_cpu_pause();
}

/* A claim could not be cut. Preparing for that is slow, so only a long wait is worth it. */
static void nap(double waited)
{
    _Atomic uint32_t never = 0;
    if (waited > 4 * LONGEST_NAP)
        pl_can_fence = pl_fence_register();
    pl_futex_wait(&never, 0, waited < LONGEST_NAP ? waited : LONGEST_NAP);
}

/* Fills the thief's seat; false when every call has been started. A newcomer counts as having
 * waited, since the claims that it finds were made without it in mind. */
static bool find_work(team *all, unsigned thief, size_t *at, double already_waited)
{
    for (double since = 0; !pl_gate_closed(all->gate);) {
        const unsigned moves = atomic_load(&all->moves);
        size_t seen = 0;
        pl_seat *victim = richest(all, thief, unclaimed, &seen);
        if (victim != NULL) {
            if (steal(all, thief, victim, seen, at))
                return true;
            continue;
        }
        victim = richest(all, thief, unstarted, &seen);
        if (victim == NULL) {
            if (atomic_load(&all->moves) == moves)
                break;
            continue;
        }
        const double now = pl_now();
        since = since > 0 ? since : now - already_waited;
        const double waited = now - since;
        if (waited >= CUT_AFTER) {
            if (!recall(victim, true))
                nap(waited);
            continue;
        }
        if (waited >= RECALL_AFTER / 2)
            recall(victim, false);
        await_change(all, victim, now + RECALL_AFTER);
    }
    return false;
}

static void balance(void *context, unsigned member)
{
    team *all = context;
    pl_seat *seat = &all->seats[member];
    size_t at = 0;
    if (member > 0 && !find_work(all, member, &at, RECALL_AFTER))
        return;
    pl_executor executor;
    pl_executor_enter(&executor, all->job, &seat->cursor, member);
    do
        run_seat(all, &executor, seat, at);
    while (pl_gate_members(all->gate) > 1 && find_work(all, member, &at, 0));
    pl_executor_leave(&executor);
}

/* Whoever runs a slice is that slice's worker. One worker's whole job is a slice too. */
static void run_slice(pl_job *job, unsigned slice, size_t at, size_t end)
{
    pl_cursor cursor = {.limit = end};
    pl_executor executor;
    pl_executor_enter(&executor, job, &cursor, slice);
    while (at < pl_min(end, pl_calls_allowed(job, &job->items)))
        at = run_calls(&executor, at);
    pl_executor_leave(&executor);
}

static void run_slices(void *context, unsigned member)
{
    team *all = context;
    pl_job *job = all->job;
    if (job->workers == 1) {
        run_slice(job, member, 0, job->items.calls);
        return;
    }
    for (unsigned slice; (slice = atomic_fetch_add(&all->slices_taken, 1)) < job->workers;)
        run_slice(job, slice, pl_slice_start(job, slice), pl_slice_start(job, slice + 1));
}

static bool have_seats(pl_gate *gate, pl_job *job)
{
    if (gate->seat_count >= job->workers)
        return true;
    void *seats = NULL;
    if (posix_memalign(&seats, PL_CACHE_LINE, job->workers * sizeof(pl_seat)) != 0)
        return pl_job_check(job, pl_fail_memory());
    free(gate->seats);
    gate->seats = memset(seats, 0, job->workers * sizeof(pl_seat));
    gate->seat_count = job->workers;
    return true;
}

void pl_team_run(pl_job *job)
{
    pl_gate *gate = pl_gate_take(job);
    if (gate == NULL)
        return;
    team all;
    all.job = job;
    all.gate = gate;
    atomic_init(&all.slices_taken, 0);
    atomic_init(&all.moves, 0);
    if (job->sliced || job->workers == 1) {
        pl_gate_run(gate, job, run_slices, &all);
    } else if (have_seats(gate, job)) {
        all.seats = gate->seats;
        set_range(&all.seats[0], 0, 1, job->items.calls);
        pl_gate_run(gate, job, balance, &all);
        /* Without a stack, the first member never ran. */
        put(&all.seats[0].end, 0);
    }
    pl_gate_give_back(gate);
}
