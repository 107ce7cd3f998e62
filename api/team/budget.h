/* Who may work in an outermost job or on anything inside it, and what they find there. */
#ifndef PL_BUDGET_H
#define PL_BUDGET_H

#include "base/global.h"
#include "team/gate.h"

/* How a permit is used in its generation. One of an earlier generation is vacant. */
enum { PL_VACANT, PL_INSIDE, PL_USED };

static inline pl_gate *pl_root_of(const pl_frame *frame)
{
    return (pl_gate *)((char *)frame->budget - offsetof(pl_gate, budget));
}

/* Makes the gate this thread's, with `permits` permits. False without memory. */
bool pl_gate_adopt(pl_gate *gate, unsigned permits);
/* The same, and gives an outermost frame the gate's budget. */
bool pl_budget_give(pl_gate *root, pl_frame *frame);
void pl_budget_renew(pl_gate *root, const pl_frame *frame, pl_mask_rule rule);

/* Nobody but the caller can tell its own locale, if it has one. */
static inline pl_mask_rule pl_budget_rule(pl_mask_rule cheapest)
{
    return uselocale((locale_t)0) == LC_GLOBAL_LOCALE ? cheapest : PL_MASK_TOLD;
}

/* Around each use of the budget. */
static inline void pl_budget_open(pl_gate *root, const pl_frame *frame, pl_mask_rule rule)
{
    /* Helpers keep this cache line from job to job unless something in it has changed. */
    if (__builtin_expect(root->workers != frame->workers || frame->own_threads ||
                             rule == PL_MASK_TOLD ||
                             atomic_load_explicit(&root->mask_rule, memory_order_relaxed) != rule ||
                             atomic_load_explicit(&root->helped, memory_order_relaxed) ||
                             atomic_load_explicit(&root->budget.full, memory_order_relaxed),
                         0))
        pl_budget_renew(root, frame, rule);
}

static inline void pl_budget_close(const pl_gate *root, const pl_frame *frame)
{
    if (frame->own_threads && root->stamp == pl_fork_stamp())
        pl_pool_set_aside(1 - frame->workers);
}

bool pl_permit_take(pl_permit *permit, uint64_t generation);
/* Does nothing if a later generation has taken it over. */
void pl_permit_leave(pl_permit *permit, uint64_t generation, unsigned use);
/* Takes one of the gate's permits from 1 to `count` - 1 for this thread, or returns 0. */
unsigned pl_permit_find(pl_gate *gate, unsigned count);

/* For an idle thread, while a posting inside the job is pinned: a permit, or 0. */
unsigned pl_budget_enter(pl_gate *root, unsigned count);
/* Gives it back. That is enough if the posting is still pinned, since nobody waits for it then. */
void pl_budget_vacate(pl_gate *root, unsigned permit, unsigned use);
/* Comes before the thread tells the poster that it is done. */
void pl_budget_leave(pl_gate *root, unsigned permit, unsigned use);

/* Runs `body` on a thread that has come into the budget, with the signal mask, locale and cancel
 * state of the job's caller, and with `scope`'s stack. False if there is no memory for that. */
bool pl_budget_visit(pl_gate *root, const plait_scope *scope, void (*body)(void *), void *argument);

#endif
