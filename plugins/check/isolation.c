/* Workers that die. */
#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static plait_job risky_job(size_t count, const check_plan *plan)
{
    plait_job job = check_job(count, plan);
    job.needs = PLAIT_NEED_ISOLATION;
    return job;
}

static void dies_of(check_fault fault, int number)
{
    enum { BAD = 321 };
    const check_plan plan = {.fault = fault, .bad = {BAD}, .bad_count = 1};
    plait_job job = risky_job(500, &plan);
    const int code = plait_map(&job);
    /* On a cluster, nothing may be left of a killed worker to say how it died. */
    if (!(code == PLAIT_ELOST && fault == CHECK_KILL && check_has(CHECK_REMOTE)))
        check_code(code, PLAIT_ECRASHED, "plait_map");
    check_blames(BAD);
    REQUIRE(code != PLAIT_ECRASHED || plait_last_error()->signal == number,
            "the error has signal %d, not %d", plait_last_error()->signal, number);
    check_status(&job, BAD, code);
    for (size_t i = 0; i < BAD; i++)
        check_result(&job, i);
    check_job_free(&job);
    check_plain_map(100);
}

static void crash(void)
{
    check_case("SIGSEGV");
    dies_of(CHECK_SEGV, SIGSEGV);
    check_case("abort");
    dies_of(CHECK_ABORT, SIGABRT);
}

static void exits(void)
{
    dies_of(CHECK_EXIT, 0);
}

static void killed(void)
{
    /* On a cluster this looks like a worker taken away, until it has happened too often. */
    PLAIT_SCOPE("max_deliveries=2");
    dies_of(CHECK_KILL, SIGKILL);
}

static void keep_going(void)
{
    check_plan plan = {.fault = CHECK_SEGV, .bad = {0, 500, 501, 999}, .bad_count = 4};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = risky_job(1000, &plan);
    job.keep_going = 1;
    REQUIRE_CODE(plait_map(&job), PLAIT_ECRASHED);
    check_blames(0);
    for (size_t i = 0; i < job.count; i++) {
        REQUIRE(board->visits[i] == 1 || check_has(CHECK_REMOTE), "item %zu ran %u times", i,
                board->visits[i]);
        if (check_is_bad(&plan, i))
            check_status(&job, i, PLAIT_ECRASHED);
        else
            check_result(&job, i);
    }
    check_job_free(&job);
}

static void retries(void)
{
    const check_plan plan = {
        .fault = CHECK_SEGV, .bad = {7, 150}, .bad_count = 2, .bad_attempts = 1};
    plait_job job = risky_job(200, &plan);
    job.retries = 1;
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    check_job_free(&job);
}

static bool only_stuck_item_times_out(double seconds)
{
    /* With one worker, the items behind the stuck one wait for longer than the timeout. */
    PLAIT_SCOPE("workers=1");
    check_plan plan = {.fault = CHECK_HANG, .bad = {2}, .bad_count = 1};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = risky_job(6, &plan);
    job.keep_going = 1;
    job.timeout = seconds;
    REQUIRE_CODE(plait_map(&job), PLAIT_ETIMEOUT);
    check_stopped(board);
    check_status(&job, 2, PLAIT_ETIMEOUT);
    size_t late = 0;
    for (size_t i = 0; i < job.count; i++) {
        if (job.status[i] == PLAIT_ETIMEOUT)
            late++;
        else
            check_result(&job, i);
    }
    if (late == 1)
        check_blames(2);
    check_job_free(&job);
    return late == 1;
}

static void timeout(void)
{
    REQUIRE(check_holds_in_time(only_stuck_item_times_out, 0.1), "quick items timed out too");
}

static check_board *handler_board;

static void on_crash(int number)
{
    atomic_fetch_add(&handler_board->clashes, 1);
    _exit(number);
}

static void handlers(void)
{
    handler_board = check_board_new(NULL);
    const struct sigaction action = {.sa_handler = on_crash};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    dies_of(CHECK_SEGV, SIGSEGV);
    REQUIRE(handler_board->clashes == 0, "the caller's signal handler ran in a worker");
}

static void *stand_by(void *done)
{
    while (done != NULL && !atomic_load((atomic_bool *)done))
        check_nap(1e-3);
    return NULL;
}

/* A thread's handle is an address at the top of its stack, so the same handle means that stack. */
static int start_threads(const plait_call *call)
{
    pthread_t threads[8];
    size_t count = 0;
    while (count < CHECK_COUNT(threads) &&
           pthread_create(&threads[count], NULL, stand_by, NULL) == 0)
        count++;
    bool reused = false;
    for (size_t i = 0; i < count; i++) {
        reused |= pthread_equal(threads[i], *(const pthread_t *)call->arg) != 0;
        pthread_join(threads[i], NULL);
    }
    *(bool *)call->out = reused;
    return count > 0 ? 0 : plait_fail(call, "cannot start a thread");
}

