/* common/child.c. backends/fork/kernels.sh runs this again without pidfds. */
#include "common/child.h"
#include "common/clock.h"

#include <criterion/criterion.h>

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(child, .timeout = 60);

#define SHELL(script) ((char *[]){"sh", "-c", (script), NULL})

static pl_child idle_child(void)
{
    pl_child child = {0};
    const pid_t parent = getpid();
    if (pl_child_fork(&child) == 0)
        for (pl_child_tie(parent, SIGKILL);;)
            pause();
    return child;
}

static int status_of(pl_program program)
{
    pl_child child;
    cr_assert_eq(pl_child_spawn(&child, &program), PL_SPAWNED);
    return pl_child_reap(&child);
}

Test(child, is_awaited_signalled_and_described)
{
    pl_child child = idle_child();
    cr_assert_not(pl_child_await(&child, pl_now() + 0.02));
    pl_child_signal(&child, SIGKILL);
    cr_assert(pl_child_await(&child, pl_now() + 50));
    const int status = pl_child_reap(&child);
    cr_assert_str_eq(pl_status_text(status), "was killed by signal 9 (Killed)");
    cr_assert_eq(pl_status_for_shell(status), 137);
    cr_assert_eq(child.pid, 0);
}

Test(child, that_is_absent_is_not_taken_for_our_own_group)
{
    cr_assert(setpgid(0, 0) == 0 || getpgrp() == getpid());
    pl_child none = {0};
    pl_child_signal(&none, SIGKILL);
    pl_child_signal_group(&none, SIGKILL);
    cr_assert(pl_child_ended(&none));
    cr_assert_eq(pl_child_reap(&none), PL_STATUS_LOST);
}

Test(child, that_someone_else_reaped_has_its_status_or_none)
{
    pl_child child;
    cr_assert_eq(pl_child_spawn(&child, &(pl_program){.argv = SHELL("exit 3")}), PL_SPAWNED);
    cr_assert_eq(wait(NULL), child.pid);
    cr_assert(pl_child_ended(&child));
    const int status = pl_child_reap(&child);
    cr_assert(status == PL_STATUS_LOST || pl_status_for_shell(status) == 3);
}

enum { SPARED, KILLED, CANNOT_TRY };

/* As the first process of a pid namespace. Our child is reaped, and a grandchild gets its pid. */
static int signal_a_reused_pid(void)
{
    pl_child child = idle_child();
    kill(child.pid, SIGKILL);
    wait(NULL);
    const pid_t helper = fork();
    if (helper == 0) {
        const int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        if (last < 0 || dprintf(last, "%d", child.pid - 1) < 0)
            _exit(CANNOT_TRY);
        const pl_child stranger = idle_child();
        if (stranger.pid != child.pid || setpgid(stranger.pid, 0) != 0)
            _exit(CANNOT_TRY);
        raise(SIGSTOP);
        int status;
        kill(stranger.pid, SIGUSR1);
        wait(&status);
        _exit(WTERMSIG(status) == SIGUSR1 ? SPARED : KILLED);
    }
    int status;
    if (waitpid(helper, &status, WUNTRACED) == helper && WIFSTOPPED(status)) {
        pl_child_signal(&child, SIGKILL);
        pl_child_signal_group(&child, SIGKILL);
        kill(helper, SIGCONT);
        waitpid(helper, &status, 0);
    }
    return pl_status_for_shell(status);
}

Test(child, leaves_alone_the_process_that_took_over_its_pid)
{
    int status;
    if (fork() == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
            _exit(CANNOT_TRY);
        if (fork() == 0)
            _exit(signal_a_reused_pid());
        wait(&status);
        _exit(pl_status_for_shell(status));
    }
    wait(&status);
    if (pl_status_for_shell(status) == CANNOT_TRY)
        cr_skip_test("this needs a pid namespace in which the next pid can be chosen");
    cr_assert_eq(pl_status_for_shell(status), SPARED);
}

Test(child, gets_its_environment_and_no_input)
{
    const int status =
        status_of((pl_program){.argv = SHELL("[ -z \"${HOME+x}\" ] && ! read -r _ && exit $N"),
                               .environment = (const char *[]){"N", "7", "HOME", NULL, NULL},
                               .grouping = PL_OWN_SESSION});
    cr_assert_str_eq(pl_status_text(status), "exited with status 7");
}

Test(child, that_cannot_be_run_says_why_even_with_the_standard_streams_closed)
{
    for (int fd = 0; fd <= 2; fd++)
        close(fd);
    pl_child child;
    const pl_program program = {.argv = (char *[]){"/nonesuch", NULL}, .grouping = PL_OWN_GROUP};
    cr_assert_eq(pl_child_spawn(&child, &program), PL_NO_PROGRAM);
    cr_assert_eq(errno, ENOENT);
    cr_assert_eq(wait(NULL), -1);
    idle_child();
    cr_assert_eq(fcntl(STDIN_FILENO, F_GETFD), -1);
}

Test(child, that_has_ended_still_names_its_group)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pl_child child;
    const pl_program program = {.argv = SHELL("sleep 50 &"), .grouping = PL_OWN_GROUP};
    cr_assert_eq(pl_child_spawn(&child, &program), PL_SPAWNED);
    cr_assert(pl_child_await(&child, 2 * PL_LONGEST_WAIT));
    pl_child_signal_group(&child, SIGKILL);
    cr_assert_eq(pl_child_reap(&child), 0);
    int status;
    cr_assert_gt(wait(&status), 0);
    cr_assert_eq(pl_status_for_shell(status), 137);
}
