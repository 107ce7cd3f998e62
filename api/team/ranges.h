/* Each member of a team owns a range of calls. It claims a part at a time, and runs that without
 * touching a shared cache line. A member with nothing to do takes half of what another has not
 * claimed. If all is claimed it recalls a claim, which the owner gives up after its current call;
 * and if that call is long, it cuts the claim without waiting. */
#ifndef PL_RANGES_H
#define PL_RANGES_H

#include "job/executor.h"
#include "team/gate.h"

typedef struct pl_range {
    pl_cursor cursor;
    /* Written under the lock. */
    _Alignas(PL_CACHE_LINE) pl_spin lock;
    atomic_uint fills;
    const pl_thread *cutter; /* a thief that has stopped the owner, and waits for a fence */
    /* Until this is the job's, the range is its member's first share, and the rest is stale. So the
     * caller need not write to other members' cache lines. */
    _Atomic uint64_t generation;
    atomic_size_t claim_end;
    atomic_size_t end;
    size_t robbed_at; /* the cursor's `next` at the latest steal, plus one */
} pl_range;

/* Each member has a copy. */
typedef struct pl_team {
    pl_job *job;
    pl_gate *gate;
    pl_range *ranges;
    uint64_t generation;
    unsigned members;
    unsigned shares; /* the members that start with calls of their own */
    size_t first;    /* member 0 starts with so many, and the others share the rest evenly */
    bool timed;
    size_t grain; /* calls that end sooner than they could be stolen; 0 if that is not known */
} pl_team;

static inline pl_team pl_team_of(pl_gate *gate)
{
    return (pl_team){.job = gate->job,
                     .gate = gate,
                     .ranges = gate->ranges,
                     .generation = pl_gate_generation(gate),
                     .members = gate->job->workers,
                     .shares = gate->shares,
                     .first = gate->shares > 1 ? gate->first : gate->job->items.calls,
                     .timed = gate->timed,
                     .grain = gate->grain};
}

/* Reads and writes of a range outside its lock are acquires and releases, so that whoever sees a
 * victim's range shrink also sees the thief's filled. */
static inline void pl_range_set(pl_range *range, size_t from, size_t claim_end, size_t end)
{
    atomic_store_explicit(&range->cursor.next, from, memory_order_release);
    atomic_store_explicit(&range->cursor.limit, claim_end, memory_order_release);
    atomic_store_explicit(&range->claim_end, claim_end, memory_order_release);
    atomic_store_explicit(&range->end, end, memory_order_release);
    range->robbed_at = 0;
    range->cutter = NULL;
}

/* Before the gate opens for that generation: gives member 0 the whole job as one claim. Whoever
 * comes must be able to cut it. */
static inline void pl_range_claim_all(pl_gate *gate, uint64_t generation)
{
    pl_range *range = gate->ranges;
    const size_t calls = gate->job->items.calls;
    pl_range_set(range, 0, calls, calls);
    atomic_store_explicit(&range->generation, generation, memory_order_relaxed);
}

/* Makes a member's first claim, or the one that follows a claim of `size` calls, which ended at
 * `*at`. Returns its size; 0 if the range is empty. */
size_t pl_range_claim_first(const pl_team *team, unsigned member, size_t *at);
size_t pl_range_claim(const pl_team *team, unsigned member, size_t at, size_t size);

/* Fills the thief's empty range, and claims its first call, `*at`. Unless it is `thorough`, it
 * tries only a few others and waits for none; otherwise false means that every call has been
 * started. */
bool pl_range_refill(const pl_team *team, unsigned thief, bool thorough, bool newcomer, size_t *at);

/* How many calls have not been started, as far as can be told without locks. */
size_t pl_ranges_unstarted(const pl_team *team);

#endif
