/* When a lock is taken from its holder, and when it is not. */
#include "client.h"

#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <pthread.h>
#include <regex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DAY 86400L

TestSuite(leases, .init = new_lock, .timeout = 300);

static void assert_takeover(const client *taker, pid_t from, const char *why)
{
    char pid[32];
    snprintf(pid, sizeof pid, "pid %d", (int)from);
    cr_assert(strstr(taker->takeover, pid) != NULL && strstr(taker->takeover, why) != NULL, "%s",
              taker->takeover);
}

Test(leases, a_dead_holder_is_replaced_at_once_even_before_it_is_reaped)
{
    client *holder = client_holding(STEADY, NULL);
    client *taker = client_start(STEADY, NULL);
    assert_deed(taker, ACQUIRE, 0, PLAIT_ETIMEOUT);
    client_signal(holder, SIGKILL);
    assert_deed(taker, ACQUIRE, 0, PLAIT_OK);
    assert_takeover(taker, holder->pid, "died");
    cr_assert_eq(taker->token, holder->token + 1);
    assert_deed(taker, RELEASE, 0, PLAIT_OK);
    assert_deed(taker, ACQUIRE, 0, PLAIT_OK);
    cr_assert_str_empty(taker->takeover);
}

/* The dead holder's baton is given the pid of a live process, as if that had inherited it. */
Test(leases, a_reused_pid_does_not_keep_a_lock_alive)
{
    client *holder = client_holding(STEADY, NULL);
    char old_pid[16];
    char from[1024];
    char to[1024];
    snprintf(old_pid, sizeof old_pid, ".0.%x.", (unsigned)holder->pid);
    client_end(holder);
    snprintf(from, sizeof from, "%s", scratch_path(only_match("cache.plait/v1.*")));
    const char *at = strstr(from, old_pid);
    cr_assert_not_null(at);
    snprintf(to, sizeof to, "%.*s.0.1.%s", (int)(at - from), from, at + strlen(old_pid));
    cr_assert_eq(rename(from, to), 0);

    client *taker = client_start(STEADY, NULL);
    assert_deed(taker, ACQUIRE, 0, PLAIT_OK);
}

static void enter(int namespaces)
{
    if (unshare(namespaces) != 0)
        _exit(1);
}

static void need_namespaces(int namespaces)
{
    int status = 1;
    const pid_t pid = fork();
    if (pid == 0) {
        enter(namespaces);
        _exit(0);
    }
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    if (status != 0)
        cr_skip_test("this user cannot make namespaces");
}

/* Goes on in a child, whose pid there is 1. Outside, that is a process with another start time. */
static void enter_pid_namespace(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    enter(CLONE_NEWPID);
    const pid_t pid = fork();
    if (pid != 0)
        _exit(waitpid(pid, NULL, 0) != pid);
}

Test(leases, a_live_lock_is_not_stolen_across_pid_namespaces)
{
    need_namespaces(CLONE_NEWPID);
    client *sides[] = {client_start(STEADY, NULL), client_start(STEADY, enter_pid_namespace),
                       client_start(STEADY, enter_pid_namespace)};
    for (size_t holder = 0; holder < 3; holder++) {
        assert_deed(sides[holder], ACQUIRE, 0, PLAIT_OK);
        assert_deed(sides[(holder + 1) % 3], ACQUIRE, 0.02, PLAIT_ETIMEOUT);
        assert_deed(sides[(holder + 2) % 3], ACQUIRE, 0.02, PLAIT_ETIMEOUT);
        assert_deed(sides[holder], RELEASE, 0, PLAIT_OK);
    }
}

static void take_odd_host_name(void)
{
    static const char name[] = "a_b c\n+plait1.%\xff_";
    enter(CLONE_NEWUTS);
    if (sethostname(name, sizeof name - 1) != 0)
        _exit(1);
}

Test(leases, an_odd_host_name_keeps_the_line_whole)
{
    need_namespaces(CLONE_NEWUTS);
    client *holder = client_holding(STEADY, take_odd_host_name);
    client *waiter = client_start(HASTY, take_odd_host_name);
    regex_t line;
    cr_assert_eq(regcomp(&line,
                         "^[0-9]+_[-0-9a-f]{50}_a%5fb%20c%0a%2bplait1\\.%25%ff%5f\\+plait1\\."
                         "[0-9a-f]{8}\n[ -~]*\n$",
                         REG_EXTENDED),
                 0);
    cr_assert_eq(regexec(&line, read_file("cache/lock"), 0, NULL, 0), 0);
    regfree(&line);
    assert_deed(waiter, ACQUIRE, 0.1, PLAIT_ETIMEOUT);
    client_end(holder);
    assert_deed(waiter, ACQUIRE, 0, PLAIT_OK);
}

