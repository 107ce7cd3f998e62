/* A lock is taken early only on sure evidence of a death, however /proc and kill mislead. */
#include "client.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NOBODY 65534
#define NEW_TIME_NAMESPACE 0x80

/* Changes what a new process sees of the others. */
typedef void view(void);

TestSuite(evidence, .init = new_lock, .timeout = 300);

static void must(bool done)
{
    if (!done)
        _exit(1);
}

static void need(view *change)
{
    const pid_t pid = child_fork();
    if (pid == 0) {
        change();
        _exit(0);
    }
    if (child_join(pid) != 0)
        cr_skip_test("this user or this kernel cannot make the namespaces");
}

static void put(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_CREAT, 0644);
    must(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0);
}

static void mount_privately(const char *type, const char *path, const char *options)
{
    must(unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
         mount(type, path, type, 0, options) == 0);
}

/* The client's own handle shares what the backend learns now. */
static void open_early(void)
{
    static plait_lock *lock;
    must(plait_lock_open(&lock, lock_path, PLAIT_REACH_CLUSTER) == PLAIT_OK);
}

static void own_proc(void)
{
    mount_privately("proc", "/proc", NULL);
}

static void no_proc(void)
{
    mount_privately("tmpfs", "/proc", NULL);
}

static void new_pids(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    must(unshare(CLONE_NEWPID) == 0);
    const pid_t pid = child_fork();
    if (pid != 0)
        _exit(child_join(pid));
}

/* Neither side takes the other's lock. When a plain holder dies, the waiter is not stuck. */
static void assert_excluded(view *one, view *other)
{
    client *sides[] = {client_start(STEADY, one), client_start(STEADY, other)};
    for (size_t holder = 0; holder < 2; holder++) {
        assert_deed(sides[holder], ACQUIRE, 0, PLAIT_OK);
        assert_deed(sides[1 - holder], ACQUIRE, 0, PLAIT_ETIMEOUT);
        assert_deed(sides[holder], RELEASE, 0, PLAIT_OK);
    }
    client_end(client_holding(BRIEF, NULL));
    assert_deed(sides[1], ACQUIRE, PATIENT, PLAIT_OK);
    assert_deed(sides[1], RELEASE, 0, PLAIT_OK);
}

/* As qemu-user does, for this process alone. */
static void made_up_stat(void)
{
    char text[128];
    snprintf(text, sizeof text, "%d (guest) 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 7 0 0\n", getpid());
    mount_privately("tmpfs", "/dev/shm", NULL);
    put("/dev/shm/stat", text);
    must(mount("/dev/shm/stat", "/proc/self/stat", NULL, MS_BIND, NULL) == 0);
}

Test(evidence, an_emulators_account_of_its_process_is_not_used)
{
    need(made_up_stat);
    assert_excluded(made_up_stat, made_up_stat);
    client_signal(client_holding(STEADY, made_up_stat), SIGKILL);
    assert_deed(client_start(STEADY, made_up_stat), ACQUIRE, 0, PLAIT_OK);
}

/* By name, not "2": a kernel that lacks the names would hide processes in every mount of /proc. */
static void hidden_pids(void)
{
    mount_privately("proc", "/proc", "hidepid=invisible");
    must(setgid(NOBODY) == 0 && setuid(NOBODY) == 0 && access("/proc/1", F_OK) != 0);
}

Test(evidence, a_hidden_holder_is_dead_only_when_its_pid_is_gone)
{
    need(hidden_pids);
    cr_assert_eq(chmod(lock_parent, 0777), 0);
    assert_excluded(NULL, hidden_pids);
    client *holder = client_holding(STEADY, NULL);
    client *waiter = client_start(STEADY, hidden_pids);
    client_signal(holder, SIGKILL);
    assert_deed(waiter, ACQUIRE, 0, PLAIT_ETIMEOUT);
    client_end(holder);
    assert_deed(waiter, ACQUIRE, 0, PLAIT_OK);
}

static void container(void)
{
    new_pids();
    own_proc();
}

