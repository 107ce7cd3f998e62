/* Signals, descendants, and the last resort of a timeout. */
#include "api/keeper/suite.h"

#include "common/process.h"
#include "common/thread.h"

#include <ctype.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

KEEPER_SUITE(process);

static plait_cancel *token;

static void cancel_once_one_waits(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
    if (board->waiting > 0)
        plait_cancel_trigger(token);
}

static void count_event(int signal)
{
    (void)signal;
    test_signal(&board->events);
}

static const int group_signals[] = {SIGTERM, SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM};
#define GROUP_SIGNALS (sizeof group_signals / sizeof *group_signals)

/* It takes the signals only after its first job, which warm workers have not seen. */
static int map_with_signals_taken(void *blocks)
{
    setpgid(0, 0);
    OK(plait_map(
        &(plait_job){.fn = tell_pid, .count = 2, .out = keeper_out, .out_size = sizeof(int)}));
    for (size_t i = 0; i < GROUP_SIGNALS; i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, group_signals[i]);
        if (blocks != NULL)
            pthread_sigmask(SIG_BLOCK, &one, NULL);
        else
            signal(group_signals[i], i % 2 == 0 ? count_event : SIG_IGN);
    }
    OK(plait_map(
        &(plait_job){.fn = wait_for_go, .count = 2, .out = keeper_out, .out_size = sizeof(int)}));
    return 0;
}

Test(process, a_job_outlives_signals_to_its_group_that_the_program_takes)
{
    EACH_KIND(ALL_KINDS)
    for (int blocks = 0; blocks < 2; blocks++) {
        memset(board, 0, sizeof *board);
        const pid_t program = child_start(map_with_signals_taken, blocks ? &blocks : NULL);
        cr_assert(test_await(&board->waiting, 2));
        for (size_t i = 0; i < GROUP_SIGNALS; i++)
            kill(-program, group_signals[i]);
        test_signal(&board->go);
        cr_assert_eq(child_join(program), 0, "%s", KIND);
        cr_assert_eq(board->runs[0] + board->runs[1], 4, "%s", KIND);
    }
}

static void end_first_worker(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
    if (board->waiting > 0)
        kill(board->pids[0], SIGTERM);
}

Test(process, a_signal_that_the_program_does_not_take_ends_a_worker)
{
    EACH_KIND(CHILD_KINDS)
    {
        plait_job job = keeper_job(wait_for_go, 1);
        job.on_progress = end_first_worker;
        assert_code(plait_map(&job), PLAIT_ECRASHED);
        cr_assert_eq(plait_last_error()->signal, SIGTERM);
    }
}

static pid_t start_sleeper(short flags)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, flags);
    pid_t pid = 0;
    CHECK(posix_spawn(&pid, "/bin/sleep", NULL, &attributes, (char *[]){"sleep", "60", NULL},
                      (char *[]){NULL}) == 0);
    return pid;
}

enum { RETURNED = 5, LEFT = 10, PLAIN, OWN_GROUP, ORPHAN, PROGRAMS_END };
typedef enum ending { TIMES_OUT, IS_CANCELLED, ABORTS, IS_KILLED, VANISHES, ENDINGS } ending;

/* The first items each leave a program running, and the last starts some and dies. */
static int start_programs(const plait_call *call)
{
    if (call->index < RETURNED) {
        board->pids[call->index] = start_sleeper(0);
        return 0;
    }
    board->pids[LEFT] = start_sleeper(POSIX_SPAWN_SETSID);
    board->pids[PLAIN] = start_sleeper(0);
    board->pids[OWN_GROUP] = start_sleeper(POSIX_SPAWN_SETPGROUP);
    const pid_t middle = fork();
    if (middle == 0) {
        board->pids[ORPHAN] = start_sleeper(0);
        _exit(0);
    }
    waitpid(middle, NULL, 0);
    test_signal(&board->waiting);
    const ending how = *(const ending *)call->arg;
    if (how == ABORTS || how == IS_KILLED)
        raise(how == ABORTS ? SIGABRT : SIGKILL);
    if (how == VANISHES)
        _exit(0);
    return !test_await(&board->go, 1);
}
PLAIT_TASK(start_programs);

static void assert_programs_end(ending how)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    PLAIT_SCOPE("workers=1 max_deliveries=1");
    EACH_KIND(ALL_KINDS)
    {
        plait_job job = keeper_job(start_programs, RETURNED + 1);
        job.arg = &how;
        job.arg_size = sizeof how;
        job.timeout = how == TIMES_OUT ? 0.75 : 0;
        assert_ok(plait_cancel_new(&token));
        job.cancel = token;
        job.on_progress = how == IS_CANCELLED ? cancel_once_one_waits : NULL;
        assert_code(plait_map(&job), how == TIMES_OUT      ? PLAIT_ETIMEOUT
                                     : how == IS_CANCELLED ? PLAIT_ECANCELLED
                                                           : PLAIT_ECRASHED);
        plait_cancel_free(token);
        cr_assert_eq(board->waiting, 1, "%s", KIND);
        for (size_t i = PLAIN; i < PROGRAMS_END; i++) {
            cr_assert_not(is_alive(board->pids[i]), "%s: program %zu", KIND, i);
            /* An agent cannot reap what has come to us. */
            cr_assert(kind == CHILD_KINDS || kill(board->pids[i], 0) != 0, "%s: a zombie", KIND);
        }
        for (size_t i = 0; i <= LEFT; i = i + 1 == RETURNED ? LEFT : i + 1) {
            cr_assert(is_alive(board->pids[i]), "%s: program %zu", KIND, i);
            child_end(board->pids[i], SIGKILL);
        }
    }
}

