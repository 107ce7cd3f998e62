/* Every atomic access without a stated order is sequentially consistent. */
#include "team/gate.h"

#include "base/error.h"
#include "team/budget.h"
#include "team/team.h"

#include <setjmp.h>
#include <string.h>

/* Leads out of the plugin's team that this thread has called. */
static PL_THREAD_LOCAL jmp_buf *way_out;

static pl_gate *gate_of(pl_offer *offer)
{
    return (pl_gate *)((char *)offer - offsetof(pl_gate, offer));
}

typedef enum arrival { SENT, BY_BOARD, LENT /* by another runtime */ } arrival;

typedef struct visit {
    pl_gate *gate;
    unsigned member;
} visit;

static void run_body(void *argument)
{
    const visit *ours = argument;
    ours->gate->task.body(ours->gate->task.context, ours->member);
}

/* With a permit in hand. The caller closes the gate and then reads the permits, so either we see
 * that it is closed or it sees us. It reads them only if the gate was shared. */
static bool pass(pl_gate *gate, uint64_t generation)
{
    uint64_t state = gate->state;
    if (state == (generation | PL_GATE_OPEN))
        atomic_compare_exchange_strong(&gate->state, &state, state | PL_GATE_SHARED);
    return (state | PL_GATE_SHARED) == (generation | PL_GATE_OPEN | PL_GATE_SHARED);
}

/* Runs a member that has passed. `place` is its permit for the budget, or 0 if it waits there. */
static void run_member(pl_gate *gate, unsigned member, unsigned place, arrival how)
{
    pl_gate *root = gate->root;
    pl_permit *permit = pl_gate_permit(gate, member);
    const uint64_t generation = pl_gate_generation(gate);
    const plait_scope *scope = gate->job->frame.scope;
    permit->sent = how == SENT;
    permit->returns = how != LENT;
    visit ours = {gate, member};
    const bool ran = place != 0 ? pl_budget_visit(root, scope, run_body, &ours)
                                : pl_with_stack(scope, run_body, &ours);
    const unsigned use = ran && gate->task.room != NULL ? PL_VACANT : PL_USED;
    if (place != 0)
        pl_budget_leave(root, place, root == gate ? use : PL_VACANT);
    if (root != gate) {
        pl_permit_leave(permit, generation, use);
        pl_budget_wake(&root->budget);
    }
}

static void run_taken(const pl_grant *grant)
{
    run_member(gate_of(grant->subject), grant->member, grant->permit, BY_BOARD);
}

static bool has_unused_permit(const pl_gate *gate)
{
    for (unsigned i = 1; i < gate->members; i++)
        if (pl_gate_permit(gate, i)->state != (pl_gate_generation(gate) | PL_USED))
            return true;
    return false;
}

/* The gate is open for as long as it is posted. */
static pl_verdict take(pl_offer *offer, const pl_frame *frame, bool idle, pl_grant *grant)
{
    (void)frame;
    pl_gate *gate = gate_of(offer);
    pl_gate *root = gate->root;
    const unsigned members = gate->members;
    const size_t room = gate->task.room != NULL   ? gate->task.room(gate->task.context)
                        : has_unused_permit(gate) ? members - 1
                                                  : 0;
    if (room == 0)
        return PL_SPENT;
    const unsigned place = idle ? pl_budget_enter(root, root == gate ? members : root->workers) : 0;
    if (idle && place == 0)
        return PL_REFUSED;
    const uint64_t generation = pl_gate_generation(gate);
    unsigned member = root == gate ? place : 0;
    /* The budget has settled which threads take part, so any permit will do. */
    for (unsigned i = 1; member == 0 && i < members; i++) {
        const unsigned other = 1 + (place + members - 3 + i) % (members - 1);
        member = pl_permit_take(pl_gate_permit(gate, other), generation) ? other : 0;
    }
    if (member == 0) {
        if (idle)
            pl_budget_vacate(root, place, PL_VACANT);
        return PL_REFUSED;
    }
    pass(gate, generation);
    *grant = (pl_grant){.run = run_taken,
                        .subject = offer,
                        .member = (uint16_t)member,
                        .permit = (uint16_t)place,
                        .more = room > 1 && members > 2};
    return PL_SHARED;
}

static void run_sent(const pl_grant *grant);

