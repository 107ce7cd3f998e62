/* When workers start, what they see, and when they end. */
#include "support/scripted.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

FORK_SUITE(workers);

static unsigned forks_allowed = UINT_MAX;
static size_t threads_before;
static int global;

/* Takes the place of the C library's, for the backend too. */
__attribute__((visibility("default"))) pid_t fork(void)
{
    if (forks_allowed == 0) {
        errno = EAGAIN;
        return -1;
    }
    forks_allowed--;
    return ((pid_t(*)(void))dlsym(RTLD_NEXT, "fork"))();
}

static int read_global(const plait_call *call)
{
    *(int *)call->out = global++;
    return 0;
}

static int global_in_a_worker(void)
{
    int seen = -1;
    assert_ok(plait_map(
        &(plait_job){.fn = read_global, .count = 1, .out = &seen, .out_size = sizeof seen}));
    return seen;
}

Test(workers, see_the_callers_memory_as_it_is_now)
{
    PLAIT_SCOPE("fork.warm=yes"); /* which is only for tasks */
    for (int value = 10; value < 13; value++) {
        global = value;
        cr_assert_eq(global_in_a_worker(), value);
        cr_assert_eq(global, value);
    }
}

static bool threads_are_as_before(void)
{
    return test_thread_count() <= threads_before;
}

Test(workers, leave_nothing_behind)
{
    threads_before = test_thread_count();
    cr_assert(scripted_passes(10));
    const size_t fds = test_fd_count();
    for (int i = 0; i < 20; i++) {
        scripted_map *run = scripted_of(10);
        run->deeds[i % 10] = KILL_SELF;
        assert_code(plait_map(&run->job), PLAIT_ECRASHED);
    }
    cr_assert_eq(test_fd_count(), fds);
    cr_assert_not(has_children());
    AWAIT(threads_are_as_before());
}

Test(workers, are_fewer_when_fork_fails)
{
    static const char *const schedules[] = {"schedule=auto", "schedule=static"};
    for (size_t i = 0; i < 2; i++) {
        PLAIT_SCOPE("workers=5");
        PLAIT_SCOPE(schedules[i]);
        forks_allowed = 2;
        scripted_map *run = scripted_of(500);
        assert_ok(plait_map(&run->job));
        cr_assert_eq(scripted_good(run), 500);
        cr_assert_eq(scripted_processes(run), 2);
    }
}

Test(workers, give_an_error_when_none_can_start)
{
    forks_allowed = 0;
    assert_code(plait_map(&scripted_of(10)->job), PLAIT_ESYSTEM);
    assert_message("cannot start a worker process");
    assert_ok(plait_map(&scripted_of(0)->job));
    forks_allowed = UINT_MAX;
    cr_assert(scripted_passes(10));
}

static bool map_with_little_address_space(void)
{
    PLAIT_SCOPE("workers=32 schedule=static");
    char sizes[128] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!scripted_passes(1) || statm == NULL || fgets(sizes, sizeof sizes, statm) == NULL)
        return false;
    const rlim_t limit = strtoull(sizes, NULL, 10) * getpagesize() + (256U << 20);
    scripted_map *run = scripted_of(32);
    return setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0 &&
           plait_map(&run->job) == PLAIT_OK && scripted_good(run) == 32 &&
           scripted_processes(run) < 32;
}

Test(workers, are_fewer_when_mmap_fails)
{
    assert_host_passes(map_with_little_address_space);
}

static void die_at_birth(void)
{
    if (board->events++ < (unsigned)global)
        _exit(3);
}

Test(workers, that_die_as_they_start_are_retried_a_bounded_number_of_times)
{
    pthread_atfork(NULL, NULL, die_at_birth);
    global = 4;
    cr_assert(scripted_passes(10));

    global = INT_MAX;
    board->events = 0;
    scripted_map *run = scripted_of(1000);
    run->job.keep_going = 1;
    assert_code(plait_map(&run->job), PLAIT_EBACKEND);
    assert_message("exit status 3");
    cr_assert_leq(board->events, 12);
    cr_assert_not(has_children());
}

Test(workers, are_replaced_after_max_items)
{
    PLAIT_SCOPE("fork.max_items=7");
    scripted_map *run = scripted_of(200);
    assert_ok(plait_map(&run->job));
    cr_assert_eq(scripted_good(run), 200);
    for (size_t i = 0; i < 200; i++) {
        size_t same = 0;
        for (size_t j = 0; j < 200; j++)
            same += board->pids[j] == board->pids[i];
        cr_assert(same <= 7 && board->runs[i] == 1);
    }
}

