/* What workers have of the caller's: its descriptors, its memory and its `arg`. */
#include "api/keeper/suite.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

KEEPER_SUITE(local);

static int ends[2];

static int read_to_end(const plait_call *call)
{
    if (write(ends[1], "x", 1) != 1)
        return 1;
    test_signal(&board->waiting);
    int *count = call->out;
    for (*count = 0; read(ends[0], &(char){0}, 1) == 1;)
        ++*count;
    return 0;
}

static void *close_when_both_read(void *unused)
{
    test_await(&board->waiting, 2);
    close(ends[1]);
    return unused;
}

Test(local, forks_can_use_a_pipe_or_socket_until_the_program_closes_it)
{
    PLAIT_SCOPE("backend=fork");
    for (int sockets = 0; sockets < 2; sockets++) {
        cr_assert_eq(sockets ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
        const plait_job job = keeper_job(read_to_end, 2);
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, close_when_both_read, NULL), 0);
        assert_ok(plait_map(&job));
        pthread_join(thread, NULL);
        cr_assert_eq(keeper_out[0] + keeper_out[1], 2);
    }
}

Test(local, warm_workers_hold_no_pipe_of_the_programs)
{
    EACH_KIND(WARM_KINDS)
    {
        cr_assert_eq(pipe(ends), 0);
        const plait_job job = keeper_job(tell_pid, 2);
        assert_ok(plait_map(&job));
        close(ends[1]);
        cr_assert_eq(read(ends[0], &(char){0}, 1), 0);
    }
}

enum { MANY = 1 << 20 };
static int *numbers;

static int double_in_global(const plait_call *call)
{
    *(int *)call->out = 2 * numbers[call->index];
    return 0;
}

static int false_task(const plait_call *call)
{
    return double_in_global(call);
}
PLAIT_TASK(false_task);

static int sum_numbers(void *unused)
{
    (void)unused;
    int sum = 0;
    for (size_t i = 0; i < MANY; i++)
        sum += numbers[i];
    return sum != 2 * MANY;
}

Test(local, a_fork_never_reads_zeros_for_the_callers_out)
{
    PLAIT_SCOPE("backend=fork");
    numbers = malloc(MANY * sizeof *numbers);
    for (size_t i = 0; i < MANY; i++)
        numbers[i] = 1;
    plait_job job = {
        .fn = double_in_global, .count = MANY, .out = numbers, .out_size = sizeof(int)};
    assert_ok(plait_map(&job));
    cr_assert_eq(sum_numbers(NULL), 0);

    job = (plait_job){.fn = false_task,
                      .first_index = MANY / 2,
                      .count = 1,
                      .out = numbers,
                      .out_size = MANY * sizeof(int)};
    assert_code(plait_map(&job), PLAIT_ECRASHED);
    cr_assert_eq(in_child(sum_numbers, NULL), 0, "the program's own forks have it again");
    free(numbers);
}

Test(local, warm_workers_are_forked_without_the_callers_out_too)
{
    PLAIT_SCOPE("backend=fork fork.warm=true");
    numbers = calloc(MANY, sizeof *numbers);
    assert_code(plait_map(&(plait_job){.fn = false_task,
                                       .first_index = MANY / 2,
                                       .count = 1,
                                       .out = numbers,
                                       .out_size = MANY * sizeof(int)}),
                PLAIT_ECRASHED);
    free(numbers);
}

/* It counts the jobs that it has seen in its copy, as no right function may. */
static int count_in_arg(const plait_call *call)
{
    unsigned char *arg = (unsigned char *)call->arg;
    *(int *)call->out = 100 * arg[MANY - 1] + ++*arg;
    return 0;
}
PLAIT_TASK(count_in_arg);

Test(local, warm_workers_keep_an_arg_until_it_changes)
{
    static unsigned char arg[MANY];
    EACH_KIND(WARM_KINDS)
    {
        static const int expected[] = {101, 102, 103, 201, 202};
        for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
            plait_job job = keeper_job(count_in_arg, 1);
            job.arg = arg;
            job.arg_size = sizeof arg;
            arg[MANY - 1] = (unsigned char)(expected[i] / 100);
            assert_ok(plait_map(&job));
            cr_assert_eq(keeper_out[0], expected[i], "%s", KIND);
        }
    }
}

