/* Forks, exits and deaths. */
#include "support/locks.h"

TestSuite(processes, .init = lock_setup);

Test(processes, a_killed_holder_is_replaced_and_its_successor_told)
{
    log_capture();
    PLAIT_SCOPE("log=warning");
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        plait_lock *lock = lock_open("a", kind->reach);
        const pid_t holder = holder_start(lock);
        char pid[32];
        char owner[256];
        snprintf(pid, sizeof pid, "pid %d", holder);
        assert_code(lock_try(lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_owner(lock, owner, sizeof owner));
        cr_assert(strstr(owner, pid) != NULL, "%s", owner);

        holder_kill(holder);
        assert_ok(plait_lock_owner(lock, owner, sizeof owner));
        cr_assert_str_empty(owner);
        assert_ok(plait_lock_acquire(lock, 0));
        cr_assert(strstr(plait_lock_takeover(lock), pid) != NULL);
        cr_assert_eq(log_count(pid), 1);
        assert_ok(plait_lock_release(lock));
        assert_ok(plait_lock_acquire(lock, 0));
        cr_assert_null(plait_lock_takeover(lock));
        plait_lock_close(lock);
    }
}

static int release_close_and_exit(void *lock)
{
    const int code = plait_lock_release(lock);
    const bool has_token = plait_lock_token(lock) != 0;
    plait_lock_close(lock);
    exit(has_token ? 99 : code);
}

Test(processes, a_forked_child_neither_holds_nor_frees_its_parents_lock)
{
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        plait_lock *lock = lock_take("a", kind->reach);
        assert_code(in_child(release_close_and_exit, lock), PLAIT_ESTATE);
        assert_code(in_child(lock_try, lock), PLAIT_ETIMEOUT);
        assert_ok(plait_lock_release(lock));
        assert_ok(in_child(lock_try, lock));
        plait_lock_close(lock);
    }
}

static int go[2];
static atomic_uint *orphans;

static int die_and_leave_a_child(void *lock)
{
    const int code = plait_lock_acquire(lock, 0);
    if (fork() == 0) {
        char byte = 0;
        close(go[1]);
        test_signal(orphans);
        return (int)read(go[0], &byte, 1);
    }
    return code;
}

Test(processes, a_dead_holders_child_does_not_keep_the_lock)
{
    cr_assert_eq(pipe(go), 0);
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        orphans = test_shared(sizeof *orphans);
        plait_lock *lock = lock_open("a", kind->reach);
        assert_ok(in_child(die_and_leave_a_child, lock));
        cr_assert(test_await(orphans, 1));
        assert_ok(lock_try(lock));
        plait_lock_close(lock);
    }
    close(go[1]);
}

static int acquire_and_exit(void *lock)
{
    exit(plait_lock_acquire(lock, 0));
}

Test(processes, a_normal_exit_releases)
{
    EACH_LOCK(kind, PLAIT_LOCK_FORKS)
    {
        plait_lock *lock = lock_open("a", kind->reach);
        assert_ok(in_child(acquire_and_exit, lock));
        assert_ok(plait_lock_acquire(lock, 0));
        cr_assert_null(plait_lock_takeover(lock));
        plait_lock_close(lock);
    }
}

static atomic_uint acquired;

static void *acquire_and_stay(void *lock)
{
    plait_lock_acquire(lock, 0);
    test_signal(&acquired);
    pause();
    return NULL;
}

static int exit_while_a_thread_holds(void *lock)
{
    pthread_t thread;
    pthread_create(&thread, NULL, acquire_and_stay, lock);
    test_await(&acquired, 1);
    exit(lock_try(lock));
}

Test(processes, a_normal_exit_releases_the_leases_of_other_threads)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_CLUSTER);
    assert_code(in_child(exit_while_a_thread_holds, lock), PLAIT_ETIMEOUT);
    cr_assert_neq(access("a.cluster", F_OK), 0);
    plait_lock_close(lock);
}

static int open_anew_and_try(void *unused)
{
    (void)unused;
    plait_lock *lock = NULL;
    const int code = plait_lock_open(&lock, "a", PLAIT_REACH_WORKERS);
    return code == PLAIT_OK ? lock_try(lock) : code;
}