/* Members send for each other along a binary tree, and each for the thread that had that permit
 * last time. If one cannot be had, the board brings the next thread that falls idle. */
static bool send_for(pl_gate *gate, uint64_t generation, unsigned member)
{
    const pl_grant grant = {.run = run_sent,
                            .subject = &gate->offer,
                            .generation = generation,
                            .member = (uint16_t)member};
    return pl_pool_send(&grant, pl_gate_permit(gate, member)->holder, gate->shares < gate->members);
}

/* Whether the thread got in as `member`, however late it is. */
static bool enter(pl_gate *gate, uint64_t generation, unsigned member)
{
    pl_permit *permit = pl_gate_permit(gate, member);
    if (!pl_permit_take(permit, generation))
        return false;
    if (pass(gate, generation))
        return true;
    pl_permit_leave(permit, generation, PL_USED);
    pl_budget_wake(&gate->budget);
    return false;
}

static void run_sent(const pl_grant *grant)
{
    pl_gate *gate = gate_of(grant->subject);
    const unsigned member = grant->member;
    __builtin_prefetch(&gate->state);
    if (!enter(gate, grant->generation, member))
        return;
    __builtin_prefetch(gate->arg);
    for (size_t line = 0; line < offsetof(pl_job, lock); line += PL_CACHE_LINE)
        __builtin_prefetch((const char *)gate->job + line);
    const unsigned shares = gate->shares;
    plait_scope *outer = pl_scope_swap(gate->job->frame.scope); /* for the log */
    for (unsigned child = 2 * member; child <= 2 * member + 1 && child < shares; child++)
        if (!send_for(gate, grant->generation, child))
            pl_pool_starved();
    pl_scope_swap(outer);
    run_member(gate, member, member, SENT);
}

typedef struct departures {
    const pl_gate *gate;
    uint64_t inside;
    unsigned next;
} departures;

static bool all_have_left(void *argument)
{
    departures *left = argument;
    const unsigned members = atomic_load_explicit(&left->gate->members, memory_order_relaxed);
    while (left->next < members && pl_gate_permit(left->gate, left->next)->state != left->inside)
        left->next++;
    return left->next == members;
}

bool pl_gate_has_member(const pl_gate *gate, unsigned *member)
{
    departures left = {gate, pl_gate_generation(gate) | PL_INSIDE, *member};
    const bool all = all_have_left(&left);
    *member = left.next;
    return !all;
}

void pl_gate_await_members(pl_gate *gate)
{
    departures left = {gate, pl_gate_generation(gate) | PL_INSIDE, 1};
    if (!all_have_left(&left) && !pl_await(&(pl_awaited){.done = all_have_left,
                                                         .argument = &left,
                                                         .budget = &gate->root->budget,
                                                         .frame = &gate->job->frame,
                                                         .stamp = gate->stamp}))
        pl_job_check(gate->job, pl_fail(PLAIT_ESTATE, "an item forked, and its child returned to a "
                                                      "job whose other threads it does not have"));
}

static bool run_on_pool(pl_gate *gate, uint64_t generation, bool sending)
{
    /* Before the posting, or a watcher would come by the board just as its mail arrives. */
    const bool sent = sending && send_for(gate, generation, 1);
    /* Unless a plugin has lent threads too, nobody can have come in. */
    if (sending && !sent && gate->job->backend->plugin.team == pl_gate_team)
        gate->shares = 1;
    pl_posting *posting = pl_post(&gate->offer, &gate->job->frame);
    if (gate->root != gate) {
        if (gate->eager && posting != NULL)
            pl_posting_prove(posting);
        pl_pool_announce(&gate->root->budget);
    } else if (!sent || gate->shares < gate->members) {
        pl_pool_announce_job();
    }
    gate->task.body(gate->task.context, 0);
    if (posting != NULL)
        pl_withdraw(posting, &gate->offer);
    return pl_gate_close(gate, generation);
}

/* Whether this thread opened the gate for that work, and has yet to go in. */
static bool takes_lead(pl_gate *gate, plait_work work)
{
    if (atomic_load_explicit(&gate->opener, memory_order_relaxed) != &pl_self ||
        (work ^ pl_gate_generation(gate)) >= PL_GATE_NUMBERS)
        return false;
    atomic_store_explicit(&gate->opener, NULL, memory_order_relaxed);
    return true;
}