static int sum_by_place(const plait_call *call)
{
    const uint32_t *words = (const uint32_t *)call->arg;
    uint32_t sum = 0;
    for (uint32_t i = 1; i < words[0]; i++)
        sum += words[i] * i;
    *(uint32_t *)call->out = sum;
    return 0;
}
PLAIT_TASK(sum_by_place);

Test(local, no_change_to_a_large_arg_goes_unnoticed)
{
    enum { MIB = 1 << 18, WORDS = 9 * MIB + 3 };
    static uint32_t arg[WORDS];
    arg[0] = WORDS;
    EACH_KIND(WARM_KINDS)
    {
        /* One word moves about, so some rounds only exchange two whole MiB. */
        static const uint32_t places[] = {MIB - 1, MIB, 2 * MIB, 8 * MIB, 9 * MIB, WORDS - 1};
        for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
            plait_job job = keeper_job(sum_by_place, 1);
            job.arg = arg;
            job.arg_size = sizeof arg;
            arg[places[i]] = 1;
            assert_ok(plait_map(&job));
            arg[places[i]] = 0;
            cr_assert_eq((uint32_t)keeper_out[0], places[i], "%s", KIND);
        }
    }
}

/* Odd, so that no chunk's results start or end with a cache line. */
enum { STRIP = 100003, STRIPS = 340 };

static int paint_strip(const plait_call *call)
{
    for (size_t i = 0; i < STRIP; i++)
        ((unsigned char *)call->out)[i] = (unsigned char)(call->index + i);
    return 0;
}
PLAIT_TASK(paint_strip);

Test(local, vast_results_arrive_in_new_pages_and_in_used_ones)
{
    PLAIT_SCOPE("backend=fork workers=2");
    const size_t size = (size_t)STRIP * STRIPS;
    unsigned char *memory = calloc(size + 2, 1);
    for (size_t first = 0; first < 2; first++) {
        assert_ok(plait_map(&(plait_job){.fn = paint_strip,
                                         .first_index = first,
                                         .count = STRIPS,
                                         .out = memory + 1,
                                         .out_size = STRIP}));
        size_t wrong = 0;
        for (size_t strip = 0; strip < STRIPS; strip++)
            for (size_t i = 0; i < STRIP; i++)
                wrong += memory[1 + strip * STRIP + i] != (unsigned char)(first + strip + i);
        cr_assert_eq(wrong, 0);
        cr_assert_eq(memory[0] | memory[size + 1], 0);
    }
    free(memory);
}

enum { ROW = 1 << 16, ROWS = 200 };

static int copy_or_crash(const plait_call *call)
{
    if (call->index % 37 == 36 && call->attempt == 0)
        abort();
    memcpy(call->out, call->in, ROW);
    return ((uintptr_t)call->in | (uintptr_t)call->out) % 64 != 0;
}
PLAIT_TASK(copy_or_crash);

Test(local, large_results_arrive_whole_between_crashes)
{
    static _Alignas(64) uint32_t in[ROWS * ROW / 4];
    static _Alignas(64) uint32_t out[ROWS * ROW / 4];
    for (size_t i = 0; i < sizeof in / sizeof *in; i++)
        in[i] = (uint32_t)i;
    EACH_KIND(ALL_KINDS)
    {
        memset(out, 0, sizeof out);
        assert_ok(plait_map(&(plait_job){.fn = copy_or_crash,
                                         .count = ROWS,
                                         .in = in,
                                         .in_size = ROW,
                                         .out = out,
                                         .out_size = ROW,
                                         .retries = 1}));
        cr_assert_eq(memcmp(in, out, sizeof in), 0, "%s", KIND);
    }
}

static int go_deep(const plait_call *call)
{
    volatile char block[20 << 20];
    for (size_t i = sizeof block; i > 0; i -= 4096)
        block[i - 1] = 1;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    *(int *)call->out = block[4095] + sigismember(&mask, SIGTERM);
    return 0;
}
PLAIT_TASK(go_deep);

Test(local, items_have_the_scopes_stack_and_block_no_signal)
{
    PLAIT_SCOPE("stack_size=32MiB");
    EACH_KIND(ALL_KINDS)
    {
        const plait_job job = keeper_job(go_deep, 1);
        assert_ok(plait_map(&job));
        cr_assert_eq(keeper_out[0], 1, "%s", KIND);
    }
}

