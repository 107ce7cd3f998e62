/* The flock backend, on bad files and failing file systems. */
#include "support/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/syscall.h>

TestSuite(flock, .init = lock_setup);

#define RECORD "a.lock.plait-token"

/* The module calls these instead of the C library's. */
static atomic_int flock_failures;
static int flock_error;
static atomic_bool disk_full;
static atomic_bool die_at_write;

int flock(int fd, int operation)
{
    if (operation == LOCK_UN || flock_failures == 0)
        return (int)syscall(SYS_flock, fd, operation);
    flock_failures--;
    errno = flock_error;
    return -1;
}

ssize_t pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
    if (die_at_write) {
        syscall(SYS_pwrite64, fd, buf, nbytes / 2, offset);
        raise(SIGKILL);
    }
    if (!disk_full)
        return syscall(SYS_pwrite64, fd, buf, nbytes, offset);
    errno = ENOSPC;
    return -1;
}

static uint64_t next_token(void)
{
    plait_lock *lock = lock_take("a", PLAIT_REACH_HOST);
    const uint64_t token = plait_lock_token(lock);
    plait_lock_close(lock);
    return token;
}

Test(flock, a_file_system_without_flock_is_a_distinct_error)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    static const int errors[] = {ENOSYS, ENOLCK};
    for (size_t i = 0; i < 2; i++) {
        flock_error = errors[i];
        flock_failures = 1;
        assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EUNSUPPORTED);
        assert_message("lock.host=dir");
    }
    plait_lock_close(lock);
}

Test(flock, a_stale_handle_is_retried_a_bounded_number_of_times)
{
    log_capture();
    PLAIT_SCOPE("log=warning lock.retries=3");
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    flock_error = ESTALE;
    flock_failures = 3;
    assert_ok(plait_lock_acquire(lock, 60));
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(log_count("Stale file handle"), 3);
    flock_failures = 100;
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_EBACKEND);
    cr_assert_eq(flock_failures, 96);
    plait_lock_close(lock);
}

Test(flock, a_full_disk_is_an_error_that_blocks_nobody)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    disk_full = true;
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_ESYSTEM);
    assert_message("No space left");
    disk_full = false;
    assert_ok(plait_lock_acquire(lock, 0));
    disk_full = true;
    assert_ok(plait_lock_release(lock));
    disk_full = false;
    assert_ok(in_child(lock_try, lock));
    plait_lock_close(lock);
}

static int die_acquiring(void *lock)
{
    die_at_write = true;
    return plait_lock_acquire(lock, 0);
}

static int die_releasing(void *lock)
{
    plait_lock_acquire(lock, 0);
    die_at_write = true;
    return plait_lock_release(lock);
}

Test(flock, a_death_in_the_middle_of_a_write_blocks_nobody)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    int (*const deaths[])(void *) = {die_acquiring, die_acquiring, die_releasing};
    uint64_t last = 0;
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(in_child(deaths[i], lock), 128 + SIGKILL);
        const uint64_t token = next_token();
        cr_assert_gt(token, last);
        last = token;
    }
    plait_lock_close(lock);
}

static void write_record(const char *state, uint64_t token, const char *who)
{
    char line[257];
    snprintf(line, sizeof line, "plait-flock-1 %s %020" PRIu64 " %-215s\n", state, token, who);
    write_file(RECORD, line);
}

Test(flock, tokens_rise_past_a_bad_record_and_a_clock_that_went_back)
{
    uint64_t last = next_token();
    for (int damage = 0; damage < 4; damage++) {
        if (damage == 0)
            unlink(RECORD);
        else if (damage == 1)
            write_record("free", UINT64_MAX, "");
        else
            write_file(RECORD, damage == 2 ? "" : "\x01garbage");
        const uint64_t token = next_token();
        cr_assert_gt(token, last);
        last = token;
    }
    const uint64_t tomorrow = last + UINT64_C(86400000000);
    write_record("free", tomorrow, "");
    cr_assert_eq(next_token(), tomorrow + 1);
}

Test(flock, the_highest_token_is_never_followed_by_a_lower_one)
{
    write_record("free", INT64_MAX - 1, "");
    cr_assert_eq(next_token(), INT64_MAX);
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_ELIMIT);
    assert_message("run out of tokens; delete");
    plait_lock_close(lock);
}

Test(flock, a_longer_file_that_starts_like_a_record_is_in_the_way)
{
    write_record("free", 7, "");
    cr_assert_eq(truncate(RECORD, 257), 0);
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_ESYSTEM);
    assert_message("in the way");
    plait_lock_close(lock);
}

