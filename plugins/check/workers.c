/* Where and how items run. */
#include "check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int meet(const plait_call *call)
{
    check_board *board = check_board_open(call->arg);
    if (board == NULL)
        return plait_fail(call, "no board");
    if (atomic_fetch_add(&board->inside, 1) > 0)
        atomic_store(&board->steps[0], 1);
    const bool met = check_reaches(&board->steps[0], 1, board->patience);
    atomic_fetch_sub(&board->inside, 1);
    check_board_close(board);
    return met ? 0 : plait_fail(call, "no other item ran at the same time");
}
CHECK_TASK(meet);

static void concurrent(void)
{
    /* The second map finds workers that have gone to sleep. */
    for (int round = 0; round < 2; round++) {
        check_address address;
        check_board_new(&address);
        const plait_job job = {
            .fn = meet, .count = 64, .arg = &address, .arg_size = sizeof address};
        REQUIRE_OK(plait_map(&job));
        check_nap(0.02);
    }
}

static void concurrent_here(void *unused)
{
    (void)unused;
    concurrent();
}

static void concurrent_in_child(void)
{
    concurrent();
    check_case("in a forked child");
    check_reap(check_fork(concurrent_here, NULL));
}

/* Here `visits` counts the calls that are running under each worker's number. */
static int occupy(const plait_call *call)
{
    check_board *board = check_board_open(call->arg);
    if (board == NULL)
        return plait_fail(call, "no board");
    atomic_uint *seat = &board->visits[call->worker % CHECK_VISITS];
    unsigned *out = call->out;
    out[0] = call->worker;
    out[1] = atomic_fetch_add(&board->inside, 1) + 1;
    out[2] = atomic_fetch_add(seat, 1);
    check_nap(300e-6);
    atomic_fetch_sub(seat, 1);
    atomic_fetch_sub(&board->inside, 1);
    check_board_close(board);
    return 0;
}
CHECK_TASK(occupy);

static void limit(void)
{
    /* Largest first, so that a pool has threads to spare. */
    static const unsigned counts[] = {5, 2, 1};
    for (size_t c = 0; c < CHECK_COUNT(counts); c++) {
        check_case("workers=%u", counts[c]);
        check_address address;
        check_board_new(&address);
        unsigned out[60][3];
        const plait_job job = {.fn = occupy,
                               .count = CHECK_COUNT(out),
                               .out = out,
                               .out_size = sizeof *out,
                               .arg = &address,
                               .arg_size = sizeof address};
        check_push("workers=%u", counts[c]);
        REQUIRE_OK(plait_map(&job));
        plait_pop();
        for (size_t i = 0; i < job.count; i++) {
            REQUIRE(out[i][0] < counts[c], "item %zu ran as worker %u", i, out[i][0]);
            REQUIRE(out[i][1] <= counts[c], "%u items ran at once", out[i][1]);
            REQUIRE(out[i][2] == 0, "two items ran as worker %u at once", out[i][0]);
        }
    }
}

static int use_stack(const plait_call *call)
{
    (void)call;
    volatile char block[4 << 20];
    for (size_t i = sizeof block; i > 0; i -= 4096)
        block[i - 1] = 1;
    check_nap(2e-3);
    return block[4095] - 1;
}
CHECK_TASK(use_stack);

static void stack(void)
{
    const plait_job job = {.fn = use_stack, .count = 16};
    REQUIRE_OK(plait_map(&job));
}

enum { SMALL_STACK = 512 << 10, DEEP = 12 << 20 };

static int go_deep(const plait_call *call)
{
    (void)call;
    volatile char block[DEEP];
    for (size_t i = sizeof block; i > 0; i -= 4096)
        block[i - 1] = 1;
    return block[4095] - 1;
}

/* With one worker, the caller itself runs the items, and must move to another stack for that. */
static void *map_deeply(void *unused)
{
    for (unsigned workers = 1; workers <= 2; workers++) {
        check_push("workers=%u stack_size=16MiB", workers);
        const plait_job job = {.fn = go_deep, .count = 4};
        REQUIRE_OK(plait_map(&job));
        plait_pop();
    }
    return unused;
}

static void stack_size(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(pthread_attr_init(&attributes) == 0 &&
                pthread_attr_setstacksize(&attributes, SMALL_STACK) == 0 &&
                pthread_create(&thread, &attributes, map_deeply, NULL) == 0,
            "cannot start a thread with a small stack");
    pthread_attr_destroy(&attributes);
    check_join(thread);
}

static int generation;

static int read_global(const plait_call *call)
{
    *(int *)call->out = generation + **(const int *const *)call->arg;
    return 0;
}

/* Neither a task nor free of pointers. */
static int map_globals(int *out, size_t count)
{
    const int *pointer = &generation;
    const plait_job job = {
        .fn = read_global, .count = count, .out = out, .out_size = sizeof *out, .arg = &pointer};
    return plait_map(&job);
}

static void inherit(void)
{
    int out[50];
    for (generation = 1; generation <= 3; generation++) {
        REQUIRE_OK(map_globals(out, CHECK_COUNT(out)));
        for (size_t i = 0; i < CHECK_COUNT(out); i++)
            REQUIRE(out[i] == 2 * generation, "item %zu saw the caller's memory as it once was", i);
    }
}

