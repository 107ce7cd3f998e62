/* Halves deep in a recursion, which their thread keeps in a backlog while the others are busy. */
#include "support/children.h"
#include "support/support.h"
#include "support/threads.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { DEPTH = 40 };

/* One thread descends while the other is held up. */
typedef struct descent {
    int (*bottom)(struct descent *);
    gate other;
    atomic_uint rights; /* how many of those on the way have run */
    atomic_uint arrivals;
    plait_lock *lock;
    pid_t child;
} descent;

typedef struct step {
    descent *all;
    int depth; /* 0 at the bottom; -1 for a right half on the way; -2 for the other thread */
} step;

static int descend(void *argument)
{
    const step *ours = argument;
    descent *all = ours->all;
    if (ours->depth == -2)
        return gate_pass(&all->other);
    if (ours->depth == -1) {
        test_signal(&all->rights);
        return 0;
    }
    if (ours->depth == DEPTH)
        gate_await(&all->other, 1);
    if (ours->depth == 0)
        return all->bottom(all);
    return plait_both(descend, &(step){all, ours->depth - 1}, &(step){all, -1});
}

/* If the caller is not the one that descends, it takes halves as a thread that waits. */
static int run_descent(descent *all, bool caller_descends)
{
    step sides[] = {{all, DEPTH}, {all, -2}};
    return plait_both(descend, &sides[!caller_descends], &sides[caller_descends]);
}

/* Two of these end only if they run at once, and neither divides again. */
static int meet(void *argument)
{
    descent *all = argument;
    gate_open(&all->other);
    test_signal(&all->arrivals);
    return test_await(&all->arrivals, 2) ? 0 : 1;
}

static int meet_plainly(descent *all)
{
    return plait_both(meet, all, all);
}

static int meet_without_lock(void *argument)
{
    const descent *all = argument;
    CHECK(plait_lock_acquire(all->lock, 10) == PLAIT_EDEADLOCK);
    return meet(argument);
}

static int meet_holding_a_lock(descent *all)
{
    OK(plait_lock_acquire(all->lock, 0));
    return plait_both(meet_without_lock, all, all);
}

static int meet_in_scope(void *argument)
{
    plait_value retries;
    OK(plait_setting_get("lock.retries", &retries));
    CHECK(retries.integer == 33);
    return meet(argument);
}

static int meet_after_a_push(descent *all)
{
    OK(plait_push("lock.retries=33"));
    return plait_both(meet_in_scope, all, all);
}

static int meet_in_a_loop(void *argument)
{
    CHECK(plait_forbid_waits(1) == 1);
    return meet(argument);
}

static int meet_with_waits_forbidden(descent *all)
{
    plait_forbid_waits(1);
    const int code = plait_both(meet_in_a_loop, all, all);
    plait_forbid_waits(0);
    return code;
}

static int meet_as_item(const plait_call *call)
{
    return meet((void *)call->arg);
}

static int meet_in_a_map(descent *all)
{
    OK(plait_map(&(plait_job){
        .fn = meet_as_item, .count = 2, .arg = all, .needs = PLAIT_NEED_SHARED_MEMORY}));
    return test_await(&all->rights, DEPTH) ? 0 : 1;
}

static void check_that_idle_threads_reach_every_half(void)
{
    int (*const bottoms[])(descent *) = {meet_plainly, meet_holding_a_lock, meet_after_a_push,
                                         meet_with_waits_forbidden, meet_in_a_map};
    plait_lock *lock = NULL;
    OK(plait_lock_open(&lock, "backlog", PLAIT_REACH_WORKERS));
    for (size_t i = 0; i < 2 * sizeof bottoms / sizeof *bottoms; i++) {
        descent all = {.bottom = bottoms[i / 2], .lock = lock};
        OK(run_descent(&all, i % 2 == 0));
        CHECK(all.rights == DEPTH);
    }
    plait_lock_close(lock);
}

static int without_a_fence(void *unused)
{
    (void)unused;
    if (forbid_call(SYS_membarrier, ENOSYS))
        check_that_idle_threads_reach_every_half();
    return 0;
}