static void stacks(void)
{
    atomic_bool done = false;
    pthread_t bystander = check_thread(stand_by, &done);
    bool reused = false;
    const plait_job job = {.fn = start_threads,
                           .count = 1,
                           .out = &reused,
                           .out_size = sizeof reused,
                           .arg = &bystander,
                           .needs = PLAIT_NEED_ISOLATION};
    REQUIRE_OK(plait_map(&job));
    atomic_store(&done, true);
    check_join(bystander);
    if (reused)
        check_skip("the protection of the caller's stacks is off with this C library: if items "
                   "start threads, keep the job's data off every stack but the main thread's");
}

enum { EXIT_STATUS = 7 };

static void note_exit(void)
{
    atomic_fetch_add(&handler_board->clashes, 1);
}

static void *call_exit(void *unused)
{
    (void)unused;
    exit(EXIT_STATUS);
}

static int exit_here(const plait_call *call)
{
    (void)call;
    exit(EXIT_STATUS);
}

static int exit_on_a_thread(const plait_call *call)
{
    (void)call;
    check_join(check_thread(call_exit, NULL));
    return 0;
}

static void exits_alone(int (*item)(const plait_call *))
{
    REQUIRE(atexit(note_exit) == 0, "out of memory");
    const plait_job job = {.fn = item, .count = 1, .needs = PLAIT_NEED_ISOLATION};
    REQUIRE_CODE(plait_map(&job), PLAIT_ECRASHED);
    REQUIRE(handler_board->clashes == 0, "the caller's atexit handler ran in a worker");
    REQUIRE(plait_last_error()->value == EXIT_STATUS, "the error should have exit status %d: %s",
            EXIT_STATUS, plait_last_error()->message);
}

static void exit_hooks(void)
{
    handler_board = check_board_new(NULL);
    check_case("exit on a thread that the item started");
    exits_alone(exit_on_a_thread);
    check_case("exit in the item, and a handler from after the first job");
    exits_alone(exit_here);
}

typedef struct shared_file {
    FILE *file;
    atomic_uint steps;
} shared_file;

static void *hold_file(void *argument)
{
    shared_file *shared = argument;
    flockfile(shared->file);
    atomic_store(&shared->steps, 1);
    check_reaches(&shared->steps, 2, 2 * check_the.patience);
    funlockfile(shared->file);
    return NULL;
}

static int print_to_file(const plait_call *call)
{
    return fputs("item ", ((const shared_file *)call->arg)->file) < 0;
}

static void files(void)
{
    char text[600];
    snprintf(text, sizeof text, "%s/file", check_directory());
    shared_file shared = {.file = fopen(text, "a+e")};
    REQUIRE(shared.file != NULL && fputs("caller", shared.file) >= 0, "cannot write %s", text);
    const pthread_t holder = check_thread(hold_file, &shared);
    check_await(&shared.steps, 1, "a thread to lock the file");
    const plait_job job = {
        .fn = print_to_file, .count = 2, .arg = &shared, .timeout = check_the.patience};
    REQUIRE_OK(plait_map(&job));
    atomic_store(&shared.steps, 2);
    check_join(holder);

    rewind(shared.file);
    text[fread(text, 1, sizeof text - 1, shared.file)] = '\0';
    fclose(shared.file);
    REQUIRE(strcmp(text, "item item caller") == 0, "the file holds \"%s\"", text);
}

const check check_isolation[] = {
    {"isolation/crash", CHECK_ISOLATION, crash, "a crash is an error with its item and signal"},
    {"isolation/exit", CHECK_ISOLATION, exits, "so is an item's _exit(0)"},
    {"isolation/kill", CHECK_ISOLATION, killed, "and an item that is always killed"},
    {"isolation/keep-going", CHECK_ISOLATION, keep_going, "a crash costs only its own item"},
    {"isolation/retries", CHECK_ISOLATION, retries, "a crashed item is tried again"},
    {"isolation/timeout", CHECK_ISOLATION, timeout, "a timeout stops its item, and no other"},
    {"isolation/handlers", CHECK_ISOLATION | CHECK_LOCAL, handlers,
     "the caller's signal handlers never run in a worker"},
    {"isolation/exit-hooks", CHECK_ISOLATION | CHECK_LOCAL, exit_hooks,
     "nor do its atexit handlers, and exit's status is kept"},
    {"isolation/files", CHECK_ISOLATION | CHECK_LOCAL, files,
     "a FILE that was locked or unflushed at the fork works"},
    {"isolation/stacks", CHECK_ISOLATION | CHECK_LOCAL, stacks,
     "an item's threads get none of the caller's stacks"},
    {0}};