int pl_gate_team(plait_work work, unsigned workers)
{
    (void)workers;
    pl_gate *gate = pl_gate_of(work);
    if (gate != NULL && takes_lead(gate, work))
        gate->was_shared = run_on_pool(gate, pl_gate_generation(gate), gate->eager);
    return PLAIT_OK;
}

void pl_gate_join(plait_work work)
{
    static PL_THREAD_LOCAL unsigned last_member;
    pl_gate *gate = pl_gate_of(work);
    if (gate == NULL)
        return;
    const uint64_t generation = work & ~(PL_GATE_NUMBERS - 1);
    if (takes_lead(gate, work)) {
        gate->task.body(gate->task.context, 0);
        gate->was_shared = pl_gate_close(gate, generation);
        /* In a forked child, the plugin might wait for ever for the rest of its threads. */
        if (gate->stamp != pl_fork_stamp())
            longjmp(*way_out, 1);
        return;
    }
    /* A pool may lend a thread that is waiting inside an item, where it may hold a lock. */
    if (pl_self.context.frame != NULL ||
        (gate->state | PL_GATE_SHARED) != (generation | PL_GATE_OPEN | PL_GATE_SHARED))
        return;
    /* If this is a later job's number, that job's permits are there too, and entering fails. */
    const unsigned members = gate->members;
    unsigned member = last_member;
    while (member == 0 || member >= members || !enter(gate, generation, member))
        if (pl_gate_generation(gate) != generation ||
            (member = atomic_fetch_add(&gate->arrivals, 1) + 1) >= members)
            return;
    last_member = member;
    const unsigned stamp = pl_fork_stamp();
    run_member(gate, member, member, LENT);
    if (stamp != pl_fork_stamp())
        pl_end_stray_child();
}

static bool run_on_team(pl_gate *gate, uint64_t generation)
{
    pl_job *job = gate->job;
    atomic_store_explicit(&gate->opener, &pl_self, memory_order_relaxed);
    atomic_store_explicit(&gate->arrivals, 0, memory_order_relaxed);
    jmp_buf here;
    jmp_buf *const outer = way_out;
    way_out = &here;
    if (setjmp(here) == 0) {
        pl_job_check(job, job->backend->plugin.team(generation | gate->number, job->workers));
        pl_gate_join(generation | gate->number);
    }
    way_out = outer;
    return gate->was_shared;
}

bool pl_gate_prepare(pl_gate *gate, pl_job *job, const pl_gate_task *task)
{
    pl_frame *frame = &job->frame;
    if (!(frame->budget == NULL ? pl_budget_give(gate, frame) : pl_gate_adopt(gate, job->workers)))
        return pl_job_check(job, pl_fail_memory());
    pl_gate *root = pl_root_of(frame);
    if (gate->job != job || gate->root != root || gate->members != job->workers ||
        memcmp(&gate->task, task, sizeof *task) != 0) {
        gate->offer.take = take;
        gate->job = job;
        gate->task = *task;
        gate->root = root;
        gate->members = job->workers;
    }
    return true;
}

bool pl_gate_open(pl_gate *gate, unsigned wanted, pl_mask_rule rule)
{
    const pl_job *job = gate->job;
    const bool outermost = gate->root == gate;
    if (outermost)
        pl_budget_open(gate, &job->frame, pl_budget_rule(rule));
    gate->eager = wanted > 1;
    const bool sending = gate->eager && outermost;
    gate->shares = sending ? wanted : 1;
    const uint64_t generation = pl_gate_generation(gate) + PL_GATE_NUMBERS;
    const uint64_t opening = (job->workers > 1 ? PL_GATE_OPEN : 0) | (sending ? PL_GATE_SHARED : 0);
    /* Release: whoever passes the gate finds the job whole. */
    atomic_store_explicit(&gate->state, generation | opening, memory_order_release);
    bool shared = false;
    if (job->workers == 1)
        gate->task.body(gate->task.context, 0);
    else if (!outermost || job->backend->plugin.team == pl_gate_team)
        shared = run_on_pool(gate, generation, sending);
    else
        shared = run_on_team(gate, generation);
    if (outermost)
        pl_budget_close(gate, &job->frame);
    return shared;
}
