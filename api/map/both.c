/* plait_both: posts the right half, runs the left, and takes the right back unless a thread has
 * come for it. Both halves run in a frame, as items do, so it cannot be told where they ran. */
#include "base/error.h"
#include "common/float.h"
#include "job/executor.h"
#include "map/plan.h"
#include "team/budget.h"
#include "team/team.h"

/* A whole recursion shares one of these, apart from the halves that other threads run. */
typedef struct recursion {
    pl_frame frame;
    uint32_t float_mode;
} recursion;

typedef struct half {
    pl_offer offer;
    plait_half_fn *fn;
    void *context;
    pl_lineage lineage;

    /* Filled in by the thread that takes it. */
    recursion inside;
    pl_board *_Atomic board;
    unsigned stamp;
    const plait_error *error;
    atomic_bool done;
} half;

static inline bool left_something(int value)
{
    return __builtin_expect(
        ((unsigned)value | (uintptr_t)pl_self.context.held | pl_self.context.pushed) != 0, 0);
}

/* Tidies up after a half, and gives its error or NULL. */
__attribute__((noinline)) static const plait_error *settle(int value, uint64_t mark)
{
    pl_tidy_context();
    if (value == 0)
        return NULL;
    /* A failure deep in a recursion keeps its words and its value on the way up. */
    const plait_error *latest = pl_self.error;
    if (value == PLAIT_EFAILED && pl_error_mark() != mark && latest != NULL &&
        latest->code == PLAIT_EFAILED && latest->value != 0)
        return plait_error_keep(latest);
    return pl_error_of_callback(mark, value, "a half of plait_both");
}

static inline const plait_error *call_half(plait_half_fn *fn, void *context)
{
    const uint64_t mark = pl_self.errors;
    const int value = fn(context);
    return left_something(value) ? settle(value, mark) : NULL;
}

static pl_context enter(const recursion *inside)
{
    const pl_context outer = pl_self.context;
    pl_self.context = (pl_context){
        .frame = &inside->frame, .scope = inside->frame.scope, .lineage = inside->frame.lineage};
    return outer;
}

static void call_taken(void *argument)
{
    half *right = argument;
    const uint32_t own_mode = pl_float_mode();
    const pl_context outer = enter(&right->inside);
    if (own_mode != right->inside.float_mode)
        pl_float_mode_set(right->inside.float_mode);
    pl_inner_limit inner;
    pl_inner_limit_thread(&inner, right->inside.frame.scope);
    right->error = call_half(right->fn, right->context);
    pl_inner_end(&inner);
    if (own_mode != right->inside.float_mode)
        pl_float_mode_set(own_mode);
    pl_self.context = outer;
}

static void run_taken(const pl_grant *grant)
{
    half *right = grant->subject;
    const pl_frame *frame = &right->inside.frame;
    pl_gate *root = pl_root_of(frame);
    pl_pool_enrol();
    right->board = pl_own_postings.board;
    const bool ran = grant->permit != 0 ? pl_budget_visit(root, frame->scope, call_taken, right)
                                        : pl_with_stack(frame->scope, call_taken, right);
    if (!ran)
        right->error = pl_error_plain(PLAIT_ENOMEM, "no memory for a stack of `stack_size`");
    if (grant->permit != 0)
        pl_budget_leave(root, grant->permit, PL_VACANT);
    /* Sequentially consistent: see pl_budget_wake. */
    right->done = true;
    pl_budget_wake(&root->budget);
}

static pl_verdict take(pl_offer *offer, const pl_frame *frame, bool idle, pl_grant *grant)
{
    pl_gate *root = pl_root_of(frame);
    const unsigned permit = idle ? pl_budget_enter(root, root->workers) : 0;
    if (idle && permit == 0)
        return PL_REFUSED;
    half *right = (half *)offer;
    right->inside = *(const recursion *)frame;
    right->inside.frame.parent = frame;
    right->inside.frame.held = NULL;
    right->inside.frame.lineage = right->lineage;
    right->stamp = pl_fork_stamp();
    atomic_init(&right->board, NULL);
    atomic_init(&right->done, false);
    *grant = (pl_grant){
        .run = run_taken, .subject = right, .permit = (uint16_t)permit, .more = root->workers > 2};
    return PL_TAKEN;
}

static bool is_done(void *right)
{
    return ((half *)right)->done;
}

