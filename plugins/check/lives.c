/* Workers from their start to their end, and those that are killed from outside. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static void *kill_worker(void *context)
{
    check_board *board = context;
    check_await(&board->beats, 1, "an item to start");
    const pid_t victim = atomic_load(&board->victim);
    REQUIRE(victim != getpid(), "the item runs in the caller's own process");
    kill(victim, SIGKILL);
    const double deadline = pl_now() + check_the.patience;
    while (atomic_load(&board->victim) == victim && pl_now() < deadline)
        check_nap(1e-3);
    atomic_store(&board->steps[0], 1);
    return NULL;
}

static void from_outside(void)
{
    check_plan plan = {.fault = CHECK_GATE, .bad = {100}, .bad_count = 1};
    check_board *board = check_board_new(&plan.board);
    plait_job job = check_job(200, &plan);
    job.retries = !check_has(CHECK_REMOTE);
    const pthread_t killer = check_thread(kill_worker, board);
    REQUIRE_OK(plait_map(&job));
    check_join(killer);
    check_results(&job);
    REQUIRE(board->visits[100] == 2, "the killed item ran %u times", board->visits[100]);
    check_job_free(&job);
}

static void map_forever(void *plan)
{
    plait_job job = check_job(4, plan);
    plait_map(&job);
    check_job_free(&job);
}

static void orphans(void)
{
    check_plan plan = {.fault = CHECK_HANG, .bad_count = 1};
    const check_board *board = check_board_new(&plan.board);
    const pid_t caller = check_fork(map_forever, &plan);
    check_await(&board->beats, 1, "an item to start");
    check_kill(caller);
    const double deadline = pl_now() + check_the.patience / 2;
    while (check_is_alive(atomic_load(&board->victim))) {
        REQUIRE(pl_now() < deadline, "a busy worker outlives its killed caller");
        check_nap(1e-3);
    }
}

static int tell_process(const plait_call *call)
{
    *(pid_t *)call->out = getpid();
    return 0;
}
CHECK_TASK(tell_process);

static void kill_and_await(pid_t victim)
{
    REQUIRE(victim != getpid(), "the item ran in the caller's own process");
    if (check_is_alive(victim))
        kill(victim, SIGKILL);
    for (const double end = pl_now() + check_the.patience; check_is_alive(victim); check_nap(1e-3))
        REQUIRE(pl_now() < end, "gave up waiting for a killed worker to end");
}

static int count_to_three(plait_feed *feed, void *fed)
{
    feed->data = "";
    feed->size = 1;
    return ++*(int *)fed <= 3 ? PLAIT_OK : PLAIT_END;
}

static int kill_sender(const plait_result *result, void *unused)
{
    (void)unused;
    if (result->error == NULL)
        kill_and_await(*(const pid_t *)result->out.data);
    return 0;
}

static void idle(void)
{
    check_board_new(NULL);
    PLAIT_SCOPE("workers=1");
    int fed = 0;
    /* With a window of one item, the worker has nothing to do while the sink runs. */
    const plait_job job = {.fn = tell_process,
                           .out_size = sizeof(pid_t),
                           .source = count_to_three,
                           .sink = kill_sender,
                           .window = 1,
                           .context = &fed};
    REQUIRE_OK(plait_stream(&job));
    check_case("the next job");
    check_plain_map(100);
}

static void count_end(void *value)
{
    check_board *board = value;
    atomic_fetch_add(&board->steps[1], 1);
}

static int count_start(void **value, void *address)
{
    check_board *board = *value = check_board_open(address);
    if (board == NULL)
        return plait_fail(NULL, "no board");
    atomic_fetch_add(&board->steps[0], 1);
    return 0;
}

static int keep_object(const plait_call *call)
{
    const plait_recipe recipe = {
        .name = "check", .init = count_start, .destroy = count_end, .context = (void *)call->arg};
    const plait_object *object = NULL;
    const int code = plait_store_get(NULL, &recipe, &object);
    plait_store_release(object);
    return code;
}
CHECK_TASK(keep_object);

static void map_and_exit(void *address)
{
    const plait_job job = {
        .fn = keep_object, .count = 4, .arg = address, .arg_size = sizeof(check_address)};
    REQUIRE_OK(plait_map(&job));
    check_exit(NULL);
}

static void ends(void)
{
    check_address address;
    const check_board *board = check_board_new(&address);
    check_reap(check_fork(map_and_exit, &address));
    check_await(&board->steps[1], board->steps[0], "workers to destroy their objects");
}

const check check_lives[] = {
    {"isolation/killed-worker", CHECK_ISOLATION, from_outside, "a killed worker is replaced"},
    {"isolation/killed-idle", CHECK_ISOLATION, idle, "an idle one too, and that costs no item"},
    {"isolation/killed-caller", CHECK_OWNED, orphans, "workers die with their caller"},
    {"isolation/end", CHECK_OWNED, ends, "a worker that ends well destroys its objects"},
    {0}};