Test(processes, an_inherited_mutex_is_refused_but_a_daemon_can_open_its_own)
{
    PLAIT_SCOPE("lock.workers=pthreads");
    plait_lock *lock = lock_take("a", PLAIT_REACH_WORKERS);
    assert_code(in_child(lock_try, lock), PLAIT_EUNSUPPORTED);
    assert_ok(in_child(open_anew_and_try, NULL));
    plait_lock_close(lock);
}

static void stop(pid_t pid)
{
    kill(pid, SIGSTOP);
    cr_assert_eq(waitpid(pid, NULL, WUNTRACED), pid);
}

Test(processes, a_stopped_holder_keeps_a_lock_that_has_no_lease)
{
    PLAIT_SCOPE("lock.lease=50ms");
    for (plait_reach reach = PLAIT_REACH_WORKERS; reach <= PLAIT_REACH_HOST; reach++) {
        plait_lock *lock = lock_open("a", reach);
        const pid_t holder = holder_start(lock);
        stop(holder);
        assert_code(plait_lock_acquire(lock, 0.5), PLAIT_ETIMEOUT);
        assert_code(plait_lock_break(lock), PLAIT_EUNSUPPORTED);
        assert_message("end that process");
        kill(holder, SIGCONT);
        assert_ok(holder_finish(holder));
        assert_ok(plait_lock_break(lock));
        plait_lock_close(lock);
    }
}

Test(processes, a_holder_stopped_past_its_lease_learns_that_it_lost)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_CLUSTER);
    test_push("lock.lease=50ms");
    const pid_t holder = holder_start(lock);
    plait_pop();
    stop(holder);
    assert_ok(plait_lock_acquire(lock, 60));
    kill(holder, SIGCONT);
    assert_code(holder_finish(holder), PLAIT_ELOST);
    assert_ok(plait_lock_release(lock));
    plait_lock_close(lock);
}

static plait_lock *numbered(const char *prefix, unsigned number)
{
    char name[400];
    snprintf(name, sizeof name, "%s%u", prefix, number);
    return lock_open(name, PLAIT_REACH_WORKERS);
}

Test(processes, the_shared_table_forgets_idle_names_but_not_holders_or_tokens)
{
    plait_lock *held = lock_take("held", PLAIT_REACH_WORKERS);
    plait_lock *idle = lock_open("idle", PLAIT_REACH_WORKERS);
    for (int i = 0; i < 100; i++)
        assert_ok(lock_try(idle));
    unsigned granted = 0;
    for (unsigned i = 0; i < 20000; i++) {
        plait_lock *lock = numbered("n", i);
        granted += lock_try(lock) == PLAIT_OK;
        plait_lock_close(lock);
    }
    cr_assert_eq(granted, 20000);
    assert_code(in_child(lock_try, held), PLAIT_ETIMEOUT);
    assert_ok(plait_lock_acquire(idle, 0));
    cr_assert_gt(plait_lock_token(idle), 100);
    plait_lock_close(held);
    plait_lock_close(idle);
}

/* Takes locks until one is refused, and then every slot that it let go of must serve again. */
static unsigned capacity(const char *prefix)
{
    static plait_lock *locks[2001];
    unsigned count = 0;
    while (count < 2000 &&
           plait_lock_acquire(locks[count] = numbered(prefix, count), 0) == PLAIT_OK)
        count++;
    if (count == 2000)
        locks[count] = numbered(prefix, count);
    assert_code(lock_try(locks[count]), PLAIT_ELIMIT);
    const uint64_t token = plait_lock_token(locks[0]);
    assert_ok(plait_lock_release(locks[0]));
    assert_ok(lock_try(locks[count]));
    assert_ok(plait_lock_acquire(locks[0], 0));
    cr_assert_gt(plait_lock_token(locks[0]), token);
    for (unsigned i = count + 1; i-- > 0;)
        plait_lock_close(locks[i]);
    return count;
}

Test(processes, the_shared_table_refuses_past_its_stated_limits)
{
    char path[300];
    snprintf(path, sizeof path, "%0200d/%090d", 0, 0);
    cr_assert_eq(capacity(path), 1024);
    cr_assert_eq(capacity("n"), 2000);
}
