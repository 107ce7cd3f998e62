/* What is on disk: the format, other programs' locks, damage, and things that are not locks. */
#include "client.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(files, .init = new_lock, .timeout = 300);

static const char *owner_of(plait_lock *lock)
{
    static char text[256];
    assert_ok(plait_lock_owner(lock, text, sizeof text));
    return text;
}

static void remove_file(const char *path)
{
    cr_assert_eq(remove(scratch_path(path)), 0);
}

static void rename_file(const char *from, const char *to)
{
    char whole[1024];
    snprintf(whole, sizeof whole, "%s", scratch_path(from));
    cr_assert_eq(rename(whole, scratch_path(to)), 0);
}

/* These names are the released format. Every later version must read them. */
Test(files, version_1_is_read_and_written)
{
    make_directory("cache");
    make_directory("cache.plait");
    make_directory("cache.plait/work.29.abc");
    write_file("cache.plait/v1.5eed.29.held.7.abc.32.4d2.99.d0d0", "");
    const char *record = "1234_0000000000000029-0000000000000007-0000000000000abc_elm+plait1."
                         "00005eed\npid 1234 on elm 100%25\n";
    write_file("cache.plait/work.29.abc/plait-id", record);
    write_file("cache/lock", record);

    PLAIT_SCOPE("lock.lease=1h dir.foreign_timeout=never");
    plait_lock *lock = open_lock();
    cr_assert_str_eq(owner_of(lock), "pid 1234 on elm 100%");
    assert_ok(plait_lock_acquire(lock, PATIENT));
    cr_assert_eq(plait_lock_token(lock), 0x2a);
    cr_assert_str_eq(plait_lock_takeover(lock),
                     "pid 1234 on elm 100% was silent for its lease of 0.05 s");
    only_match("cache.plait/v1.5eed.2a.held.1.*.36ee80.*.*.*");
    only_match("cache.plait/work.2a.*/plait-id");
    only_match("cache/*");
    cr_assert_not_null(strstr(read_file("cache/lock"), "_000000000000002a-0000000000000001-"));
    assert_ok(plait_lock_release(lock));
    cr_assert_str_eq(only_match("cache.plait/*"), "cache.plait/v1.5eed.2a.free");
    cr_assert_str_empty(owner_of(lock));
    plait_lock_close(lock);
}

static void assert_refused(int code, const char *why)
{
    plait_lock *lock = open_lock();
    assert_code(plait_lock_acquire(lock, PLAIT_FOREVER), code);
    assert_message(why);
    assert_code(plait_lock_break(lock), code);
    plait_lock_close(lock);
}

Test(files, a_later_version_is_refused)
{
    make_directory("cache.plait");
    write_file("cache.plait/v2.anything", "");
    assert_refused(PLAIT_EUNSUPPORTED, "upgrade Plait");
}

Test(files, the_last_token_is_not_followed_by_the_first)
{
    make_directory("cache.plait");
    write_file("cache.plait/v1.1.ffffffffffffffff.free", "");
    plait_lock *lock = open_lock();
    assert_code(plait_lock_acquire(lock, 0), PLAIT_ELIMIT);
    plait_lock_close(lock);
}

Test(files, a_foreign_or_garbled_lock_is_respected_and_then_replaced)
{
    const char *const texts[] = {"7_0123456789_elm\n", "", "\x1b[2J\xff\xfe_", "1_2_\x1b[2J", NULL};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        new_lock();
        make_directory("cache");
        if (texts[i] != NULL)
            write_file("cache/lock", texts[i]);
        PLAIT_SCOPE(STEADY);
        plait_lock *lock = open_lock();
        assert_code(plait_lock_acquire(lock, 0.02), PLAIT_ETIMEOUT);
        cr_assert_str_not_empty(owner_of(lock));
        cr_assert_null(strchr(owner_of(lock), '\x1b'));
        if (i == 0)
            cr_assert_str_eq(owner_of(lock), "pid 7 on elm");

        PLAIT_SCOPE(HASTY);
        assert_ok(plait_lock_acquire(lock, PATIENT));
        cr_assert_not_null(strstr(plait_lock_takeover(lock), "dir.foreign_timeout"));
        plait_lock_close(lock);
        assert_tidy();
    }
}