Test(leases, a_holder_that_died_on_another_machine_is_replaced_after_its_own_lease)
{
    need_namespaces(CLONE_NEWUTS);
    client_end(client_holding(BRIEF, take_odd_host_name));
    client *taker = client_start(STEADY, NULL);
    assert_deed(taker, ACQUIRE, 0, PLAIT_ETIMEOUT);
    assert_deed(taker, ACQUIRE, PATIENT, PLAIT_OK);
    cr_assert_not_null(strstr(taker->takeover, "lease of 0.05 s"), "%s", taker->takeover);
}

enum { SHARED_GROUP = 60000 };

static void become(uid_t user, mode_t mask)
{
    umask(mask);
    if (setgroups(1, &(gid_t){SHARED_GROUP}) != 0 || setgid(user) != 0 || setuid(user) != 0)
        _exit(1);
    prctl(PR_SET_DUMPABLE, 1);
}

static void become_open_user(void)
{
    become(60001, 022);
}

static void become_private_user(void)
{
    become(60002, 077);
}

static void share_parent(uid_t owner, mode_t mode)
{
    new_lock();
    if (geteuid() != 0 || chown(lock_parent, owner, SHARED_GROUP) != 0)
        cr_skip_test("only root can act as other users");
    cr_assert_eq(chmod(lock_parent, mode), 0);
}

Test(leases, two_users_can_take_recover_and_break_one_lock)
{
    void (*const users[])(void) = {become_private_user, become_open_user};
    const mode_t modes[] = {0777, 01777, 02770, 0770};
    for (size_t i = 0; i < 2 * sizeof modes / sizeof *modes; i++) {
        share_parent(0, modes[i / 2]);
        client *first = client_holding(STEADY, users[i % 2]);
        client *second = client_start(STEADY, users[1 - i % 2]);
        assert_deed(second, ACQUIRE, 0, PLAIT_ETIMEOUT);
        client_end(first);
        assert_deed(second, CYCLE, 0, PLAIT_OK);
        assert_deed(second, ACQUIRE, 0, PLAIT_OK);
        first = client_start(STEADY, users[i % 2]);
        assert_deed(first, ACQUIRE, 0, PLAIT_ETIMEOUT);
        client_end(second);
        assert_deed(first, ACQUIRE, 0, PLAIT_OK);
        second = client_start(STEADY, users[1 - i % 2]);
        assert_deed(second, BREAK, 0, PLAIT_OK);
        assert_deed(second, CYCLE, 0, PLAIT_OK);
        assert_deed(first, RELEASE, 0, PLAIT_ELOST);
        client_end(first);
        client_end(second);
    }
}

Test(leases, a_private_user_killed_at_any_step_blocks_no_other)
{
    bool struck = true;
    for (unsigned step = 0; struck; step++) {
        share_parent(0, 0777);
        client *victim = client_start(STEADY, become_private_user);
        shim_arm(&victim->shim, (fault){STEP_CHANGE, step, .signal = SIGKILL});
        struck = client_do(victim, CYCLE, 0) < 0;
        client_end(victim);
        client_end(client_holding(HASTY, become_open_user));
    }
}

Test(leases, root_does_not_lock_a_user_out_of_their_own_directory)
{
    share_parent(60002, 0700);
    client_end(client_holding(STEADY, NULL));
    client_end(client_holding(STEADY, become_private_user));
}

static time_t new_time;

static int set_time(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return utimensat(AT_FDCWD, path, (struct timespec[]){{new_time, 0}, {new_time, 0}}, 0);
}

static void shift_time(client *waiter, long seconds)
{
    waiter->shim.clock_shift = seconds;
    new_time = time(NULL) - seconds;
    cr_assert_eq(nftw(lock_parent, set_time, 8, FTW_PHYS), 0);
}

