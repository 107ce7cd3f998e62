#include "team/gate.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/thread.h"

#include <stdlib.h>
#include <string.h>

/* A plait_work is a gate's generation and, in the bits below, its number. */
#define NUMBER_MASK (2 * PL_GATE_OPEN - 1)

#define PAGE_GATES 16U
/* The caller spins and then yields for its helpers before it sleeps. A helper that had to be woken
 * ends one wake-up later than the caller, and a caller that slept would pay for a second one. */
#define SPIN_SECONDS 20e-6
#define YIELD_SECONDS 300e-6

atomic_bool pl_can_fence;

/* Written under PL_GLOBAL_GATES. */
static pl_gate *_Atomic pages[(NUMBER_MASK + 1) / PAGE_GATES];
static uint32_t gate_count;
static pl_gate *spare;

static PL_THREAD_LOCAL struct {
    pl_gate *gates;
    size_t stack_size; /* 0 until it is needed */
} own;

static void thread_ends(void)
{
    pl_global_lock(PL_GLOBAL_GATES);
    while (own.gates != NULL) {
        pl_gate *gate = own.gates;
        own.gates = gate->next;
        gate->next = spare;
        spare = gate;
    }
    pl_global_unlock(PL_GLOBAL_GATES);
}

static void add_page(void)
{
    void *memory = NULL;
    if (gate_count > NUMBER_MASK ||
        posix_memalign(&memory, PL_CACHE_LINE, PAGE_GATES * sizeof(pl_gate)) != 0)
        return;
    pl_gate *page = memset(memory, 0, PAGE_GATES * sizeof(pl_gate));
    for (uint32_t i = 0; i < PAGE_GATES; i++) {
        page[i].number = gate_count + i;
        page[i].next = spare;
        spare = &page[i];
    }
    atomic_store(&pages[gate_count / PAGE_GATES], page);
    gate_count += PAGE_GATES;
}

pl_gate *pl_gate_take(pl_job *job)
{
    pl_gate *gate = own.gates;
    if (gate != NULL) {
        own.gates = gate->next;
        return gate;
    }
    pl_at_thread_exit(PL_EXIT_MAP, thread_ends);
    pl_global_lock(PL_GLOBAL_GATES);
    if (spare == NULL)
        add_page();
    gate = spare;
    if (gate != NULL)
        spare = gate->next;
    pl_global_unlock(PL_GLOBAL_GATES);
    if (gate == NULL)
        pl_job_check(job, pl_fail_memory());
    return gate;
}

void pl_gate_give_back(pl_gate *gate)
{
    gate->next = own.gates;
    own.gates = gate;
}

typedef struct entry {
    const pl_gate *gate;
    unsigned member;
} entry;

static void enter(void *argument)
{
    const entry *ours = argument;
    ours->gate->body(ours->gate->context, ours->member);
}

/* Runs the body on a borrowed stack if this thread's is too small. False if there is none. */
static bool enter_with_stack(const pl_gate *gate, unsigned member)
{
    const size_t wanted = (size_t)gate->job->frame.scope->core[PL_SET_STACK_SIZE].integer;
    if (own.stack_size == 0)
        own.stack_size = pl_thread_stack_size();
    const size_t have = own.stack_size;
    /* Guard pages and thread-local data come out of what a thread was asked to have. */
    if (have >= wanted - wanted / 16) {
        gate->body(gate->context, member);
        return true;
    }
    own.stack_size = wanted;
    const bool entered = pl_call_on_stack(wanted, enter, &(entry){gate, member});
    own.stack_size = have;
    return entered;
}

/* The caller chose its own stack, so only a setting that someone made overrides it. */
static void run_first_member(const pl_gate *gate)
{
    if (!gate->job->own_stack_size)
        gate->body(gate->context, 0);
    else if (!enter_with_stack(gate, 0))
        pl_job_check(gate->job, pl_fail(PLAIT_ENOMEM, "no memory for a stack of `stack_size`"));
}

static void await_members(pl_gate *gate, uint32_t entered)
{
    const double start = pl_now();
    for (uint32_t left; (left = atomic_load(&gate->left)) != entered;) {
        const double waited = pl_now() - start;
        if (waited < SPIN_SECONDS)
            plait_cpu_pause();
        else if (waited < YIELD_SECONDS)
            sched_yield();
        else if (atomic_exchange(&gate->sleeping, true))
            pl_futex_wait(&gate->left, left, PLAIT_FOREVER);
    }
    atomic_store_explicit(&gate->sleeping, false, memory_order_relaxed);
    atomic_store_explicit(&gate->left, 0, memory_order_relaxed);
}

static void work_and_close(pl_gate *gate)
{
    atomic_store_explicit(&gate->opener, NULL, memory_order_relaxed);
    run_first_member(gate);
    const uint64_t generation =
        atomic_load_explicit(&gate->state, memory_order_relaxed) & ~NUMBER_MASK;
    const uint64_t room = atomic_exchange(&gate->state, generation) & PL_GATE_ROOM;
    const uint32_t entered = gate->job->workers - 1 - (uint32_t)room;
    if (entered > 0)
        await_members(gate, entered);
}

void pl_gate_run(pl_gate *gate, pl_job *job, pl_member_fn *body, void *context)
{
    gate->job = job;
    gate->body = body;
    gate->context = context;
    if (job->workers == 1) {
        run_first_member(gate);
        return;
    }
    const uint64_t generation =
        (atomic_load_explicit(&gate->state, memory_order_relaxed) | NUMBER_MASK) + 1;
    atomic_store_explicit(&gate->opener, &pl_self, memory_order_relaxed);
    atomic_store_explicit(&gate->state, generation | PL_GATE_OPEN | (job->workers - 1),
                          memory_order_release);
    const int code = job->backend->plugin.team(generation | gate->number, job->workers);
    if (code != PLAIT_OK)
        pl_job_check(job, code);
    if (atomic_load_explicit(&gate->opener, memory_order_relaxed) != NULL)
        work_and_close(gate);
}

void pl_gate_join(plait_work work)
{
    const uint64_t number = work & NUMBER_MASK;
    pl_gate *page = atomic_load_explicit(&pages[number / PAGE_GATES], memory_order_acquire);
    if (page == NULL)
        return;
    pl_gate *gate = &page[number % PAGE_GATES];
    uint64_t state = atomic_load_explicit(&gate->state, memory_order_relaxed);
    if ((state ^ work) <= NUMBER_MASK &&
        atomic_load_explicit(&gate->opener, memory_order_relaxed) == &pl_self) {
        work_and_close(gate);
        return;
    }
    /* A pool may lend a thread that is waiting inside an item, where it may hold a lock. */
    if (pl_self.context.frame != NULL)
        return;
    do {
        if ((state ^ work) > NUMBER_MASK || (state & PL_GATE_ROOM) == 0)
            return;
    } while (!atomic_compare_exchange_weak(&gate->state, &state, state - 1));

    enter_with_stack(gate, gate->job->workers - (unsigned)(state & PL_GATE_ROOM));
    atomic_fetch_add(&gate->left, 1);
    if (atomic_load(&gate->sleeping))
        pl_futex_wake(&gate->left, 1);
}
