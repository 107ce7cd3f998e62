/* plait_both: offers the right half, runs the left, and takes the right back unless a thread has
 * come for it. Both halves run in a frame, as items do, so it cannot be told where they ran.
 *
 * A right half is either posted or put in the backlog of an older posting. That backlog's `closed`
 * is also the context's dirty word. So while it is 0, no thief has come, and no half has set an
 * error, taken a lock or pushed a scope. */
#include "base/error.h"
#include "common/float.h"
#include "job/executor.h"
#include "map/plan.h"
#include "pool/backlog.h"
#include "team/budget.h"
#include "team/team.h"

#define unlikely(condition) __builtin_expect((condition) != 0, 0)

/* A whole recursion shares one of these, apart from the halves that other threads run. */
typedef struct recursion {
    pl_frame frame;
    uint32_t float_mode;
} recursion;

typedef struct half {
    pl_pending pending;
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

/* A posted half, and those that lie behind it. */
typedef struct posted {
    pl_offer offer;
    bool has_backlog;
    atomic_bool taken; /* the first */
    half first;
    pl_backlog backlog;
    uint64_t mark; /* of errors, for as long as the backlog is open */
} posted;

/* In a recursion's frame. */
static inline pl_backlog *own_backlog(void)
{
    return (pl_backlog *)((char *)pl_self.context.dirty - offsetof(pl_backlog, closed));
}

static inline uint64_t mark_of(const pl_backlog *backlog)
{
    return ((const posted *)((const char *)backlog - offsetof(posted, backlog)))->mark;
}

static inline bool left_something(int value)
{
    return unlikely((unsigned)value | (uintptr_t)pl_self.context.held | pl_self.context.pushed);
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

static pl_context enter(const recursion *inside, pl_backlog *none)
{
    const pl_context outer = pl_self.context;
    atomic_init(&none->closed, 1);
    pl_self.context = (pl_context){.frame = &inside->frame,
                                   .scope = inside->frame.scope,
                                   .lineage = inside->frame.lineage,
                                   .dirty = &none->closed};
    return outer;
}

static void call_taken(void *argument)
{
    half *right = argument;
    const uint32_t own_mode = pl_float_mode();
    pl_backlog none;
    const pl_context outer = enter(&right->inside, &none);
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

static bool hand_over(half *right, const pl_frame *frame, bool idle, pl_grant *grant)
{
    pl_gate *root = pl_root_of(frame);
    const unsigned permit = idle ? pl_budget_enter(root, root->workers) : 0;
    if (idle && permit == 0)
        return false;
    right->inside = *(const recursion *)frame;
    right->inside.frame.parent = frame;
    right->inside.frame.held = NULL;
    right->inside.frame.lineage = right->lineage;
    right->stamp = pl_fork_stamp();
    atomic_init(&right->board, NULL);
    atomic_init(&right->done, false);
    *grant = (pl_grant){
        .run = run_taken, .subject = right, .permit = (uint16_t)permit, .more = root->workers > 2};
    return true;
}

static pl_verdict take(pl_offer *offer, const pl_frame *frame, bool idle, pl_grant *grant)
{
    posted *halves = (posted *)offer;
    pl_backlog *backlog = &halves->backlog;
    if (!atomic_load_explicit(&halves->taken, memory_order_relaxed)) {
        if (!hand_over(&halves->first, frame, idle, grant))
            return PL_REFUSED;
        /* Release: a child that is forked meanwhile finds it either free or handed over whole. */
        atomic_store_explicit(&halves->taken, true, memory_order_release);
        if (!halves->has_backlog)
            return PL_TAKEN;
        /* The owner will most likely have heeded this by the time the next thief comes. */
        pl_backlog_close(backlog);
        return PL_SHARED;
    }
    if (!pl_backlog_list(backlog))
        return PL_REFUSED;
    half *oldest = (half *)pl_backlog_lock(backlog);
    const bool taking = oldest != NULL && hand_over(oldest, frame, idle, grant);
    pl_backlog_unlock(backlog, taking);
    return taking ? PL_SHARED : oldest != NULL ? PL_REFUSED : PL_SPENT;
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

static inline void describe(half *right, plait_half_fn *fn, void *context)
{
    right->fn = fn;
    right->context = context;
    right->lineage = pl_self.context.lineage;
}

/* After the left half, whose error is `first`. */
static inline int finish(const plait_error *first, half *right, bool ours)
{
    const plait_error *second = ours ? call_half(right->fn, right->context) : await_half(right);
    return __builtin_expect(first == NULL && second == NULL, 1) ? PLAIT_OK : fail(first, second);
}

static const plait_error *call_with_backlog(posted *halves, plait_half_fn *fn, void *left)
{
    atomic_uint *const outer = pl_self.context.dirty;
    pl_self.context.dirty = &halves->backlog.closed;
    halves->mark = pl_self.errors;
    const plait_error *error = call_half(fn, left);
    pl_self.context.dirty = outer;
    pl_backlog_heed(&halves->backlog);
    return error;
}

/* In a recursion's frame, with no lock held, no scope pushed and no open backlog. */
static inline int post_half(const pl_frame *frame, plait_half_fn *fn, void *left, void *right)
{
    pl_budget *budget = frame->budget;
    posted halves;
    halves.offer.take = take;
    halves.has_backlog = budget == NULL || pl_backlog_pays();
    atomic_init(&halves.taken, false);
    describe(&halves.first, fn, right);
    if (halves.has_backlog)
        halves.backlog = (pl_backlog){0};
    pl_posting *posting = budget != NULL ? pl_post(&halves.offer, frame) : NULL;
    if (posting != NULL)
        pl_pool_announce(budget);
    const plait_error *first =
        halves.has_backlog ? call_with_backlog(&halves, fn, left) : call_half(fn, left);
    if (posting != NULL)
        pl_withdraw(posting, &halves.offer);
    return finish(first, &halves.first, !atomic_load_explicit(&halves.taken, memory_order_relaxed));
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
    pl_backlog none;
    const pl_context outer = enter(&call->inside, &none);
    pl_inner_limit inner;
    const bool limited = pl_inner_wanted(call->inside.frame.scope);
    if (limited)
        pl_inner_limit_thread(&inner, call->inside.frame.scope);
    call->code = post_half(&call->inside.frame, call->fn, call->left, call->right);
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

__attribute__((noinline)) static int without_backlog(plait_half_fn *fn, void *left, void *right)
{
    const pl_frame *frame = pl_self.context.frame;
    if (frame == NULL || !frame->halves || fn == NULL)
        return begin(fn, left, right);
    pl_backlog_heed(own_backlog());
    return left_something(0) ? begin(fn, left, right) : post_half(frame, fn, left, right);
}

/* The rest is for a backlog that was closed during a push, a left half or a right half. */
__attribute__((noinline)) static int after_push(pl_backlog *backlog, half *right, void *left)
{
    pl_backlog_pop(backlog, &right->pending);
    return pl_backlog_reclaim(backlog, &right->pending)
               ? without_backlog(right->fn, left, right->context)
               : finish(call_half(right->fn, left), right, false);
}

__attribute__((noinline)) static int after_left(pl_backlog *backlog, half *right, int value)
{
    pl_backlog_close(backlog); /* a half may fail without setting an error */
    const bool ours = pl_backlog_reclaim(backlog, &right->pending);
    return finish(left_something(value) ? settle(value, mark_of(backlog)) : NULL, right, ours);
}

__attribute__((noinline)) static int after_right(const pl_backlog *backlog, int value)
{
    const plait_error *error = settle(value, mark_of(backlog));
    return error == NULL ? PLAIT_OK : pl_fail_taking(error);
}

__attribute__((aligned(PL_CACHE_LINE))) int plait_both(plait_half_fn *fn, void *left, void *right)
{
    const pl_frame *frame = pl_self.context.frame;
    if (unlikely(frame == NULL) || unlikely(!frame->halves) || unlikely(fn == NULL))
        return without_backlog(fn, left, right);
    pl_backlog *backlog = own_backlog();
    if (unlikely(pl_backlog_closed(backlog)))
        return without_backlog(fn, left, right);

    half second;
    describe(&second, fn, right);
    if (unlikely(pl_backlog_push(backlog, &second.pending)))
        return after_push(backlog, &second, left);
    int value = fn(left);
    if (unlikely(pl_backlog_pop(backlog, &second.pending) | (unsigned)value))
        return after_left(backlog, &second, value);
    value = second.fn(second.context);
    if (unlikely(pl_backlog_closed(backlog) | (unsigned)value))
        return after_right(backlog, value);
    return PLAIT_OK;
}