Test(files, a_foreign_lock_that_is_refreshed_is_not_replaced)
{
    make_directory("cache");
    client *waiter = client_start(HASTY, NULL);
    for (int i = 0; i < 5; i++) {
        char line[32];
        snprintf(line, sizeof line, "7_%d_elm\n", i);
        write_file("cache/lock", line);
        assert_deed(waiter, ACQUIRE, 0, PLAIT_ETIMEOUT);
        usleep(15 * 1000); /* the passing of time is the event */
    }
}

Test(files, a_holder_whose_lock_was_replaced_leaves_the_new_one_alone)
{
    client *holder = client_holding(STEADY, NULL);
    write_file("cache/lock", "7_0123456789_elm\n");
    assert_deed(holder, CHECK, 0, PLAIT_ELOST);
    assert_deed(holder, RELEASE, 0, PLAIT_ELOST);
    cr_assert_str_eq(read_file("cache/lock"), "7_0123456789_elm\n");
}

Test(files, a_holder_whose_lock_was_deleted_learns_of_it)
{
    client *holder = client_holding(STEADY, NULL);
    remove_file("cache/lock");
    remove_file("cache");
    assert_deed(holder, RELEASE, 0, PLAIT_ELOST);
    assert_deed(holder, CYCLE, 0, PLAIT_OK);
}

Test(files, losing_the_arbiter_does_not_free_a_held_lock)
{
    client *holder = client_holding(STEADY, NULL);
    rename_file("cache.plait", ".moved");
    client *waiter = client_start(STEADY, NULL);
    assert_deed(waiter, ACQUIRE, 0, PLAIT_ETIMEOUT);
    assert_deed(holder, CHECK, 0, PLAIT_ELOST);
    cr_assert_gt(client_holding(HASTY, NULL)->token, holder->token);
}

Test(files, a_deleted_baton_is_made_anew)
{
    client *holder = client_holding(STEADY, NULL);
    remove_file(only_match("cache.plait/v1.*"));
    client *taker = client_holding(HASTY, NULL);
    assert_deed(holder, RELEASE, 0, PLAIT_ELOST);
    assert_deed(taker, RELEASE, 0, PLAIT_OK);
    assert_tidy();
    remove_file(only_match("cache.plait/v1.*"));
    assert_deed(holder, CYCLE, 0, PLAIT_OK);
}

Test(files, an_old_baton_from_a_backup_is_ignored)
{
    char old[256];
    client *holder = client_start(STEADY, NULL);
    client *waiter = client_start(STEADY, NULL);
    assert_deed(holder, CYCLE, 0, PLAIT_OK);
    snprintf(old, sizeof old, "%s", only_match("cache.plait/*"));
    assert_deed(holder, ACQUIRE, 0, PLAIT_OK);
    write_file(old, "");
    assert_deed(waiter, ACQUIRE, 0, PLAIT_ETIMEOUT);
    assert_deed(holder, RELEASE, 0, PLAIT_OK);
    assert_deed(waiter, CYCLE, 0, PLAIT_OK);
    assert_tidy();
}

Test(files, a_file_in_the_way_is_reported_and_kept)
{
    write_file("cache", "data");
    assert_refused(PLAIT_EINVAL, "in the way");
    rename_file("cache", "cache.plait");
    assert_refused(PLAIT_ESYSTEM, "in the way");
    cr_assert_str_eq(read_file("cache.plait"), "data");
}

Test(files, a_directory_of_other_files_is_reported_and_kept)
{
    make_directory("cache");
    write_file("cache/lock", "7_0123456789_elm\n");
    write_file("cache/thesis", "data");
    assert_refused(PLAIT_EINVAL, "other files");
    only_match("*");
    rename_file("cache", "cache.plait");
    assert_refused(PLAIT_EINVAL, "other files");
    cr_assert_eq(count_matches("cache.plait/*"), 2);
}

