/* Lets threads into a job, however many turn up and however late.
 *
 * A gate has a permit for each worker, in a cache line of its own. A thread takes one and then
 * reads whether the gate is open; the caller closes the gate and then reads the permits. The
 * permits of an outermost job are also its budget: a thread needs one to help with anything inside
 * that job. */
#ifndef PL_GATE_H
#define PL_GATE_H

#include "job/job.h"
#include "pool/pool.h"
#include "team/history.h"

#include <locale.h>

/* Runs once on the thread that opens the gate, as member 0, and on each that gets in. Member 0
 * alone must be able to do all the work, and returns only when none is left to start. */
typedef void pl_member_fn(void *context, unsigned member);

/* A gate's state is its generation and these. */
#define PL_GATE_OPEN UINT64_C(1)
#define PL_GATE_SHARED UINT64_C(2) /* other threads may have come in */

/* How helpers learn the signal mask of the caller, which costs it a system call to tell. */
typedef enum pl_mask_rule {
    PL_MASK_TOLD,
    PL_MASK_ASKED, /* the first to come asks the kernel, which is slow */
    PL_MASK_KEPT   /* they keep their own */
} pl_mask_rule;

typedef struct pl_permit {
    _Alignas(PL_CACHE_LINE) _Atomic uint64_t state; /* a generation, and how it is used in that */
    bool sent;                                      /* the holder came because it was sent for */
    bool returns; /* the board brings it back if it is needed again */
    double ended; /* the scheduler's: when the holder last finished a job that was timed */
    /* The latest; NULL for another runtime's thread. Seldom written. */
    _Alignas(PL_CACHE_LINE) pl_helper *_Atomic holder;
} pl_permit;

typedef struct pl_permits {
    struct pl_permits *outgrown;
    unsigned count;
    pl_permit each[];
} pl_permits;

typedef struct pl_gate_task {
    pl_member_fn *body;
    /* Optional: how many more members could find work. With it a member may come back, and without
     * it each runs once. */
    size_t (*room)(void *context);
    void *context;
} pl_gate_task;

/* Never freed, so that a late thread can always ask whether its job is still there. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by who writes them
typedef struct pl_gate {
    /* The one cache line that each job writes and each member reads. */
    _Alignas(PL_CACHE_LINE) _Atomic uint64_t state;
    unsigned shares; /* so many members have been sent for, counting member 0 */
    bool timed;      /* the scheduler's, as are the rest: see pl_team */
    size_t grain;
    size_t first;
    const void *arg; /* the job's, so that a member can fetch both at once */

    /* Written only when they change, so that helpers keep them from job to job. */
    _Alignas(PL_CACHE_LINE) pl_offer offer;
    pl_job *job;
    pl_gate_task task;
    pl_permits *_Atomic permits;
    struct pl_gate *root;
    struct pl_range *ranges; /* the scheduler's: this is why a map allocates nothing */
    pl_budget budget;
    atomic_uint members;
    unsigned workers; /* of the budget */
    _Atomic pl_mask_rule mask_rule;
    atomic_bool helped; /* since the budget was last opened */
    _Atomic uint64_t mask;
    _Atomic(locale_t) locale; /* the caller's; its own only under PL_MASK_TOLD */
    pid_t thread_id;
    unsigned stamp;

    _Alignas(PL_CACHE_LINE) atomic_uint arrivals; /* of threads that are not the pool's */
    atomic_uint slices_taken;                     /* the scheduler's */
    const pl_thread *_Atomic opener;              /* until it has gone in itself */

    /* For the thread that has the gate. */
    _Alignas(PL_CACHE_LINE) uint32_t number;
    struct pl_gate *next;
    bool eager;
    bool was_shared;
    bool claimed; /* member 0 has claimed every call before the start */
    unsigned range_count;
    pl_stopwatch stopwatch;
    void *plain; /* the latest plain map, kept for the next one like it */
    pl_history history;
} pl_gate;

/* gates.c. */
extern PL_THREAD_LOCAL pl_gate *pl_own_gates;
pl_gate *pl_gate_take_spare(pl_job *job);

/* NULL without memory, which breaks the job if there is one. */
static inline pl_gate *pl_gate_take(pl_job *job)
{
    pl_gate *gate = pl_own_gates;
    if (__builtin_expect(gate == NULL, 0))
        return pl_gate_take_spare(job);
    pl_own_gates = gate->next;
    return gate;
}

static inline void pl_gate_give_back(pl_gate *gate)
{
    gate->next = pl_own_gates;
    pl_own_gates = gate;
}

/* NULL if no gate has that number, which may have a generation above it. */
pl_gate *pl_gate_of(plait_work work);
/* False without memory. */
bool pl_gate_add_permits(pl_gate *gate, unsigned count);

#define PL_GATE_NUMBERS (UINT64_C(1) << 18)

static inline uint64_t pl_gate_generation(const pl_gate *gate)
{
    return atomic_load_explicit(&gate->state, memory_order_relaxed) & ~(PL_GATE_NUMBERS - 1);
}

/* gate.c. Makes the gate the job's. False if that broke the job. */
bool pl_gate_prepare(pl_gate *gate, pl_job *job, const pl_gate_task *task);
/* Runs the task on up to `job->workers` threads of the job's backend, and waits for them. So many
 * are `wanted` at once, and the rest come if the job lasts. Returns whether any may have come. */
bool pl_gate_open(pl_gate *gate, unsigned wanted, pl_mask_rule rule);

/* Both, for members that each run once, and that are all wanted at once. */
static inline void pl_gate_run(pl_gate *gate, pl_job *job, pl_member_fn *body, void *context)
{
    if (job->workers == 1 && (job->frame.workers <= 1 || job->frame.budget != NULL))
        body(context, 0);
    else if (pl_gate_prepare(gate, job, &(pl_gate_task){.body = body, .context = context}))
        pl_gate_open(gate, job->workers, PL_MASK_TOLD);
}

/* For member 0: moves `*member` up to the first that is inside. False if there is none. */
bool pl_gate_has_member(const pl_gate *gate, unsigned *member);
void pl_gate_await_members(pl_gate *gate);

/* Returns whether others may have come. Sequentially consistent: see `pass` in gate.c. */
static inline bool pl_gate_close(pl_gate *gate, uint64_t generation)
{
    const bool shared = (atomic_exchange(&gate->state, generation) & PL_GATE_SHARED) != 0;
    if (shared)
        pl_gate_await_members(gate);
    return shared;
}

/* For members: whether member 0 has returned, and whether it has had the job to itself so far. */
static inline bool pl_gate_closed(const pl_gate *gate)
{
    return (atomic_load_explicit(&gate->state, memory_order_relaxed) & PL_GATE_OPEN) == 0;
}

static inline bool pl_gate_alone(const pl_gate *gate)
{
    return (atomic_load_explicit(&gate->state, memory_order_relaxed) & PL_GATE_SHARED) == 0;
}

static inline pl_permit *pl_gate_permit(const pl_gate *gate, unsigned member)
{
    return &atomic_load_explicit(&gate->permits, memory_order_acquire)->each[member];
}

/* The host table's `join` and `team`. */
void pl_gate_join(plait_work work);
int pl_gate_team(plait_work work, unsigned workers);

#endif
