/* Lets a team's threads into a job, however many turn up and however late. */
#ifndef PL_GATE_H
#define PL_GATE_H

#include "common/futex.h"
#include "job/job.h"

/* Runs once on the thread that opens the gate, as member 0, and once on each that gets in. Member
 * 0 alone must be able to do all the work, and returns only when none is left to start. */
typedef void pl_member_fn(void *context, unsigned member);

/* A gate's state is its generation, whether it is open, and how many more may enter. */
#define PL_GATE_OPEN (UINT64_C(1) << 17)
#define PL_GATE_ROOM (PL_GATE_OPEN - 1)

/* Never freed, so that a late thread can always ask whether its job is still there. */
typedef struct pl_gate {
    _Alignas(PL_CACHE_LINE) _Atomic uint64_t state;
    _Atomic uint32_t left; /* how many have come out again */
    atomic_bool sleeping;
    const pl_thread *_Atomic opener; /* until it has gone in itself */
    pl_job *job;
    pl_member_fn *body;
    void *context;

    _Alignas(PL_CACHE_LINE) uint32_t number;
    struct pl_gate *next;
    /* The body's, and kept from job to job: this is why a map allocates nothing. */
    struct pl_seat *seats;
    unsigned seat_count;
} pl_gate;

/* NULL if the job broke for lack of memory. */
pl_gate *pl_gate_take(pl_job *job);
void pl_gate_give_back(pl_gate *gate);

/* Runs `body` on up to `job->workers` threads of the job's backend, and waits for them. */
void pl_gate_run(pl_gate *gate, pl_job *job, pl_member_fn *body, void *context);

/* For members: whether member 0 has returned, and a bound on the members' numbers so far. */
static inline bool pl_gate_closed(const pl_gate *gate)
{
    return (atomic_load_explicit(&gate->state, memory_order_relaxed) & PL_GATE_OPEN) == 0;
}

static inline unsigned pl_gate_members(const pl_gate *gate)
{
    return gate->job->workers - (unsigned)(atomic_load(&gate->state) & PL_GATE_ROOM);
}

/* Whether pl_fence_others works in this process. Whoever calls pl_fence_register sets it. */
extern atomic_bool pl_can_fence;

/* The host table's `join`. */
void pl_gate_join(plait_work work);

#endif