static int take_memory(const plait_call *call)
{
    const size_t size = *(const size_t *)call->in;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED ? munmap(memory, size) : plait_fail(call, "no memory");
}

Test(workers, are_capped_in_memory_beyond_what_they_inherit)
{
    const size_t sizes[] = {16U << 20, 128U << 20, 16U << 20};
    int status[3];
    const plait_job job = {.fn = take_memory,
                           .count = 3,
                           .in = sizes,
                           .in_size = sizeof *sizes,
                           .keep_going = 1,
                           .status = status};
    cr_assert_neq(mmap(NULL, 256U << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  MAP_FAILED);
    assert_ok(plait_map(&job));
    PLAIT_SCOPE("fork.max_memory=64MiB");
    assert_code(plait_map(&job), PLAIT_EFAILED);
    cr_assert_arr_eq(status, ((int[]){PLAIT_OK, PLAIT_EFAILED, PLAIT_OK}), sizeof status);
}

static int use_stack(const plait_call *call)
{
    volatile char frame[24U << 20];
    for (size_t i = sizeof frame; i > 0; i -= 4096)
        frame[i - 1] = (char)call->index;
    return 0;
}

Test(workers, have_the_stack_that_the_scope_asks_for)
{
    PLAIT_SCOPE("stack_size=32MiB");
    assert_ok(plait_map(&(plait_job){.fn = use_stack, .count = 2}));
}

enum { CANARY = 0x5a, CANARIES = 4096, SCRIBBLERS = 8 };

static void *scribble(void *barrier)
{
    volatile char frame[16 * CANARIES];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0;
    pthread_barrier_wait(barrier);
    return NULL;
}

static int start_threads_then_read_arg(const plait_call *call)
{
    pthread_t threads[SCRIBBLERS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, SCRIBBLERS);
    for (size_t i = 0; i < SCRIBBLERS; i++)
        if (pthread_create(&threads[i], NULL, scribble, &barrier) != 0)
            return plait_fail(call, "no thread");
    for (size_t i = 0; i < SCRIBBLERS; i++)
        pthread_join(threads[i], NULL);
    const char *canaries = call->arg;
    return canaries[0] != CANARY || memcmp(canaries, canaries + 1, CANARIES - 1) != 0;
}

static void *map_over_own_stack(void *code)
{
    PLAIT_SCOPE("backend=fork");
    char canaries[CANARIES];
    memset(canaries, CANARY, sizeof canaries);
    *(int *)code =
        plait_map(&(plait_job){.fn = start_threads_then_read_arg, .count = 1, .arg = canaries});
    return NULL;
}

Test(workers, give_no_stack_of_the_programs_to_an_items_threads)
{
    pthread_t caller;
    int code = -1;
    cr_assert_eq(pthread_create(&caller, NULL, map_over_own_stack, &code), 0);
    pthread_join(caller, NULL);
    cr_assert_eq(code, PLAIT_OK);
}

static int report_pid(const plait_call *call)
{
    if (call->index == 2)
        abort();
    *(pid_t *)call->out = getpid();
    return 0;
}

static int nest(const plait_call *call)
{
    PLAIT_SCOPE("backend=fork workers=2");
    pid_t pids[3] = {0};
    const int code = plait_map(
        &(plait_job){.fn = report_pid, .count = 3, .out = pids, .out_size = sizeof *pids});
    if (code != PLAIT_ECRASHED || plait_last_error()->index != 2 || pids[0] == 0 ||
        pids[0] == getpid())
        return plait_fail(call, "the inner map: %s", plait_last_error()->message);
    return 0;
}

Test(workers, can_have_workers_of_their_own)
{
    assert_ok(plait_map(&(plait_job){.fn = nest, .count = 4, .timeout = 100}));
    PLAIT_SCOPE("backend=pthreads workers=1");
    assert_ok(plait_map(&(plait_job){.fn = nest, .count = 2}));
}

static bool maps_everywhere(void)
{
    bool passed = true;
    EACH_BACKEND(name, test_backends, "fork.warm=yes")
    {
        passed = passed && scripted_passes(MOST_ITEMS);
    }
    return passed;
}

Test(workers, serve_both_sides_of_the_programs_own_fork)
{
    cr_assert(maps_everywhere());
    assert_host_passes(maps_everywhere);
    cr_assert(maps_everywhere());
}
