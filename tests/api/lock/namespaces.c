/* Locks among forks in different pid namespaces, where thread ids repeat. */
#include "support/locks.h"

#include <fcntl.h>
#include <sched.h>

TestSuite(namespaces, .init = lock_setup, .timeout = 120);

static plait_lock *lock;
static atomic_uint *steps;

static int hold(void *unused)
{
    (void)unused;
    test_signal(steps);
    OK(plait_lock_acquire(lock, PLAIT_FOREVER));
    test_signal(steps);
    return pause();
}

/* Its thread id there is 1. */
static pid_t start_in_new_namespace(void)
{
    const int ours = open("/proc/self/ns/pid", O_RDONLY);
    if (unshare(CLONE_NEWPID) != 0)
        cr_skip_test("this user cannot make namespaces");
    const pid_t pid = child_start(hold, NULL);
    cr_assert_eq(setns(ours, CLONE_NEWPID), 0);
    close(ours);
    return pid;
}

Test(namespaces, a_waiter_that_dies_is_not_taken_for_a_holder_with_its_id)
{
    test_push("lock.lease=never");
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        steps = test_shared(sizeof *steps);
        lock = lock_open("shared", kind->reach);
        const pid_t holder = start_in_new_namespace();
        cr_assert(test_await(steps, 2));
        const pid_t waiter = start_in_new_namespace();
        cr_assert(test_await(steps, 3));
        AWAIT(is_asleep(waiter));
        child_end(waiter, SIGKILL);
        cr_assert_eq(lock_try(lock), PLAIT_ETIMEOUT, "%s has two holders", kind->backend);

        /* Only the kernel can tell of this death, and a cluster lock does not hear from it. */
        child_end(holder, SIGKILL);
        assert_code(lock_try(lock), kind->extent == PLAIT_LOCK_CLUSTER ? PLAIT_ETIMEOUT : PLAIT_OK);
        plait_lock_close(lock);
    }
    plait_pop();
}
