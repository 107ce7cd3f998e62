/* Fresh processes on this machine. */
#include "api/keeper/suite.h"
#include "support/futures.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void setup(void)
{
    keeper_setup();
    plait_pop();
    test_push("backend=exec workers=2");
}

TestSuite(exec, .init = setup, .fini = plait_pop, .timeout = 120);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool done;

static int take_mutex(const plait_call *call)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    if (call->index % 10 == 9 && call->attempt == 0)
        abort();
    return tell_pid(call);
}
PLAIT_TASK(take_mutex);

static void *churn(void *unused)
{
    while (!done)
        fclose(fopen("/dev/null", "we"));
    return unused;
}

static void refuse_fork(void)
{
    abort();
}

Test(exec, serves_a_program_with_busy_threads_and_held_mutexes)
{
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_atfork(refuse_fork, NULL, NULL);
    cr_assert_eq(pthread_create(&thread, NULL, churn, NULL), 0);
    plait_job job = keeper_job(take_mutex, 100);
    job.retries = 1;
    assert_ok(plait_map(&job));
    done = true;
    pthread_join(thread, NULL);
    for (size_t i = 0; i < job.count; i++)
        cr_assert(board->runs[i] == 1 && keeper_out[i] != getpid());
}

static int no_task(const plait_call *call)
{
    return tell_pid(call);
}

Test(exec, says_what_a_function_that_is_no_task_lacks)
{
    const plait_job job = keeper_job(no_task, 1);
    assert_code(plait_map(&job), PLAIT_EUNSUPPORTED);
    assert_message("register its function with PLAIT_TASK");
}

static void assert_start_fails(const char *variable, const char *cause)
{
    setenv(variable, "", 1);
    const plait_job job = keeper_job(tell_pid, 2);
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message(cause);
    assert_message("return plait_serve();");
    cr_assert_not(has_children());
    unsetenv(variable);
}

Test(exec, says_why_a_program_does_not_serve)
{
    assert_start_fails("TEST_KEEPER_EXIT", "exit status 3");
    assert_start_fails("TEST_KEEPER_MAP", "exit status 4");
    PLAIT_SCOPE("start_timeout=100ms");
    assert_start_fails("TEST_KEEPER_HANG", "within 0.1 s");
}

static int read_surroundings(const plait_call *call)
{
    plait_value directory;
    OK(plait_setting_get("lock.dir", &directory));
    const char *colour = getenv("COLOUR");
    char text[200];
    const int size = snprintf(text, sizeof text, "%s %s %d", colour != NULL ? colour : "none",
                              directory.text, getenv("PLAIT_SERVE_ROLE") != NULL);
    return plait_emit(call, text, (size_t)size);
}
PLAIT_TASK(read_surroundings);

Test(exec, items_have_the_callers_environment_and_scope_as_they_are_now)
{
    static const char *const colours[] = {"red", "blue"};
    for (size_t i = 0; i < 2; i++) {
        setenv("COLOUR", colours[i], 1);
        test_push("lock.dir=/%zu", i);
        plait_bytes seen;
        assert_ok(plait_map(&(plait_job){.fn = read_surroundings, .count = 1, .out_bytes = &seen}));
        cr_assert_str_eq(seen.data, format("%s /%zu 0", colours[i], i));
        plait_bytes_free(&seen, 1);
        plait_pop();
    }
}

static int tell_umask(const plait_call *call)
{
    const mode_t mask = umask(0);
    umask(mask);
    *(int *)call->out = (int)mask;
    return 0;
}
PLAIT_TASK(tell_umask);

/* The kernel frees this thread's own file after pthread_join has returned. */
static int map_and_linger(void *unused)
{
    (void)unused;
    const plait_job job = keeper_job(tell_umask, 1);
    const int code = plait_map(&job);
    if (unshare(CLONE_FILES) == 0)
        (void)posix_fallocate(memfd_create("ballast", MFD_CLOEXEC), 0, 32 << 20);
    return code;
}

Test(exec, a_thread_is_not_taken_for_one_that_has_just_ended)
{
    for (mode_t mask = 0; mask < 8; mask++) {
        umask(mask);
        assert_ok(in_thread(map_and_linger, NULL));
        cr_assert_eq(keeper_out[0], (int)mask);
    }
}

Test(exec, takes_each_submitted_task_whatever_ran_before_it)
{
    PLAIT_SCOPE("backend=exec,pthreads workers=1");
    gate held = {0};
    plait_future *on_a_thread = submit(pass_gate, &held);
    plait_future *task;
    assert_ok(plait_submit(&task, &(plait_job){.fn = tell_pid, .out_size = sizeof(int)}));
    gate_open(&held);
    assert_ok(consume(on_a_thread));
    plait_bytes pid;
    assert_ok(plait_future_get(task, &pid));
    cr_assert_neq(*(const int *)pid.data, getpid());
    plait_future_free(task);
}

static int count_under_lock(const plait_call *call)
{
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, "count", PLAIT_REACH_WORKERS);
    if (code == PLAIT_OK)
        code = plait_lock_acquire(lock, 60);
    *(int *)call->out = code;
    if (code == PLAIT_OK) {
        const uint64_t before = board->token;
        sched_yield();
        board->token = before + 1;
        if (call->index == 50)
            abort();
    }
    plait_lock_close(lock);
    return 0;
}
PLAIT_TASK(count_under_lock);

Test(exec, workers_share_their_locks_with_the_caller)
{
    plait_job job = keeper_job(count_under_lock, 200);
    job.keep_going = 1;
    assert_code(plait_map(&job), PLAIT_ECRASHED);
    cr_assert_eq(board->token, 200, "%s", plait_code_name(keeper_out[0]));

    plait_lock *lock = NULL;
    assert_ok(plait_lock_open(&lock, "count", PLAIT_REACH_WORKERS));
    assert_ok(plait_lock_acquire(lock, 60));
    cr_assert_gt(plait_lock_token(lock), 200);
    job = keeper_job(count_under_lock, 1);
    assert_ok(plait_map(&job));
    cr_assert_eq(keeper_out[0], PLAIT_EDEADLOCK);
    plait_lock_close(lock);
}

Test(exec, workers_stay_for_the_next_job_and_leave_in_time)
{
    PLAIT_SCOPE("exec.max_items=2");
    pid_t pids[3];
    for (size_t i = 0; i < 3; i++) {
        const plait_job job = keeper_job(tell_pid, 1);
        assert_ok(plait_map(&job));
        pids[i] = keeper_out[0];
    }
    cr_assert(pids[0] == pids[1] && pids[1] != pids[2]);
    test_push("exec.idle=10ms");
    const plait_job job = keeper_job(tell_pid, 1);
    assert_ok(plait_map(&job));
    AWAIT(kill(keeper_out[0], 0) != 0);
    plait_pop();
}