static int tally(const plait_call *call)
{
    size_t *const *slots = call->arg;
    (*slots)[call->index] += call->index;
    return 0;
}

static void shared_memory(void)
{
    enum { COUNT = 5000 };
    size_t *slots = check_alloc(COUNT, sizeof *slots);
    const plait_job job = {
        .fn = tally, .count = COUNT, .arg = &slots, .needs = PLAIT_NEED_SHARED_MEMORY};
    REQUIRE_OK(plait_map(&job));
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(slots[i] == i, "the write of item %zu did not reach the caller", i);
    free(slots);
}

static void refusals(void)
{
    plait_job job = check_job(10, NULL);
    job.needs = PLAIT_NEED_SHARED_MEMORY;
    REQUIRE_CODE(plait_map(&job), check_has(CHECK_TEAM) ? PLAIT_OK : PLAIT_EUNSUPPORTED);

    const int isolated = check_has(CHECK_ISOLATION) ? PLAIT_OK : PLAIT_EUNSUPPORTED;
    job.needs = PLAIT_NEED_ISOLATION;
    REQUIRE_CODE(plait_map(&job), isolated);
    job.needs = 0;
    job.timeout = 1000;
    REQUIRE_CODE(plait_map(&job), isolated);
    check_job_free(&job);

    int out[4];
    REQUIRE_CODE(map_globals(out, CHECK_COUNT(out)),
                 check_has(CHECK_LOCAL) ? PLAIT_OK : PLAIT_EUNSUPPORTED);
}

typedef struct watch {
    pthread_t caller;
    check_board *board;
    size_t done;
} watch;

static void on_progress(const plait_progress *progress, void *context)
{
    watch *seen = context;
    REQUIRE(pthread_equal(pthread_self(), seen->caller), "on_progress ran on another thread");
    REQUIRE(progress->done >= seen->done && progress->done <= progress->total,
            "progress went from %zu to %zu of %zu", seen->done, progress->done, progress->total);
    size_t sum = 0;
    for (size_t i = 0; i < progress->workers; i++)
        sum += progress->done_by_worker[i];
    REQUIRE(sum == progress->done, "the workers' counts add up to %zu, not %zu", sum,
            progress->done);
    seen->done = progress->done;
    if (atomic_load(&seen->board->beats) > 0)
        atomic_store(&seen->board->steps[0], 1);
}

static void progress(void)
{
    /* Item 20 ends only when progress has been told while it runs. */
    check_plan plan = {.fault = CHECK_GATE, .bad = {20}};
    plan.bad_count = check_has(CHECK_PARALLEL);
    watch seen = {pthread_self(), check_board_new(&plan.board), 0};
    plait_job job = check_job(200, &plan);
    job.on_progress = on_progress;
    job.context = &seen;
    REQUIRE_OK(plait_map(&job));
    REQUIRE(seen.done == job.count, "progress ended at %zu of %zu", seen.done, job.count);
    check_results(&job);
    check_job_free(&job);
}

static int print_line(const plait_call *call)
{
    return printf("%zu\n", call->index) < 0;
}

static void output(void)
{
    enum { COUNT = 200 };
    char path[600];
    snprintf(path, sizeof path, "%s/output", check_directory());
    const int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    REQUIRE(file >= 0 && saved >= 0 && dup2(file, STDOUT_FILENO) >= 0, "cannot write %s", path);
    printf("%d\n", COUNT);
    const plait_job job = {.fn = print_line, .count = COUNT};
    const int code = plait_map(&job);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    REQUIRE_OK(code);

    char text[COUNT * 32] = "";
    REQUIRE(pread(file, text, sizeof text - 1, 0) >= 0, "cannot read %s", path);
    close(file);
    unsigned times[COUNT + 1] = {0};
    for (char *rest = NULL, *at = text; (at = strtok_r(at, "\n", &rest)) != NULL; at = NULL)
        times[strtoul(at, NULL, 10) % (COUNT + 1)]++;
    REQUIRE(times[COUNT] == 1, "the caller's unflushed text came out %u times", times[COUNT]);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(times[i] == 1, "the line of item %zu came out %u times", i, times[i]);
}

const check check_workers[] = {
    {"workers/concurrent", CHECK_PARALLEL, concurrent, "two items do run at the same time"},
    {"workers/forked", CHECK_PARALLEL | CHECK_LOCAL, concurrent_in_child, "also in a forked child"},
    {"workers/limit", CHECK_MAPS, limit, "no more than `workers` run, each under its own number"},
    {"workers/stack", CHECK_MAPS, stack, "an item may use 4 MiB of stack"},
    {"workers/stack-size", CHECK_TEAM, stack_size,
     "items get `stack_size`, however small the caller's"},
    {"workers/inherit", CHECK_LOCAL, inherit, "items see the caller's memory as it is now"},
    {"workers/shared-memory", CHECK_TEAM, shared_memory, "items can write the caller's memory"},
    {"workers/refusals", CHECK_MAPS, refusals, "a job is refused just when its needs are not met"},
    {"workers/progress", CHECK_MAPS, progress, "the calling thread is told of progress"},
    {"workers/output", CHECK_LOCAL, output, "what the caller and items print comes out once"},
    {0}};
