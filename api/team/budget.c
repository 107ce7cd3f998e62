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

bool pl_gate_adopt(pl_gate *gate, unsigned permits)
{
    if (gate->stamp != pl_fork_stamp()) {
        gate->thread_id = pl_thread_id();
        gate->stamp = pl_fork_stamp();
        gate->mask = pl_signal_mask();
    }
    const pl_permits *have = atomic_load_explicit(&gate->permits, memory_order_relaxed);
    return (have != NULL && have->count >= permits) || pl_gate_add_permits(gate, permits);
}

bool pl_budget_give(pl_gate *root, pl_frame *frame)
{
    if (!pl_gate_adopt(root, frame->workers))
        return false;
    frame->budget = &root->budget;
    pl_pool_expect(frame->workers - 1U, (size_t)frame->scope->core[PL_SET_STACK_SIZE].integer);
    return true;
}

/* Helpers keep the cache line unless a value changes. Relaxed: whatever brings one here was
 * published after this. */
#define UPDATE(place, value)                                                                       \
    if (atomic_load_explicit(place, memory_order_relaxed) != (value))                              \
    atomic_store_explicit(place, value, memory_order_relaxed)

void pl_budget_renew(pl_gate *root, const pl_frame *frame, pl_mask_rule rule)
{
    /* Work that was helped last time is likely to be again. */
    if (rule == PL_MASK_ASKED && atomic_load_explicit(&root->helped, memory_order_relaxed))
        rule = PL_MASK_TOLD;
    const locale_t locale = uselocale((locale_t)0);
    rule = locale == LC_GLOBAL_LOCALE ? rule : PL_MASK_TOLD;
    UPDATE(&root->locale, locale);
    if (rule == PL_MASK_TOLD) {
        const uint64_t mask = pl_signal_mask();
        UPDATE(&root->mask, mask);
    }
    UPDATE(&root->mask_rule, rule);
    UPDATE(&root->helped, false);
    UPDATE(&root->budget.full, false);
    if (root->workers != frame->workers)
        root->workers = frame->workers;
    if (frame->own_threads)
        pl_pool_set_aside(frame->workers - 1);
}

bool pl_permit_take(pl_permit *permit, uint64_t generation)
{
    uint64_t state = atomic_load(&permit->state);
    while (state <= (generation | PL_VACANT))
        if (atomic_compare_exchange_weak(&permit->state, &state, generation | PL_INSIDE)) {
            if (atomic_load_explicit(&permit->holder, memory_order_relaxed) != pl_pool_self())
                permit->holder = pl_pool_self();
            return true;
        }
    return false;
}

void pl_permit_leave(pl_permit *permit, uint64_t generation, unsigned use)
{
    uint64_t inside = generation | PL_INSIDE;
    atomic_compare_exchange_strong(&permit->state, &inside, generation | use);
}

/* A thread gets the permit that it had last, and with it the same range. One that has left a job
 * is asked back before another takes its place, so that a job meets no more threads than it has
 * workers. */
unsigned pl_permit_find(pl_gate *gate, unsigned count)
{
    const uint64_t generation = pl_gate_generation(gate);
    const pl_helper *self = pl_pool_self();
    for (unsigned i = 1; i < count; i++) {
        pl_permit *permit = pl_gate_permit(gate, i);
        if (self != NULL && permit->holder == self && pl_permit_take(permit, generation))
            return i;
    }
    for (unsigned i = 1; i < count; i++) {
        pl_permit *permit = pl_gate_permit(gate, i);
        if (permit->state < generation && pl_permit_take(permit, generation))
            return i;
    }
    for (unsigned i = 1; i < count; i++) {
        pl_permit *permit = pl_gate_permit(gate, i);
        pl_helper *holder = permit->holder;
        if (permit->state != (generation | PL_VACANT))
            continue;
        if (holder != NULL && holder != self && pl_pool_nudge_helper(holder))
            return 0;
        if (pl_permit_take(permit, generation))
            return i;
    }
    return 0;
}

static bool has_vacancy(const pl_gate *root)
{
    const uint64_t generation = pl_gate_generation(root);
    for (unsigned i = 1; i < root->workers; i++)
        if (pl_gate_permit(root, i)->state <= (generation | PL_VACANT))
            return true;
    return false;
}

unsigned pl_budget_enter(pl_gate *root, unsigned count)
{
    const unsigned permit = pl_permit_find(root, count);
    if (permit != 0) {
        if (!atomic_load_explicit(&root->helped, memory_order_relaxed))
            atomic_store_explicit(&root->helped, true, memory_order_relaxed);
    } else if (!root->budget.full && !has_vacancy(root)) {
        /* A thread that leaves meanwhile either sees this or is seen. */
        root->budget.full = true;
        if (has_vacancy(root))
            root->budget.full = false;
    }
    return permit;
}

void pl_budget_vacate(pl_gate *root, unsigned permit, unsigned use)
{
    /* The permit knows the generation too, and the caller has taken the gate's cache line. */
    pl_permit *held = pl_gate_permit(root, permit);
    const uint64_t state = atomic_load_explicit(&held->state, memory_order_relaxed);
    pl_permit_leave(held, state - PL_INSIDE, use);
    if (root->budget.full)
        root->budget.full = false;
}

void pl_budget_leave(pl_gate *root, unsigned permit, unsigned use)
{
    pl_pool_finishing();
    pl_budget_vacate(root, permit, use);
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
    const locale_t own_locale = uselocale(root->locale);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const bool ran = pl_with_stack(scope, body, argument);
    pthread_setcancelstate(cancel_state, NULL);
    uselocale(own_locale);
    pl_signal_mask_swap(before);
    return ran;
}