/* The child must neither wait for the halves that were taken nor run them again. */
static int fork_after_thefts(descent *all)
{
    gate_open(&all->other);
    CHECK(test_await(&all->rights, DEPTH));
    all->child = child_fork();
    return 0;
}

static void check_a_child_that_returns(void)
{
    descent all = {.bottom = fork_after_thefts};
    const int code = run_descent(&all, true);
    if (all.child == 0)
        _exit(all.rights == DEPTH ? 0 : 1);
    OK(code);
    CHECK(child_join(all.child) == 0);
}

/* Each leaf of a tree does one of these. */
enum { NOTHING, DAWDLE, LEAVE_LOCK, LEAVE_SCOPE, RECOVER, FAIL_SILENTLY, FAIL, DEEDS };
enum { LEAVES = 1024 };

typedef struct tree {
    uint8_t deeds[LEAVES];
    uint8_t runs[LEAVES];
    plait_lock *lock;
} tree;

typedef struct branch {
    tree *all;
    unsigned first;
    unsigned count;
} branch;

static int run_leaf(tree *all, unsigned index)
{
    plait_value retries;
    all->runs[index]++;
    switch (all->deeds[index]) {
    case DAWDLE:
        for (const double end = test_now() + 10e-6; test_now() < end;)
            continue;
        return 0;
    case LEAVE_LOCK:
        return plait_lock_acquire(all->lock, 60);
    case LEAVE_SCOPE:
        OK(plait_setting_get("lock.retries", &retries));
        CHECK(retries.integer != 33);
        return plait_push("lock.retries=33");
    case RECOVER:
        return plait_lock_release(all->lock) == PLAIT_ESTATE ? 0 : 1;
    case FAIL:
        plait_fail(NULL, "leaf %u", index);
        return 1000 + (int)index;
    default:
        return all->deeds[index] == FAIL_SILENTLY ? 1000 + (int)index : 0;
    }
}

static int run_branch(void *argument)
{
    const branch *ours = argument;
    if (ours->count == 1)
        return run_leaf(ours->all, ours->first);
    const unsigned left = ours->first % 3 == 0 ? ours->count - 1 : ours->count / 2;
    return plait_both(run_branch, &(branch){ours->all, ours->first, left},
                      &(branch){ours->all, ours->first + left, ours->count - left});
}

static void check_a_random_tree(plait_lock *lock, unsigned *seed)
{
    tree all = {.lock = lock};
    for (int left = rand_r(seed) % 12; left > 0; left--)
        all.deeds[rand_r(seed) % LEAVES] = (uint8_t)(rand_r(seed) % DEEDS);
    const int code = plait_both(run_branch, &(branch){&all, 0, 400}, &(branch){&all, 400, 624});
    unsigned failed = LEAVES;
    for (unsigned i = LEAVES; i-- > 0;) {
        CHECK(all.runs[i] == 1);
        failed = all.deeds[i] >= FAIL_SILENTLY ? i : failed;
    }
    CHECK(code == (failed < LEAVES ? PLAIT_EFAILED : PLAIT_OK));
    if (code == PLAIT_OK)
        return;
    const bool named = all.deeds[failed] == FAIL;
    char expected[80];
    snprintf(expected, sizeof expected, "a half of plait_both failed: %s %u",
             named ? "leaf" : "it returned", named ? failed : 1000 + failed);
    CHECK(plait_last_error()->value == 1000 + (int)failed);
    CHECK(strcmp(plait_last_error()->message, expected) == 0);
}

int main(void)
{
    const char *text = getenv("BACKLOG_ROUNDS");
    const unsigned long rounds = text != NULL ? strtoul(text, NULL, 10) : 300;
    test_push("backend=pthreads nested=shared workers=2");
    CHECK(in_child(without_a_fence, NULL) == 0);
    check_that_idle_threads_reach_every_half();
    check_a_child_that_returns();

    plait_lock *lock = NULL;
    OK(plait_lock_open(&lock, "leaves", PLAIT_REACH_WORKERS));
    for (unsigned workers = 1, seed = 1; workers <= 4; workers++) {
        test_push("workers=%u", workers);
        for (unsigned long round = 0; round < rounds; round++)
            check_a_random_tree(lock, &seed);
        plait_pop();
    }
    plait_lock_close(lock);
    plait_pop();
    return 0;
}