Test(files, a_lock_file_that_is_something_else_is_reported_and_kept)
{
    make_directory("cache");
    cr_assert_eq(mkfifo(scratch_path("cache/lock"), 0644), 0);
    assert_refused(PLAIT_EINVAL, "not a lock file");
    remove_file("cache/lock");
    write_file("data", "data");
    cr_assert_eq(symlink("../data", scratch_path("cache/lock")), 0);
    assert_refused(PLAIT_EINVAL, "not a lock file");
    rename_file("data", "cache/lock");
    cr_assert_eq(truncate(scratch_path("cache/lock"), 1 << 20), 0);
    assert_refused(PLAIT_EINVAL, "not a lock file");
    cr_assert_str_eq(read_file("cache/lock"), "data");
}

Test(files, files_put_into_a_held_lock_outlive_it)
{
    client *holder = client_holding(STEADY, NULL);
    write_file("cache/thesis", "data");
    assert_deed(holder, RELEASE, 0, PLAIT_OK);
    cr_assert_str_eq(read_file(only_match("cache/*")), "data");
}

Test(files, a_work_directory_that_cannot_be_emptied_blocks_nobody)
{
    char stray[512];
    client *holder = client_holding(BRIEF, NULL);
    client_signal(holder, SIGSTOP);
    snprintf(stray, sizeof stray, "%s/.nfs0001", only_match("cache.plait/work.*"));
    write_file(stray, "");
    client *taker = client_holding(STEADY, NULL);
    remove_file(only_match("cache.plait/trash.*/.nfs0001"));
    assert_deed(taker, RELEASE, 0, PLAIT_OK);
    assert_deed(taker, CYCLE, 0, PLAIT_OK);
    assert_tidy();
}

static void give_up_root(void)
{
    if (geteuid() == 0 && setuid(60001) != 0)
        _exit(1);
}

Test(files, a_read_only_directory_is_reported)
{
    if (geteuid() == 0 && chown(lock_parent, 60001, (gid_t)-1) != 0)
        cr_skip_test("this root cannot act as another user");
    cr_assert_eq(chmod(lock_parent, 0555), 0);
    client *user = client_start(STEADY, give_up_root);
    assert_deed(user, ACQUIRE, PLAIT_FOREVER, PLAIT_ESYSTEM);
    cr_assert_not_null(strstr(user->message, "can write to"), "%s", user->message);
}

Test(files, missing_parents_are_made_by_an_acquire_and_by_nothing_else)
{
    snprintf(lock_path, sizeof lock_path, "%s/a/b/cache", lock_parent);
    plait_lock *lock = open_lock();
    cr_assert_str_empty(owner_of(lock));
    assert_ok(plait_lock_break(lock));
    cr_assert_not(exists("a"));
    assert_ok(plait_lock_acquire(lock, 0));
    cr_assert(exists("a/b/cache/lock"));
    plait_lock_close(lock);
}

Test(files, a_break_frees_a_live_lock_and_the_next_holder_is_told)
{
    client *holder = client_holding(STEADY, NULL);
    client *breaker = client_start(STEADY, NULL);
    assert_deed(breaker, BREAK, 0, PLAIT_OK);
    assert_tidy();
    assert_deed(breaker, ACQUIRE, 0, PLAIT_OK);
    cr_assert_str_not_empty(breaker->takeover);
    cr_assert_gt(breaker->token, holder->token);
    assert_deed(holder, RELEASE, 0, PLAIT_ELOST);
    assert_deed(breaker, RELEASE, 0, PLAIT_OK);

    make_directory("cache");
    write_file("cache/lock", "7_0123456789_elm\n");
    assert_deed(breaker, BREAK, 0, PLAIT_OK);
    assert_tidy();
}

Test(files, names_that_would_collide_or_not_fit_are_refused)
{
    plait_lock *lock = NULL;
    assert_code(plait_lock_open(&lock, scratch_path("cache.plait"), PLAIT_REACH_CLUSTER),
                PLAIT_EINVAL);
    assert_message("state of other locks");
    snprintf(lock_path, sizeof lock_path, "%s/%0250d", lock_parent, 0);
    assert_code(plait_lock_open(&lock, lock_path, PLAIT_REACH_CLUSTER), PLAIT_ELIMIT);
    assert_message("249 bytes");
    lock_path[strlen(lock_path) - 1] = '\0';
    lock = open_lock();
    assert_ok(plait_lock_acquire(lock, 0));
    assert_ok(plait_lock_release(lock));
    plait_lock_close(lock);
}
