/* Items that crash, exit and hang. */
#include "support/scripted.h"

#include <time.h>

FORK_SUITE(crashes);

static const struct death {
    deed how;
    int signal;
    int value;
    const char *words;
} deaths[] = {
    {FAULT, SIGSEGV, 0, "SIGSEGV"},           {ABORT, SIGABRT, 0, "SIGABRT"},
    {OVERFLOW_STACK, SIGSEGV, 0, "SIGSEGV"},  {KILL_SELF, SIGKILL, 0, "SIGKILL"},
    {CALL_EXIT, 0, ITEM_EXIT_STATUS, "exit"}, {VANISH, 0, 0, "exit"},
};
#define DEATHS (sizeof deaths / sizeof *deaths)

Test(crashes, a_death_names_its_item_and_keeps_the_results_below)
{
    for (const struct death *death = deaths; death < deaths + DEATHS; death++) {
        scripted_map *run = scripted_of(1000);
        run->deeds[617] = death->how;
        assert_code(plait_map(&run->job), PLAIT_ECRASHED);
        cr_assert_eq(plait_last_error()->index, 617);
        cr_assert_eq(plait_last_error()->signal, death->signal);
        cr_assert_eq(plait_last_error()->value, death->value);
        assert_message(death->words);
        cr_assert_eq(run->status[617], PLAIT_ECRASHED);
        run->job.count = 617;
        cr_assert_eq(scripted_good(run), 617);
        cr_assert_not(has_children());
        cr_assert(scripted_passes(10));
    }
}

static void count_error(const plait_error *error, void *context)
{
    const struct death *death = &deaths[error->index / 100];
    *(size_t *)context += error->code == PLAIT_ECRASHED && error->signal == death->signal;
}

Test(crashes, a_death_costs_one_item_and_no_other_runs_twice)
{
    static const char *const modes[] = {"fork.warm=no", "fork.warm=yes", "schedule=static"};
    for (size_t mode = 0; mode < sizeof modes / sizeof *modes; mode++) {
        PLAIT_SCOPE(modes[mode]);
        scripted_map *run = scripted_of(1000);
        size_t told = 0;
        for (size_t i = 0; i < DEATHS; i++)
            run->deeds[100 * i + 50] = deaths[i].how;
        run->job.keep_going = 1;
        run->job.on_error = count_error;
        run->job.context = &told;
        assert_code(plait_map(&run->job), PLAIT_ECRASHED);
        cr_assert_eq(plait_last_error()->index, 50);
        cr_assert_eq(told, DEATHS);
        cr_assert_eq(scripted_good(run), 1000 - DEATHS);
        for (size_t i = 0; i < 1000; i++)
            cr_assert_eq(board->runs[i], 1, "%s: item %zu", modes[mode], i);
    }
}

Test(crashes, a_death_in_a_batch_costs_that_batch)
{
    scripted_map *run = scripted_of(100);
    run->deeds[43] = FAULT;
    run->job.batch = 10;
    run->job.keep_going = 1;
    assert_code(plait_map(&run->job), PLAIT_ECRASHED);
    cr_assert_eq(scripted_good(run), 90);
    for (size_t i = 40; i < 50; i++)
        cr_assert_eq(run->status[i], PLAIT_ECRASHED);
}

Test(crashes, every_item_may_crash)
{
    scripted_map *run = scripted_of(60);
    for (size_t i = 0; i < 60; i++)
        run->deeds[i] = KILL_SELF;
    run->job.keep_going = 1;
    assert_code(plait_map(&run->job), PLAIT_ECRASHED);
    for (size_t i = 0; i < 60; i++)
        cr_assert_eq(run->status[i], PLAIT_ECRASHED);
}

Test(crashes, retries_rerun_what_failed_crashed_or_hung)
{
    scripted_map *run = scripted_of(40);
    run->deeds[5] = FAIL | FIRST_ATTEMPT_ONLY;
    run->deeds[15] = FAULT | FIRST_ATTEMPT_ONLY;
    run->deeds[25] = HANG | FIRST_ATTEMPT_ONLY;
    run->job.retries = 5;
    run->job.timeout = 0.3;
    assert_ok(plait_map(&run->job));
    cr_assert_eq(scripted_good(run), 40);
    cr_assert(board->runs[5] > 1 && board->runs[15] > 1 && board->runs[25] > 1);
}

Test(crashes, retries_run_out)
{
    scripted_map *run = scripted_of(10);
    run->deeds[4] = ABORT;
    run->job.retries = 2;
    assert_code(plait_map(&run->job), PLAIT_ECRASHED);
    cr_assert_eq(plait_last_error()->attempt, 2);
    cr_assert_eq(board->runs[4], 3);
}