static int meet_if_told(const plait_call *call)
{
    tell_pid(call);
    if (board->go == 0)
        return 0;
    test_signal(&board->waiting);
    return !test_await(&board->waiting, 2);
}

Test(local, a_job_that_has_been_brief_gets_one_fork_and_the_rest_if_it_lasts)
{
    PLAIT_SCOPE("backend=fork");
    const plait_job job = keeper_job(meet_if_told, 2);
    assert_ok(plait_map(&job));
    cr_assert_neq(keeper_out[0], keeper_out[1]);
    AWAIT(plait_map(&job) == PLAIT_OK && keeper_out[0] == keeper_out[1]);
    board->go = 1;
    assert_ok(plait_map(&job));
    cr_assert_neq(keeper_out[0], keeper_out[1]);
}

static int tell_umask(const plait_call *call)
{
    const mode_t mask = umask(0);
    umask(mask);
    *(int *)call->out = (int)mask;
    return 0;
}
PLAIT_TASK(tell_umask);

static bool items_have_umask(mode_t mask)
{
    PLAIT_SCOPE("backend=exec workers=2");
    umask(mask);
    const plait_job job = keeper_job(tell_umask, 1);
    return plait_map(&job) == PLAIT_OK && keeper_out[0] == (int)mask;
}

static void *map_with_own_umask(void *passed)
{
    /* Where that is refused, the umask is the process's. */
    (void)unshare(CLONE_FS);
    *(bool *)passed = items_have_umask(007);
    return NULL;
}

Test(local, the_umask_is_that_of_whichever_thread_or_process_starts_the_job)
{
    cr_assert(items_have_umask(027));
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        bool passed = false;
        cr_assert_eq(pthread_create(&thread, NULL, map_with_own_umask, &passed), 0);
        pthread_join(thread, NULL);
        cr_assert(passed);
    }
    cr_assert(items_have_umask(022));
    const pid_t child = fork();
    if (child == 0)
        _exit(!items_have_umask(077));
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
}

Test(local, a_program_may_reuse_the_descriptor_by_which_its_umask_is_read)
{
    cr_assert(items_have_umask(027));
    const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct stat status;
    struct stat info;
    cr_assert_eq(stat("/proc/thread-self/status", &status), 0);
    int fd = 0;
    while (fd < 1024 &&
           (fstat(fd, &info) != 0 || info.st_ino != status.st_ino || info.st_dev != status.st_dev))
        fd++;
    cr_assert(fd < 1024 && dup2(null, fd) == fd);
    cr_assert(items_have_umask(077));
    cr_assert(fstat(fd, &info) == 0 && S_ISCHR(info.st_mode));
}

Test(local, a_pipe_is_found_wherever_it_lies_in_the_table_of_descriptors)
{
    static const int places[] = {63, 64, 65, 300};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        /* So that new workers start. */
        setenv("TEST_KEEPER_PLACE", (char[]){(char)('a' + i), '\0'}, 1);
        EACH_KIND(CHILD_KINDS)
        {
            cr_assert_eq(pipe(ends), 0);
            const int writer = fcntl(ends[1], F_DUPFD, places[i]);
            close(ends[1]);
            const plait_job job = keeper_job(tell_pid, 1);
            assert_ok(plait_map(&job));
            cr_assert_eq(close(writer), 0);
            cr_assert_eq(read(ends[0], &(char){0}, 1), 0);
            close(ends[0]);
        }
    }
}

static bool outlives_closing_all(void)
{
    enum { FILES = 32 };
    const plait_job job = keeper_job(tell_pid, 2);
    if (plait_map(&job) != PLAIT_OK)
        return false;
    const pid_t first = keeper_out[0];
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    int files[FILES];
    for (size_t i = 0; i < FILES; i++)
        files[i] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool passed = plait_map(&job) == PLAIT_OK && keeper_out[0] != first && !is_alive(first);
    struct stat info;
    for (size_t i = 0; i < FILES; i++)
        passed = passed && fstat(files[i], &info) == 0 && S_ISCHR(info.st_mode);
    return passed;
}

Test(local, a_program_may_close_all_its_descriptors_between_jobs)
{
    EACH_KIND(CHILD_KINDS)
    {
        const pid_t child = fork();
        if (child == 0)
            _exit(!outlives_closing_all());
        int status = -1;
        cr_assert(waitpid(child, &status, 0) == child && status == 0, "%s", KIND);
    }
}