static void container_with_inherited_lock(void)
{
    open_early();
    container();
}

Test(evidence, a_pid_means_nothing_in_another_namespace)
{
    need(container);
    assert_excluded(NULL, container);
    assert_excluded(container, container);
    assert_excluded(NULL, container_with_inherited_lock);
}

static void container_without_proc(void)
{
    new_pids();
    no_proc();
}

Test(evidence, without_proc_the_lease_decides)
{
    need(container_without_proc);
    assert_excluded(NULL, no_proc);
    assert_excluded(no_proc, container_without_proc);
    client_end(client_holding(STEADY, no_proc));
    assert_deed(client_start(STEADY, no_proc), ACQUIRE, 0, PLAIT_ETIMEOUT);
}

static void plain_files(void)
{
    static const char *const directories[] = {"/proc/self", "/proc/self/ns", "/proc/sys",
                                              "/proc/sys/kernel", "/proc/sys/kernel/random"};
    no_proc();
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++)
        must(mkdir(directories[i], 0755) == 0);
    put("/proc/self/ns/pid", "");
    put("/proc/sys/kernel/random/boot_id", "00000000-0000-0000-0000-000000000000\n");
}

static void container_with_plain_files(void)
{
    new_pids();
    plain_files();
}

Test(evidence, plain_files_in_place_of_proc_name_no_namespace)
{
    need(container_with_plain_files);
    assert_excluded(plain_files, container_with_plain_files);
}

static void outer_proc_after_opening(void)
{
    own_proc();
    open_early();
    must(umount2("/proc", MNT_DETACH) == 0);
}

/* The first client is pid 1 of a new namespace, and the outer /proc shows another process there. */
Test(evidence, the_proc_of_an_outer_namespace_proves_nothing)
{
    need(container);
    const int ours = open("/proc/self/ns/pid", O_RDONLY);
    cr_assert_eq(unshare(CLONE_NEWPID), 0);
    client *sides[] = {client_start(STEADY, own_proc), client_start(STEADY, NULL),
                       client_start(STEADY, outer_proc_after_opening)};
    cr_assert_eq(setns(ours, CLONE_NEWPID), 0);
    for (size_t holder = 0; holder < 3; holder++) {
        assert_deed(sides[holder], ACQUIRE, 0, PLAIT_OK);
        assert_deed(sides[(holder + 1) % 3], ACQUIRE, 0, PLAIT_ETIMEOUT);
        assert_deed(sides[(holder + 2) % 3], ACQUIRE, 0, PLAIT_ETIMEOUT);
        assert_deed(sides[holder], RELEASE, 0, PLAIT_OK);
    }
    assert_deed(sides[2], ACQUIRE, 0, PLAIT_OK);
    client_end(sides[2]);
    assert_deed(sides[1], ACQUIRE, 0, PLAIT_OK);
}

/* /proc adds the reader's offset to every start time. */
static void shifted_time(void)
{
    must(unshare(NEW_TIME_NAMESPACE) == 0);
    put("/proc/self/timens_offsets", "boottime 1000 0\n");
    must(setns(open("/proc/self/ns/time_for_children", O_RDONLY), NEW_TIME_NAMESPACE) == 0);
}

static void shifted_time_after_opening(void)
{
    open_early();
    shifted_time();
}

Test(evidence, start_times_mean_nothing_in_another_time_namespace)
{
    need(shifted_time);
    assert_excluded(NULL, shifted_time);
    assert_excluded(NULL, shifted_time_after_opening);
}

static int refusal;

static void filtered_kill(void)
{
    must(forbid_call(SYS_kill, refusal));
}

Test(evidence, a_filter_that_answers_for_kill_leaves_proc_to_tell)
{
    static const int errors[] = {EPERM, ENOSYS, ESRCH};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        refusal = errors[i];
        need(filtered_kill);
        assert_excluded(NULL, filtered_kill);
        client_signal(client_holding(STEADY, NULL), SIGKILL);
        assert_deed(client_start(STEADY, filtered_kill), CYCLE, 0, PLAIT_OK);
    }
}