__attribute__((noinline)) static const plait_error *await_half(half *right)
{
    if (pl_await(&(pl_awaited){.done = is_done,
                               .argument = right,
                               .budget = right->inside.frame.budget,
                               .frame = &right->inside.frame,
                               .board = &right->board,
                               .stamp = right->stamp}))
        return right->error;
    return pl_error_plain(PLAIT_ESTATE, "a half forked, and its child returned to plait_both, "
                                        "whose other thread it does not have");
}

__attribute__((noinline)) static int fail(const plait_error *left, const plait_error *right)
{
    pl_error_keep_first(&left, right);
    return pl_fail_taking(left);
}

/* In a recursion's frame, with no lock held and no scope pushed. */
__attribute__((always_inline)) static inline int
run_halves(const pl_frame *frame, plait_half_fn *fn, void *left, void *context)
{
    half right;
    right.offer.take = take;
    right.fn = fn;
    right.context = context;
    right.lineage = pl_self.context.lineage;
    pl_budget *budget = frame->budget;
    pl_posting *posting = budget != NULL ? pl_post(&right.offer, frame) : NULL;
    if (posting != NULL)
        pl_pool_announce(budget);
    const plait_error *first = call_half(fn, left);
    const plait_error *second = posting == NULL || pl_withdraw(posting, &right.offer)
                                    ? call_half(right.fn, right.context)
                                    : await_half(&right);
    return __builtin_expect(first == NULL && second == NULL, 1) ? PLAIT_OK : fail(first, second);
}

typedef struct beginning {
    recursion inside;
    plait_half_fn *fn;
    void *left;
    void *right;
    int code;
} beginning;

static void run_beginning(void *argument)
{
    beginning *call = argument;
    const pl_context outer = enter(&call->inside);
    pl_inner_limit inner;
    const bool limited = pl_inner_wanted(call->inside.frame.scope);
    if (limited)
        pl_inner_limit_thread(&inner, call->inside.frame.scope);
    call->code = run_halves(&call->inside.frame, call->fn, call->left, call->right);
    if (limited)
        pl_inner_end(&inner);
    pl_self.context = outer;
    pl_mark_dirty(); /* for the errors that were set in here */
}

/* Without memory for a budget, the halves run one after the other. */
static pl_gate *open_budget(pl_frame *frame)
{
    pl_gate *root = frame->budget == NULL && frame->workers > 1 ? pl_gate_take(NULL) : NULL;
    if (root == NULL)
        return NULL;
    if (!pl_budget_give(root, frame)) {
        pl_gate_give_back(root);
        return NULL;
    }
    root->job = NULL;
    atomic_store_explicit(&root->state, pl_gate_generation(root) + PL_GATE_NUMBERS,
                          memory_order_relaxed);
    pl_budget_open(root, frame, pl_budget_rule(PL_MASK_ASKED));
    pl_pool_announce_job();
    return root;
}

__attribute__((noinline)) static int begin(plait_half_fn *fn, void *left, void *right)
{
    if (fn == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_both: `fn` is NULL");
    beginning call = {.inside = {.frame = {.parent = pl_self.context.frame,
                                           .scope = pl_scope_current(),
                                           .lineage = pl_self.context.lineage,
                                           .halves = true},
                                 .float_mode = pl_float_mode()},
                      .fn = fn,
                      .left = left,
                      .right = right};
    pl_frame *frame = &call.inside.frame;
    bool own_stack = false;
    struct pl_callers *held = NULL;
    int code = pl_plan_halves(frame, fn, &own_stack);
    if (code == PLAIT_OK && pl_self.context.held != NULL)
        code = pl_locks_snapshot(&held);
    if (code != PLAIT_OK)
        return code;
    frame->held = held;

    /* Other threads use this one's stack, so pthread_cancel must wait until they are done. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (pl_own_postings.board == NULL)
        pl_pool_enrol();
    pl_gate *root = open_budget(frame);
    if (!own_stack)
        run_beginning(&call);
    else if (!pl_with_stack(frame->scope, run_beginning, &call))
        call.code = pl_fail(PLAIT_ENOMEM, "no memory for a stack of `stack_size`");
    if (root != NULL) {
        pl_budget_close(root, frame);
        pl_gate_give_back(root);
    }
    pl_locks_import_free(held);
    pthread_setcancelstate(cancel_state, NULL);
    return call.code;
}

int plait_both(plait_half_fn *fn, void *left, void *right)
{
    const pl_frame *frame = pl_self.context.frame;
    if (left_something(0) || frame == NULL || !frame->halves || fn == NULL)
        return begin(fn, left, right);
    return run_halves(frame, fn, left, right);
}
