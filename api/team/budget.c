/* Every atomic access without a stated order is sequentially consistent. */
#include "team/budget.h"

#include "team/team.h"

static PL_THREAD_LOCAL size_t stack_size; /* 0 until it is needed */

bool pl_with_stack(const plait_scope *scope, void (*body)(void *), void *argument)
{
    const size_t wanted = (size_t)scope->core[PL_SET_STACK_SIZE].integer;
    if (stack_size == 0)
        stack_size = pl_thread_stack_size();
    const size_t have = stack_size;
    /* Guard pages and thread-local data come out of what a thread was asked to have. */
    if (have >= wanted - wanted / 16) {
        body(argument);
        return true;
    }
    stack_size = wanted;
    const bool entered = pl_call_on_stack(wanted, body, argument);
    stack_size = have;
    return entered;
}

bool pl_gate_adopt(pl_gate *gate, unsigned tickets)
{
    if (gate->stamp != pl_fork_stamp()) {
        gate->thread_id = pl_thread_id();
        gate->stamp = pl_fork_stamp();
        gate->mask = pl_signal_mask();
    }
    const pl_tickets *have = atomic_load_explicit(&gate->tickets, memory_order_relaxed);
    return (have != NULL && have->count >= tickets) || pl_gate_add_tickets(gate, tickets);
}

bool pl_budget_give(pl_gate *root, pl_frame *frame)
{
    if (!pl_gate_adopt(root, frame->workers))
        return false;
    frame->budget = &root->budget;
    pl_pool_expect(frame->workers - 1U, (size_t)frame->scope->core[PL_SET_STACK_SIZE].integer);
    return true;
}

/* Relaxed: whatever brings a helper here was published after this. */
void pl_budget_renew(pl_gate *root, const pl_frame *frame, pl_mask_rule rule)
{
    /* Work that was helped last time is likely to be again. */
    if (rule == PL_MASK_ASKED && atomic_load_explicit(&root->helped, memory_order_relaxed))
        rule = PL_MASK_TOLD;
    if (rule == PL_MASK_TOLD)
        atomic_store_explicit(&root->mask, pl_signal_mask(), memory_order_relaxed);
    atomic_store_explicit(&root->mask_rule, rule, memory_order_relaxed);
    atomic_store_explicit(&root->helped, false, memory_order_relaxed);
    atomic_store_explicit(&root->budget.full, false, memory_order_relaxed);
    root->workers = frame->workers;
    if (frame->own_threads)
        pl_pool_set_aside(frame->workers - 1);
}

bool pl_ticket_take(pl_ticket *ticket, uint64_t generation)
{
    uint64_t state = atomic_load(&ticket->state);
    while (state <= (generation | PL_VACANT))
        if (atomic_compare_exchange_weak(&ticket->state, &state, generation | PL_INSIDE)) {
            if (atomic_load_explicit(&ticket->holder, memory_order_relaxed) != pl_pool_self())
                ticket->holder = pl_pool_self();
            return true;
        }
    return false;
}

void pl_ticket_leave(pl_ticket *ticket, uint64_t generation, unsigned use)
{
    uint64_t inside = generation | PL_INSIDE;
    atomic_compare_exchange_strong(&ticket->state, &inside, generation | use);
}

/* A thread gets the ticket that it had last, and with it the same range. One that has left a job
 * is asked back before another takes its place, so that a job meets no more threads than it has
 * workers. */
unsigned pl_ticket_find(pl_gate *gate, unsigned count)
{
    const uint64_t generation = pl_gate_generation(gate);
    const pl_helper *self = pl_pool_self();
    for (unsigned i = 1; i < count; i++) {
        pl_ticket *ticket = pl_gate_ticket(gate, i);
        if (self != NULL && ticket->holder == self && pl_ticket_take(ticket, generation))
            return i;
    }
    for (unsigned i = 1; i < count; i++) {
        pl_ticket *ticket = pl_gate_ticket(gate, i);
        if (ticket->state < generation && pl_ticket_take(ticket, generation))
            return i;
    }
    for (unsigned i = 1; i < count; i++) {
        pl_ticket *ticket = pl_gate_ticket(gate, i);
        pl_helper *holder = ticket->holder;
        if (ticket->state != (generation | PL_VACANT))
            continue;
        if (holder != NULL && holder != self && pl_pool_nudge_helper(holder))
            return 0;
        if (pl_ticket_take(ticket, generation))
            return i;
    }
    return 0;
}

static bool has_vacancy(const pl_gate *root)
{
    const uint64_t generation = pl_gate_generation(root);
    for (unsigned i = 1; i < root->workers; i++)
        if (pl_gate_ticket(root, i)->state <= (generation | PL_VACANT))
            return true;
    return false;
}

unsigned pl_budget_enter(pl_gate *root, unsigned count)
{
    const unsigned ticket = pl_ticket_find(root, count);
    if (ticket != 0) {
        if (!atomic_load_explicit(&root->helped, memory_order_relaxed))
            atomic_store_explicit(&root->helped, true, memory_order_relaxed);
    } else if (!root->budget.full && !has_vacancy(root)) {
        /* A thread that leaves meanwhile either sees this or is seen. */
        root->budget.full = true;
        if (has_vacancy(root))
            root->budget.full = false;
    }
    return ticket;
}

void pl_budget_leave(pl_gate *root, unsigned ticket, unsigned use)
{
    pl_pool_finishing();
    pl_ticket_leave(pl_gate_ticket(root, ticket), pl_gate_generation(root), use);
    if (root->budget.full)
        root->budget.full = false;
    pl_budget_wake(&root->budget);
}

/* A program that an item starts inherits its thread's mask. */
bool pl_budget_visit(pl_gate *root, const plait_scope *scope, void (*body)(void *), void *argument)
{
    const pl_mask_rule rule = root->mask_rule;
    if (rule == PL_MASK_KEPT)
        return pl_with_stack(scope, body, argument);
    if (rule == PL_MASK_ASKED) {
        /* If the kernel cannot tell, the caller's last known mask will do. */
        pl_thread_status caller;
        if (pl_thread_status_of(root->thread_id, &caller) && caller.has_mask)
            root->mask = caller.mask;
        root->mask_rule = PL_MASK_TOLD;
    }
    const uint64_t before = pl_signal_mask_swap(root->mask);
    const bool ran = pl_with_stack(scope, body, argument);
    pl_signal_mask_swap(before);
    return ran;
}