Test(process, an_items_programs_end_with_its_timeout)
{
    assert_programs_end(TIMES_OUT);
}

Test(process, an_items_programs_end_with_its_cancellation_or_crash)
{
    for (ending how = IS_CANCELLED; how < ENDINGS; how++)
        assert_programs_end(how);
}

static int tell_thread(const plait_call *call)
{
    *(int *)call->out = pl_thread_id();
    return 0;
}
PLAIT_TASK(tell_thread);

static void assert_job_outlasts(size_t kind, void (*stop)(pid_t))
{
    PLAIT_SCOPE(keeper_kinds[kind]);
    plait_job job = keeper_job(tell_thread, 2);
    assert_ok(plait_map(&job));
    const pid_t stopped = keeper_out[0];
    stop(stopped);
    AWAIT(tolower(pl_process_state(stopped)) == 't');
    job = keeper_job(tell_pid, 20);
    job.timeout = 0.5;
    assert_ok(plait_map(&job));
    cr_assert_not(is_alive(stopped));
    for (size_t i = 0; i < job.count; i++)
        cr_assert_eq(board->runs[i], 1);
}

static void stop_by_signal(pid_t pid)
{
    kill(pid, SIGSTOP);
}

Test(process, a_stopped_fork_costs_a_job_with_a_timeout_no_item)
{
    assert_job_outlasts(0, stop_by_signal);
}

Test(process, nor_does_a_stopped_fresh_worker)
{
    assert_job_outlasts(1, stop_by_signal);
}

Test(process, nor_does_a_stopped_worker_of_an_agent)
{
    assert_job_outlasts(2, stop_by_signal);
}

/* It never waits for the worker, which therefore cannot be reaped. */
static int debug(void *pid)
{
    board->token = ptrace(PTRACE_ATTACH, *(pid_t *)pid, NULL, NULL) == 0;
    test_signal(&board->events);
    return pause();
}

static void stop_by_debugger(pid_t pid)
{
    child_start(debug, &pid);
    cr_assert(test_await(&board->events, 1));
    if (!board->token)
        cr_skip_test("a process may not trace its sibling here");
}

Test(process, nor_does_a_worker_under_a_debugger)
{
    assert_job_outlasts(1, stop_by_debugger);
}

static int become_sleeper(const plait_call *call)
{
    (void)call;
    return execl("/bin/sleep", "sleep", "60", NULL);
}
PLAIT_TASK(become_sleeper);

Test(process, an_item_that_has_shed_its_timers_still_times_out)
{
    PLAIT_SCOPE("backend=fork");
    plait_job job = keeper_job(become_sleeper, 1);
    job.timeout = 0.2;
    assert_code(plait_map(&job), PLAIT_ETIMEOUT);
    cr_assert_not(has_children());
}

static int make_nothing(void **value, void *context)
{
    (void)value, (void)context;
    return 0;
}

static void block(void *value)
{
    (void)value;
    test_signal(&board->waiting);
    test_await(&board->go, 1);
    board->events++;
}

static int leave_blocking_object(const plait_call *call)
{
    (void)call;
    const plait_object *object = NULL;
    const int code = plait_store_get(
        NULL, &(plait_recipe){.id = 1, .init = make_nothing, .destroy = block}, &object);
    plait_store_release(object);
    return code;
}

Test(process, a_destructor_that_blocks_ends_by_the_timeout)
{
    PLAIT_SCOPE("backend=fork");
    plait_job job = keeper_job(leave_blocking_object, 2);
    job.timeout = 0.5;
    assert_ok(plait_map(&job));
    cr_assert(board->waiting == 2 && board->events == 0 && !has_children());
    cr_assert_eq(log_count("did not end in time"), 1);
}

static void *cancel_when_blocked(void *unused)
{
    test_await(&board->waiting, 1);
    plait_cancel_trigger(token);
    return unused;
}

Test(process, a_destructor_that_blocks_ends_by_a_cancellation)
{
    PLAIT_SCOPE("backend=fork");
    plait_job job = keeper_job(leave_blocking_object, 1);
    assert_ok(plait_cancel_new(&token));
    job.cancel = token;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, cancel_when_blocked, NULL), 0);
    assert_code(plait_map(&job), PLAIT_ECANCELLED);
    pthread_join(thread, NULL);
    cr_assert(board->events == 0 && !has_children());
    plait_cancel_free(token);
}

static int end_thread(const plait_call *call)
{
    (void)call;
    pthread_exit(NULL);
}
PLAIT_TASK(end_thread);

Test(process, an_item_that_ends_its_thread_ends_its_worker)
{
    cr_assert_eq(pipe((int[2]){0}), 0);
    EACH_KIND(ALL_KINDS)
    {
        const plait_job job = keeper_job(end_thread, 1);
        assert_code(plait_map(&job), PLAIT_ECRASHED);
    }
}
