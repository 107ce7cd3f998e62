/* Names, paths and directories. */
#include "support/locks.h"

#include <sched.h>
#include <sys/mount.h>

TestSuite(names, .init = lock_setup);

Test(names, different_names_never_share_a_lock)
{
    char longest[201] = "";
    memset(longest, 'x', 200);
    const char *const names[] = {"a",         "A",         "a ",       "a.lock",        "a.plait",
                                 "a.cluster", ".",         "..",       "a.plait-token", "-a",
                                 "a\n",       "\033[2J",   "\xff\xfe", "%s%n",          "é",
                                 longest,     longest + 1, "./a",      "./b/a"};
    enum { COUNT = sizeof names / sizeof *names };
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        cr_assert(mkdir(kind->backend, 0700) == 0 && chdir(kind->backend) == 0);
        plait_lock *locks[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            locks[i] = lock_open(names[i], kind->reach);
            assert_ok(in_thread(lock_try, locks[i]));
            assert_ok(plait_lock_acquire(locks[i], 0));
        }
        for (size_t i = 0; i < COUNT; i++)
            plait_lock_close(locks[i]);
    }
}

Test(names, one_bare_name_is_another_lock_at_each_reach)
{
    PLAIT_SCOPE("lock.workers=dir lock.host=dir");
    plait_lock *locks[3];
    for (plait_reach reach = PLAIT_REACH_WORKERS; reach <= PLAIT_REACH_CLUSTER; reach++) {
        locks[reach] = lock_open("a", reach);
        assert_ok(in_thread(lock_try, locks[reach]));
        assert_ok(plait_lock_acquire(locks[reach], 0));
    }
    for (size_t i = 0; i < 3; i++)
        plait_lock_close(locks[i]);
}

Test(names, spellings_of_one_path_share_a_lock_even_before_it_exists)
{
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        cr_assert(mkdir(kind->backend, 0700) == 0 && chdir(kind->backend) == 0);
        char absolute[256];
        char *here = getcwd(NULL, 0);
        snprintf(absolute, sizeof absolute, "%s/new/deep/x", here);
        free(here);
        cr_assert(symlink("new/deep", "folder") == 0 && symlink(absolute, "file") == 0);
        const char *const spellings[] = {absolute, "./new//deep/./x/", "folder/x",
                                         "folder/../deep/x", "./file"};
        plait_lock *others[5];
        for (size_t i = 0; i < 5; i++)
            others[i] = lock_open(spellings[i], kind->reach);
        plait_lock *lock = lock_take("new/deep/x", kind->reach);
        for (size_t i = 0; i < 5; i++) {
            assert_code(in_thread(lock_try, others[i]), PLAIT_ETIMEOUT);
            assert_ok(lock_try(others[i]));
            plait_lock_close(others[i]);
        }
        plait_lock_close(lock);
    }
}

Test(names, an_impossible_name_is_refused_with_the_reason)
{
    static char huge[5000];
    cr_assert_eq(symlink("loop", "loop"), 0);
    EACH_LOCK(kind, PLAIT_LOCK_THREADS)
    {
        plait_lock *lock = NULL;
        assert_code(plait_lock_open(&lock, NULL, kind->reach), PLAIT_EINVAL);
        assert_code(plait_lock_open(&lock, "", kind->reach), PLAIT_EINVAL);
        assert_code(plait_lock_open(&lock, "/..//", kind->reach), PLAIT_EINVAL);
        assert_code(plait_lock_open(&lock, "loop/x", kind->reach), PLAIT_ESYSTEM);
        static const size_t sizes[] = {201, 300, 4999};
        for (size_t i = 0; i < 3; i++) {
            memset(huge, 'x', sizeof huge);
            huge[sizes[i]] = '\0';
            huge[1] = i == 0 ? 'x' : '/';
            assert_code(plait_lock_open(&lock, huge, kind->reach), PLAIT_ELIMIT);
            assert_message("too long");
        }
    }
}

Test(names, a_bare_cluster_name_needs_a_shared_directory)
{
    unsetenv("PLAIT_LOCK_CLUSTER_DIR");
    plait_lock *lock = NULL;
    assert_code(plait_lock_open(&lock, "a", PLAIT_REACH_CLUSTER), PLAIT_ECONFIG);
    assert_message("lock.cluster_dir");
}

Test(names, a_file_in_the_way_of_the_directory_is_an_error)
{
    write_file("file", "precious");
    EACH_LOCK(kind, PLAIT_LOCK_HOST)
    {
        plait_lock *lock = lock_open("file/deep/x", kind->reach);
        cr_assert_neq(plait_lock_acquire(lock, PLAIT_FOREVER), PLAIT_OK);
        assert_message("/file");
        plait_lock_close(lock);
    }
}

Test(names, another_users_link_in_a_public_directory_is_not_followed)
{
    if (geteuid() != 0)
        cr_skip_test("needs root, to act as another user");
    cr_assert(chmod(".", 01777) == 0 && symlink("target", "link") == 0);
    cr_assert_eq(lchown("link", 4242, 4242), 0);
    plait_lock *lock = NULL;
    assert_code(plait_lock_open(&lock, "./link", PLAIT_REACH_HOST), PLAIT_ESYSTEM);
    assert_message("another user's symbolic link");
}

enum { NO_NAMESPACE = 77 };

static bool default_gives(int expected)
{
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, "a", PLAIT_REACH_HOST);
    if (code == PLAIT_OK)
        code = lock_try(lock);
    plait_lock_close(lock);
    return code == expected;
}

/* Under a /tmp of its own. Returns the step that failed. */
static int use_default_directory(void *unused)
{
    (void)unused;
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "/tmp", "tmpfs", 0, NULL) != 0)
        return NO_NAMESPACE;
    umask(0);
    const char *own = "/tmp/plait-0";
    struct stat status;
    if (symlink("/tmp", own) != 0 || !default_gives(PLAIT_ECONFIG) || unlink(own) != 0)
        return 1;
    if (!default_gives(PLAIT_OK) || stat(own, &status) != 0 || (status.st_mode & 0777) != 0700)
        return 2;
    if (chmod(own, 0777) != 0 || !default_gives(PLAIT_ECONFIG) || chmod(own, 0700) != 0)
        return 3;
    return chown(own, 4242, 4242) != 0 || !default_gives(PLAIT_ECONFIG) ? 4 : 0;
}

Test(names, the_default_directory_is_private_or_refused)
{
    unsetenv("PLAIT_LOCK_DIR");
    /* The build tree may be under /tmp, so load the module first. */
    plait_lock_close(lock_open("./x", PLAIT_REACH_HOST));
    const int failed = geteuid() == 0 ? in_child(use_default_directory, NULL) : NO_NAMESPACE;
    if (failed == NO_NAMESPACE)
        cr_skip_test("needs root and a mount namespace");
    cr_assert_eq(failed, 0, "step %d failed", failed);
}
