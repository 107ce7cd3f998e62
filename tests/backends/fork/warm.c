/* Workers that are kept between jobs. */
#include "support/scripted.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

static void setup(void)
{
    scripted_setup();
    test_push("fork.warm=yes workers=1");
}

static void teardown(void)
{
    plait_pop();
    plait_pop();
}

TestSuite(warm, .init = setup, .fini = teardown, .timeout = 120);

static pid_t worker_now(void)
{
    cr_assert(scripted_passes(1));
    return board->pids[0];
}

Test(warm, workers_serve_job_after_job_of_any_width)
{
    const pid_t first = worker_now();
    for (unsigned workers = 1; workers < 5; workers++) {
        test_push("workers=%u schedule=static", workers);
        scripted_map *run = scripted_of(100);
        assert_ok(plait_map(&run->job));
        cr_assert_eq(scripted_good(run), 100);
        cr_assert_eq(scripted_processes(run), workers);
        plait_pop();
        cr_assert_eq(worker_now(), first);
    }
}

Test(warm, a_failed_job_does_not_stop_the_next)
{
    const pid_t first = worker_now();
    scripted_map *run = scripted_of(100);
    run->deeds[1] = FAIL;
    assert_code(plait_map(&run->job), PLAIT_EFAILED);
    cr_assert(scripted_passes(100));
    cr_assert_eq(worker_now(), first);
}

static void *map_once(void *passed)
{
    PLAIT_SCOPE("backend=fork fork.warm=yes workers=1");
    *(bool *)passed = scripted_passes(1);
    return NULL;
}

Test(warm, workers_outlive_the_thread_that_started_them)
{
    pthread_t thread;
    bool passed = false;
    cr_assert_eq(pthread_create(&thread, NULL, map_once, &passed), 0);
    pthread_join(thread, NULL);
    cr_assert(passed);
    const pid_t first = board->pids[0];
    cr_assert_eq(worker_now(), first);
}

Test(warm, a_worker_that_died_while_idle_costs_no_item)
{
    for (int round = 0; round < 20; round++) {
        const pid_t pid = worker_now();
        siginfo_t info;
        kill(pid, SIGKILL);
        cr_assert_eq(waitid(P_PID, pid, &info, WEXITED | WNOWAIT), 0);
        cr_assert_neq(worker_now(), pid);
    }
}

Test(warm, max_items_counts_across_jobs)
{
    PLAIT_SCOPE("fork.max_items=2");
    const pid_t first = worker_now();
    cr_assert_eq(worker_now(), first);
    cr_assert_neq(worker_now(), first);
}

static bool childless(void)
{
    return !has_children();
}

Test(warm, idle_workers_leave_in_time)
{
    PLAIT_SCOPE("fork.idle=20ms");
    for (int round = 0; round < 2; round++) {
        worker_now();
        AWAIT(childless());
    }
}

Test(warm, workers_are_new_after_a_change_of_directory)
{
    const pid_t first = worker_now();
    cr_assert_eq(chdir(test_directory()), 0);
    cr_assert_neq(worker_now(), first);
}

static int succeed(const plait_call *call)
{
    return plait_emit(call, call->arg, (size_t)call->index);
}

Test(warm, workers_learn_of_a_task_that_came_later)
{
    worker_now();
    static plait_task late = {succeed, "succeed", __FILE__, {0}};
    plait_task_add(&late);
    plait_bytes results[3];
    assert_ok(plait_map(&(plait_job){
        .fn = succeed, .count = 3, .arg = "abc", .arg_size = 4, .out_bytes = results}));
    cr_assert(results[2].size == 2 && memcmp(results[2].data, "ab", 2) == 0);
    plait_bytes_free(results, 3);
    plait_task_remove(&late);
}

static int read_last_of_arg(const plait_call *call)
{
    const size_t *arg = call->arg;
    *(size_t *)call->out = arg[arg[0] - 1];
    return (uintptr_t)arg % 64 != 0;
}
PLAIT_TASK(read_last_of_arg);

Test(warm, each_job_brings_its_own_argument)
{
    static size_t arg[3U << 20];
    const size_t lengths[] = {2, sizeof arg / sizeof *arg, 1000, sizeof arg / sizeof *arg};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        arg[0] = lengths[i];
        arg[lengths[i] - 1] = i + 5;
        size_t seen = 0;
        assert_ok(plait_map(&(plait_job){.fn = read_last_of_arg,
                                         .count = 1,
                                         .arg = arg,
                                         .arg_size = lengths[i] * sizeof *arg,
                                         .out = &seen,
                                         .out_size = sizeof seen}));
        cr_assert_eq(seen, i + 5);
    }
}

Test(warm, workers_do_not_hold_the_programs_pipes_open)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    worker_now();
    close(ends[1]);
    cr_assert_eq(read(ends[0], &(char){0}, 1), 0);
}

Test(warm, many_kinds_of_job_keep_a_bounded_number_of_crews)
{
    size_t fds[2] = {0};
    for (size_t kind = 0; kind < 24; kind++) {
        test_push("fork.max_items=%zu", 100 + kind);
        worker_now();
        plait_pop();
        fds[kind / 12] = test_fd_count();
    }
    cr_assert_eq(fds[1], fds[0]);
}

static bool map_and_exit(void)
{
    exit(scripted_passes(1) ? EXIT_SUCCESS : EXIT_FAILURE);
}

Test(warm, workers_are_gone_when_exit_is_done)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_host_passes(map_and_exit);
    cr_assert_not(has_children());
}