Test(crashes, a_timeout_kills_even_an_item_that_blocks_signals)
{
    scripted_map *run = scripted_of(20);
    run->deeds[3] = HANG;
    run->deeds[4] = HANG_DEAF;
    run->job.timeout = 0.5;
    run->job.keep_going = 1;
    assert_code(plait_map(&run->job), PLAIT_ETIMEOUT);
    cr_assert_eq(plait_last_error()->index, 3);
    cr_assert_eq(run->status[4], PLAIT_ETIMEOUT);
    cr_assert_eq(scripted_good(run), 18);
}

static int nap(const plait_call *call)
{
    (void)call;
    return usleep(30000);
}

Test(crashes, the_clock_starts_with_the_item)
{
    PLAIT_SCOPE("workers=1 schedule=static");
    assert_ok(plait_map(&(plait_job){.fn = nap, .count = 40, .timeout = 1}));
}

Test(crashes, a_failure_does_not_wait_for_a_timeout_that_is_far_off)
{
    scripted_map *run = scripted_of(4);
    run->deeds[3] = FAULT;
    run->job.timeout = 1e6;
    assert_code(plait_map(&run->job), PLAIT_ECRASHED);
}

static size_t size_of_result(size_t index)
{
    return index % 4 == 0 ? (5U << 20) + index : 1000 * index;
}

/* Sets a fuse, which may go off in this item, in a later one, or halfway through a reply. */
static int emit_under_fire(const plait_call *call)
{
    const size_t size = size_of_result(call->index);
    char *bytes = malloc(size + 1);
    memset(bytes, (int)call->index + 1, size);
    const int code = plait_emit(call, bytes, size);
    free(bytes);

    if (board->runs[call->index]++ == 0 && call->index % 2 == 0) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        const struct itimerspec when = {.it_value.tv_nsec =
                                            1 + (long)(plait_seed(call, 0) % 3000000)};
        timer_t fuse;
        if (timer_create(CLOCK_MONOTONIC, &event, &fuse) != 0)
            return 1;
        timer_settime(fuse, 0, &when, NULL);
    }
    return code;
}

Test(crashes, kills_at_random_moments_let_no_partial_result_through)
{
    enum { COUNT = 48 };
    PLAIT_SCOPE("max_deliveries=100");
    plait_bytes results[COUNT];
    assert_ok(plait_map(&(plait_job){
        .fn = emit_under_fire, .count = COUNT, .out_bytes = results, .retries = COUNT}));
    for (size_t i = 0; i < COUNT; i++) {
        const char *bytes = results[i].data;
        cr_assert_eq(results[i].size, size_of_result(i));
        cr_assert(bytes[0] == (char)(i + 1) && memcmp(bytes, bytes + 1, results[i].size - 1) == 0);
    }
    plait_bytes_free(results, COUNT);
}

static int die_leaving_a_child(const plait_call *call)
{
    (void)call;
    if (fork() == 0)
        _exit(test_await(&board->go, 1));
    return raise(SIGKILL);
}

Test(crashes, a_death_is_seen_while_the_items_own_child_lives)
{
    assert_code(plait_map(&(plait_job){.fn = die_leaving_a_child, .count = 1}), PLAIT_ECRASHED);
    test_signal(&board->go);
}

/* The child returns too, as after an exec that failed, and goes on with the chunk. */
static int fail_after_a_stray_child(const plait_call *call)
{
    if (call->index % 5000 != 0)
        return 0;
    const pid_t child = fork();
    return child > 0 && waitpid(child, NULL, 0) == child;
}

Test(crashes, an_items_child_that_returns_moves_no_failure)
{
    enum { COUNT = 100000 };
    static int status[COUNT];
    assert_code(
        plait_map(&(plait_job){
            .fn = fail_after_a_stray_child, .count = COUNT, .status = status, .keep_going = 1}),
        PLAIT_EFAILED);
    for (size_t i = 0; i < COUNT; i++)
        if (status[i] != (i % 5000 == 0 ? PLAIT_EFAILED : PLAIT_OK))
            cr_assert_fail("item %zu has status %d", i, status[i]);
}

static int close_everything(const plait_call *call)
{
    (void)call;
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    return 0;
}

Test(crashes, an_item_may_close_every_descriptor)
{
    assert_ok(plait_map(&(plait_job){.fn = close_everything, .count = 2}));
}
