/* Items that fail. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

static void lowest(void)
{
    static const size_t firsts[] = {0, 1, 499, 997};
    for (size_t f = 0; f < CHECK_COUNT(firsts); f++) {
        const size_t first = firsts[f];
        check_case("item %zu fails first", first);
        const check_plan plan = {.fault = CHECK_FAIL, .bad = {999, first, 998}, .bad_count = 3};
        plait_job job = check_job(1000, &plan);
        REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
        check_blames(first);
        REQUIRE(strstr(plait_last_error()->message, "planned failure") != NULL,
                "the item's message is not in: %s", plait_last_error()->message);
        check_status(&job, first, PLAIT_EFAILED);
        for (size_t i = 0; i < job.count; i++) {
            if (i > first && job.status[i] == PLAIT_ESKIPPED)
                continue;
            if (check_is_bad(&plan, i))
                check_status(&job, i, PLAIT_EFAILED);
            else
                check_result(&job, i);
        }
        check_job_free(&job);
    }
    check_plain_map(100);
}

static void value(void)
{
    const check_plan plan = {.fault = CHECK_RETURN, .bad = {45}, .bad_count = 1};
    plait_job job = check_job(100, &plan);
    job.batch = 10;
    job.keep_going = 1;
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_blames(40);
    REQUIRE(plait_last_error()->value == CHECK_VALUE, "the error's value is %d, not %d",
            plait_last_error()->value, CHECK_VALUE);
    for (size_t i = 0; i < job.count; i++) {
        if (i / 10 == 4)
            check_status(&job, i, PLAIT_EFAILED);
        else
            check_result(&job, i);
    }
    check_job_free(&job);
}

static void stops(void)
{
    /* Run to its end, the job would take seconds. */
    check_plan plan = {.fault = CHECK_FAIL, .bad = {1}, .bad_count = 1, .nap = 2e-3};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(CHECK_VISITS, &plan);
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_blames(1);
    const unsigned started = atomic_load(&board->started);
    REQUIRE(started < job.count / 2, "%u of %zu items ran though item 1 failed", started,
            job.count);
    check_nap(0.02);
    REQUIRE(atomic_load(&board->started) == started, "an item began after its map had returned");
    check_job_free(&job);
}

typedef struct told {
    pthread_t caller;
    unsigned times[1000];
} told;

static void on_error(const plait_error *error, void *context)
{
    told *seen = context;
    REQUIRE(pthread_equal(pthread_self(), seen->caller), "on_error ran on another thread");
    REQUIRE(error->code == PLAIT_EFAILED && error->index < CHECK_COUNT(seen->times),
            "on_error was given: %s", error->message);
    seen->times[error->index]++;
}

static void keep_going(void)
{
    const check_plan plan = {.fault = CHECK_FAIL, .bad = {3, 4, 500, 999}, .bad_count = 4};
    told seen = {.caller = pthread_self()};
    plait_job job = check_job(CHECK_COUNT(seen.times), &plan);
    job.keep_going = 1;
    job.on_error = on_error;
    job.context = &seen;
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_blames(3);
    for (size_t i = 0; i < job.count; i++) {
        const bool bad = check_is_bad(&plan, i);
        REQUIRE(seen.times[i] == bad, "on_error was told of item %zu %u times", i, seen.times[i]);
        if (bad)
            check_status(&job, i, PLAIT_EFAILED);
        else
            check_result(&job, i);
    }
    check_job_free(&job);
}

static void retries(void)
{
    check_plan plan = {.fault = CHECK_FAIL, .bad = {0, 77, 299}, .bad_count = 3, .bad_attempts = 2};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(300, &plan);
    free(job.out);
    job.out = (void *)job.in;
    job.retries = 2;
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    for (size_t i = 0; i < job.count; i++)
        REQUIRE(board->visits[i] == (check_is_bad(&plan, i) ? 3U : 1U), "item %zu ran %u times", i,
                board->visits[i]);

    job.retries = 1;
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_blames(0);
    REQUIRE(plait_last_error()->attempt == 1, "the error is of attempt %u, not the last",
            plait_last_error()->attempt);
    check_job_free(&job);
}

static const plait_error *planned_error(void)
{
    const check_plan plan = {.fault = CHECK_FAIL, .bad = {37}, .bad_count = 1};
    plait_job job = check_job(40, &plan);
    job.label = "planned";
    REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
    check_job_free(&job);
    return plait_error_keep(plait_last_error());
}

static void same_error(void)
{
    check_push("backend=serial");
    const plait_error *expected = planned_error();
    plait_pop();
    const plait_error *got = planned_error();
    REQUIRE(strcmp(got->message, expected->message) == 0, "the message is \"%s\", not \"%s\"",
            got->message, expected->message);
    REQUIRE(strcmp(plait_error_trace(got), plait_error_trace(expected)) == 0,
            "the trace is\n%sand on serial it is\n%s", plait_error_trace(got),
            plait_error_trace(expected));
    plait_error_free(got);
    plait_error_free(expected);
}

const check check_errors[] = {
    {"errors/lowest", CHECK_MAPS, lowest, "the lowest failed item is named; those below it run"},
    {"errors/batch", CHECK_MAPS, value, "a failed call fails its items, and gives its value"},
    {"errors/stop", CHECK_NOTES, stops, "a failure stops the items above it"},
    {"errors/keep-going", CHECK_MAPS, keep_going, "or else all run, and each failure is told once"},
    {"errors/retries", CHECK_MAPS, retries, "each attempt sees the original input"},
    {"errors/trace", CHECK_MAPS, same_error, "the message and the trace are those of serial"},
    {0}};