Test(leases, wall_clocks_and_file_times_change_nothing)
{
    client *holder = client_holding("lock.lease=1h", NULL);
    client *waiter = client_start("dir.foreign_timeout=1h", NULL);
    for (long shift = -DAY; shift <= DAY; shift += DAY) {
        shift_time(waiter, shift);
        assert_deed(waiter, ACQUIRE, 0.02, PLAIT_ETIMEOUT);
        holder->shim.clock_shift = -shift;
    }
    assert_deed(holder, RELEASE, 0, PLAIT_OK);

    client *silent = client_holding(BRIEF, NULL);
    client_signal(silent, SIGSTOP);
    assert_deed(waiter, ACQUIRE, 0, PLAIT_ETIMEOUT);
    shift_time(waiter, -DAY);
    assert_deed(waiter, ACQUIRE, PATIENT, PLAIT_OK);
    cr_assert_gt(waiter->token, silent->token);
}

Test(leases, a_holder_stopped_past_its_lease_goes_on_if_nobody_took_over)
{
    client *holder = client_holding(BRIEF, NULL);
    client_signal(holder, SIGSTOP);
    usleep(120 * 1000); /* the passing of time is the event */
    client_signal(holder, SIGCONT);
    assert_deed(holder, CHECK, 0, PLAIT_OK);
    assert_deed(holder, RELEASE, 0, PLAIT_OK);
    assert_tidy();
}

Test(leases, a_holder_stopped_past_its_lease_learns_that_it_lost)
{
    client *holder = client_holding(BRIEF, NULL);
    client_signal(holder, SIGSTOP);
    client *taker = client_holding(STEADY, NULL);
    assert_takeover(taker, holder->pid, "silent");
    client_signal(holder, SIGCONT);
    for (unsigned heard = 1; holder->trouble != PLAIT_ELOST; heard++)
        cr_assert(test_await(&holder->troubles, heard));
    assert_deed(holder, CHECK, 0, PLAIT_ELOST);
    assert_deed(holder, RELEASE, 0, PLAIT_ELOST);
    assert_deed(taker, RELEASE, 0, PLAIT_OK);
}

Test(leases, tries_add_up_to_a_lease)
{
    client_signal(client_holding(BRIEF, NULL), SIGSTOP);
    client *taker = client_start(STEADY, NULL);
    assert_deed(taker, ACQUIRE, 0, PLAIT_ETIMEOUT);
    while (client_do(taker, ACQUIRE, 0) != PLAIT_OK)
        cr_assert_eq(taker->code, PLAIT_ETIMEOUT);
}

Test(leases, a_silent_holder_without_a_lease_is_never_replaced)
{
    client_signal(client_holding(STEADY, NULL), SIGSTOP);
    client *waiter = client_start("lock.lease=50ms dir.foreign_timeout=10ms", NULL);
    assert_deed(waiter, ACQUIRE, 0.2, PLAIT_ETIMEOUT);
}

/* A loaded machine can starve any short lease, but then the holder must have been told. */
Test(leases, heartbeats_keep_a_lock_for_ten_leases_and_change_its_line)
{
    char first[256];
    client *waiter = client_start(HASTY, NULL);
    for (int lease_ms = 100;; lease_ms *= 4) {
        char settings[64];
        snprintf(settings, sizeof settings, "lock.lease=%dms", lease_ms);
        client *holder = client_holding(settings, NULL);
        snprintf(first, sizeof first, "%s", read_file("cache/lock"));
        if (client_do(waiter, CYCLE, lease_ms / 100.0) == PLAIT_ETIMEOUT) {
            cr_assert_str_neq(read_file("cache/lock"), first);
            cr_assert_eq(strlen(read_file("cache/lock")), strlen(first));
            assert_deed(holder, RELEASE, 0, PLAIT_OK);
            return;
        }
        cr_assert(test_await(&holder->troubles, 1));
        cr_assert_lt(lease_ms, 1600, "a lease of %d ms ran out", lease_ms);
        client_end(holder);
    }
}

static void *count_under_lock(void *counter)
{
    plait_lock *lock = open_lock();
    for (int i = 0; i < 25; i++) {
        assert_ok(plait_lock_acquire(lock, PATIENT));
        const int seen = *(int *)counter;
        sched_yield();
        *(int *)counter = seen + 1;
        assert_ok(plait_lock_release(lock));
    }
    plait_lock_close(lock);
    return NULL;
}

Test(leases, threads_that_race_for_a_new_lock_exclude_each_other)
{
    pthread_t threads[4];
    int counter = 0;
    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_under_lock, &counter), 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(counter, 100);
    assert_tidy();
}
