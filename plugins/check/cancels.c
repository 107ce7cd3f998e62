/* Cancellation. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static plait_cancel *_Atomic token;

static void before(void)
{
    check_plan plan = {0};
    const check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(100, &plan);
    REQUIRE_OK(plait_cancel_new(&job.cancel));
    plait_cancel_trigger(job.cancel);
    REQUIRE_CODE(plait_map(&job), PLAIT_ECANCELLED);
    REQUIRE(board->started == 0, "%u items ran", board->started);
    for (size_t i = 0; i < job.count; i++)
        check_status(&job, i, PLAIT_ESKIPPED);
    plait_cancel_free(job.cancel);
    check_job_free(&job);
}

static void *trigger_by_call(void *context)
{
    const check_board *board = context;
    check_await(&board->beats, 1, "an item to start");
    plait_cancel_trigger(token);
    return NULL;
}

static void on_signal(int number)
{
    (void)number;
    plait_cancel_trigger(token);
}

static void *trigger_by_signal(void *context)
{
    const check_board *board = context;
    check_await(&board->beats, 1, "an item to start");
    kill(getpid(), SIGUSR1);
    return NULL;
}

/* Cancels a job of some seconds when its first item has begun to run long. */
static void cancel_during(check_fault fault, void *(*trigger)(void *))
{
    check_plan plan = {.fault = fault, .bad_count = 1, .nap = 2e-3};
    check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(CHECK_VISITS, &plan);
    job.needs = fault == CHECK_HANG ? PLAIT_NEED_ISOLATION : 0;
    REQUIRE_OK(plait_cancel_new(&job.cancel));
    token = job.cancel;
    const pthread_t other = check_thread(trigger, board);
    REQUIRE_CODE(plait_map(&job), PLAIT_ECANCELLED);
    const unsigned started = atomic_load(&board->started);
    check_stopped(board);
    check_join(other);
    REQUIRE(board->started == started, "an item began after its map had returned");
    REQUIRE(board->clashes == 0, "the running item was neither told nor stopped");
    REQUIRE(started < job.count, "every item ran all the same");
    for (size_t i = 0; i < job.count; i++)
        if (job.status[i] != PLAIT_ESKIPPED)
            check_result(&job, i);
    plait_cancel_free(job.cancel);
    check_job_free(&job);
    check_plain_map(100);
}

static void polled(void)
{
    cancel_during(CHECK_POLL, trigger_by_call);
}

static void from_handler(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, NULL);
    cancel_during(check_has(CHECK_STOPS) ? CHECK_POLL : CHECK_LINGER, trigger_by_signal);
}

static void quiet(void)
{
    cancel_during(CHECK_LINGER, trigger_by_call);
}

static void stuck(void)
{
    cancel_during(CHECK_HANG, trigger_by_call);
}

const check check_cancels[] = {
    {"cancel/before", CHECK_MAPS, before, "a job that is already cancelled runs nothing"},
    {"cancel/polled", CHECK_STOPS, polled, "a running item learns of it, and the rest never run"},
    {"cancel/signal", CHECK_MAPS, from_handler, "a signal handler can cancel"},
    {"cancel/quiet", CHECK_MAPS, quiet, "no item runs after its map has returned"},
    {"cancel/stuck", CHECK_ISOLATION, stuck, "an item that never looks is stopped"},
    {0}};