Test(flock, another_processs_words_stay_text)
{
    write_record("held", 7, "pid 1 on a_b c\n\033[2J");
    plait_lock *lock = lock_take("a", PLAIT_REACH_HOST);
    cr_assert(strstr(plait_lock_takeover(lock), "a_b c\\x0a\\x1b[2J") != NULL, "%s",
              plait_lock_takeover(lock));
    plait_lock_close(lock);
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

Test(flock, what_is_in_the_way_is_reported_and_never_written_to)
{
    write_file("precious", "precious");
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    const char *const paths[] = {"a.lock", RECORD};
    for (size_t i = 0; i < 2; i++) {
        cr_assert_eq(symlink("precious", paths[i]), 0);
        assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_ESYSTEM);
        assert_message("symbolic link");
        cr_assert(unlink(paths[i]) == 0 && mkfifo(paths[i], 0600) == 0);
        assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_ESYSTEM);
        cr_assert(unlink(paths[i]) == 0 && link("precious", paths[i]) == 0);
        assert_code(lock_try(lock), i == 0 ? PLAIT_OK : PLAIT_ESYSTEM);
        unlink(RECORD);
        plait_lock_close(lock);
        lock = lock_open("a", PLAIT_REACH_HOST);
    }
    assert_ok(plait_lock_break(lock));
    cr_assert_eq(size_of("a.lock"), 8);
    write_file(RECORD, "plait-flock-2 and so on");
    assert_code(lock_try(lock), PLAIT_EUNSUPPORTED);
    plait_lock_close(lock);
    assert_code(plait_lock_open(&lock, "./" RECORD, PLAIT_REACH_HOST), PLAIT_EINVAL);
}

static atomic_uint losses;

static void count_loss(const plait_error *why, void *context)
{
    if (why->code == PLAIT_ELOST)
        test_signal(context);
}

Test(flock, a_holder_whose_file_is_removed_learns_that_it_lost)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    plait_lock_on_trouble(lock, count_loss, &losses);
    assert_ok(plait_lock_acquire(lock, 0));
    unlink("a.lock");
    const pid_t successor = holder_start(lock);
    cr_assert(test_await(&losses, 1));
    assert_code(plait_lock_check(lock), PLAIT_ELOST);
    assert_code(plait_lock_release(lock), PLAIT_ELOST);
    assert_code(lock_try(lock), PLAIT_ETIMEOUT);
    assert_ok(holder_finish(successor));
    plait_lock_close(lock);
}

Test(flock, abandoned_waits_share_one_helper_which_lets_go)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    const pid_t holder = holder_start(lock);
    const size_t threads = test_thread_count();
    const size_t descriptors = test_fd_count();
    for (int i = 0; i < 20; i++)
        assert_code(plait_lock_acquire(lock, 0.002), PLAIT_ETIMEOUT);
    cr_assert_leq(test_thread_count(), threads + 1);
    cr_assert_leq(test_fd_count(), descriptors + 1);
    assert_ok(holder_finish(holder));
    assert_ok(holder_finish(holder_start(lock)));
    plait_lock_close(lock);
}

Test(flock, a_wait_on_a_removed_file_does_not_hold_up_the_next)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    const pid_t holder = holder_start(lock);
    assert_code(plait_lock_acquire(lock, 0.05), PLAIT_ETIMEOUT);
    unlink("a.lock");
    assert_ok(lock_try(lock));
    assert_code(holder_finish(holder), PLAIT_ELOST);
    plait_lock_close(lock);
}

Test(flock, a_file_that_is_replaced_between_grants_is_followed)
{
    plait_lock *lock = lock_open("a", PLAIT_REACH_HOST);
    assert_ok(lock_try(lock));
    cr_assert_eq(rename("a.lock", "old"), 0);
    const pid_t holder = holder_start(lock);
    assert_code(lock_try(lock), PLAIT_ETIMEOUT);
    assert_ok(holder_finish(holder));
    plait_lock_close(lock);
}

static uid_t user;

static int acquire_as_user_and_die(void *lock)
{
    umask(user % 2 != 0 ? 077 : 022);
    const gid_t group = 4000;
    if (geteuid() == 0 && (setgroups(1, &group) != 0 || setgid(user) != 0 || setuid(user) != 0))
        return 99;
    return plait_lock_acquire(lock, 0);
}

Test(flock, users_who_share_a_directory_share_its_locks_whatever_their_umask)
{
    if (geteuid() != 0)
        cr_skip_test("needs root, to act as other users");
    cr_assert_eq(chmod(".", 0755), 0);
    const char *const names[] = {"public/x", "group/x", "open/new/x"};
    cr_assert(mkdir("public", 0) == 0 && chmod("public", 01777) == 0);
    cr_assert(mkdir("group", 0) == 0 && chown("group", 0, 4000) == 0 && chmod("group", 0770) == 0);
    cr_assert(mkdir("open", 0) == 0 && chmod("open", 0777) == 0);
    for (size_t i = 0; i < 3; i++) {
        plait_lock *lock = lock_open(names[i], PLAIT_REACH_HOST);
        for (user = 4001; user <= 4003; user++)
            assert_ok(in_child(acquire_as_user_and_die, lock));
        plait_lock_close(lock);
    }
}

Test(flock, a_read_only_directory_is_an_error)
{
    user = 4001;
    cr_assert(chmod(".", 0755) == 0 && mkdir("sealed", 0555) == 0);
    const char *const names[] = {"sealed/x", "sealed/new/x"};
    for (size_t i = 0; i < 2; i++) {
        plait_lock *lock = lock_open(names[i], PLAIT_REACH_HOST);
        assert_code(in_child(acquire_as_user_and_die, lock), PLAIT_ESYSTEM);
        plait_lock_close(lock);
    }
}
