/* Maps inside items, from several threads, and in forked children. */
#include "check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INNER = 50 };

static int map_with(const plait_call *call, const char *settings)
{
    static const check_plan faultless;
    uint64_t values[INNER];
    for (size_t i = 0; i < INNER; i++)
        values[i] = check_input(call->index + i);
    const plait_job job = {.fn = check_item,
                           .count = INNER,
                           .in = values,
                           .in_size = sizeof *values,
                           .out = values,
                           .out_size = sizeof *values,
                           .arg = &faultless,
                           .arg_size = sizeof faultless,
                           .first_index = call->index};
    PLAIT_SCOPE(settings);
    if (plait_map(&job) != PLAIT_OK)
        return plait_fail(call, "the inner map: %s", plait_last_error()->message);
    for (size_t i = 0; i < INNER; i++)
        if (values[i] != check_answer(call->index + i))
            return plait_fail(call, "inner result %zu is wrong", i);
    *(uint64_t *)call->out = values[0];
    return 0;
}

static int map_inside(const plait_call *call)
{
    return map_with(call, call->arg);
}
CHECK_TASK(map_inside);

static void nest(const char *inner_settings, size_t count)
{
    static const unsigned workers[] = {1, 2, 8};
    for (size_t w = 0; w < CHECK_COUNT(workers); w++) {
        check_case("%u workers", workers[w]);
        plait_job job = check_job(count, NULL);
        job.fn = map_inside;
        job.arg = inner_settings;
        job.arg_size = strlen(inner_settings) + 1;
        check_push("workers=%u", workers[w]);
        REQUIRE_OK(plait_map(&job));
        plait_pop();
        check_results(&job);
        check_job_free(&job);
    }
}

static void nest_inline(void)
{
    nest("", 64);
}

static void nest_on_purpose(void)
{
    nest("workers=2", 8);
}

typedef struct guarded {
    check_address board;
    check_address name;
} guarded;

static int visit_and_map(const plait_call *call)
{
    const guarded *arg = call->arg;
    plait_lock *lock = NULL;
    int code = plait_lock_open(&lock, arg->name.path, PLAIT_REACH_WORKERS);
    if (code == PLAIT_OK)
        code = plait_lock_acquire(lock, PLAIT_FOREVER);
    if (code == PLAIT_OK) {
        check_board *board = check_board_open(&arg->board);
        if (board != NULL)
            check_lock_visit(board);
        check_board_close(board);
        code = map_with(call, "");
    } else {
        code = plait_fail(call, "%s: %s", plait_code_name(code), plait_last_error()->message);
    }
    plait_lock_close(lock);
    return code;
}
CHECK_TASK(visit_and_map);

/* With `held`, the caller has the lock that its items ask for. */
static void map_with_locks(bool held)
{
    guarded arg = {.name = check_lock_name("items")};
    const check_board *board = check_board_new(&arg.board);
    plait_job job = check_job(24, NULL);
    job.fn = visit_and_map;
    job.arg = &arg;
    job.arg_size = sizeof arg;
    plait_lock *lock = NULL;
    if (held) {
        REQUIRE_OK(plait_lock_open(&lock, arg.name.path, PLAIT_REACH_WORKERS));
        REQUIRE_OK(plait_lock_acquire(lock, 0));
        REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
        REQUIRE(strstr(plait_last_error()->message, "PLAIT_EDEADLOCK") != NULL,
                "the item was not told of a deadlock: %s", plait_last_error()->message);
        check_lock_drop(lock);
    }
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    REQUIRE(board->clashes == 0, "two items held the lock at once");
    check_job_free(&job);
}

static void nest_locked(void)
{
    map_with_locks(false);
}

static void nest_deadlock(void)
{
    map_with_locks(true);
}

static void *call_repeatedly(void *argument)
{
    const size_t number = *(const size_t *)argument;
    const size_t rounds = check_has(CHECK_TEAM) ? 200 : 6;
    check_push("workers=%zu", 1 + number);
    for (size_t round = 0; round < rounds; round++) {
        const size_t bad = number * 20 + round % 20;
        const check_plan plan = {.fault = CHECK_FAIL, .bad = {bad}, .bad_count = 1};
        plait_job job = check_job(100 + number, &plan);
        REQUIRE_CODE(plait_map(&job), PLAIT_EFAILED);
        check_blames(bad);
        check_job_free(&job);
        check_plain_map(200 + number);
    }
    plait_pop();
    return NULL;
}

static void threads(void)
{
    size_t numbers[] = {0, 1, 2, 3};
    pthread_t callers[CHECK_COUNT(numbers)];
    for (size_t i = 0; i < CHECK_COUNT(callers); i++)
        callers[i] = check_thread(call_repeatedly, &numbers[i]);
    for (size_t i = 0; i < CHECK_COUNT(callers); i++)
        check_join(callers[i]);
    /* Whatever those threads started must outlive them. */
    check_plain_map(200);
}

static void *map_through_gate(void *plan)
{
    plait_job job = check_job(4, plan);
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    check_job_free(&job);
    return NULL;
}

/* Runs `meanwhile` while the items of another thread's map are all stuck. */
static void beside_a_stuck_map(void (*meanwhile)(void))
{
    check_plan plan = {.fault = CHECK_GATE, .bad = {0, 1, 2, 3}, .bad_count = 4};
    check_board *board = check_board_new(&plan.board);
    const pthread_t other = check_thread(map_through_gate, &plan);
    check_await(&board->beats, 1, "an item to start");
    meanwhile();
    atomic_store(&board->steps[0], 1);
    check_join(other);
}

static void map_here(void)
{
    check_plain_map(1000);
}

static void independent(void)
{
    beside_a_stuck_map(map_here);
}

/* A connection or a launcher's ranks may be of no use to a child; then it must be told so. */
static void map_in_child(void *unused)
{
    (void)unused;
    for (int round = 0; round < 2; round++) {
        plait_job job = check_job(1000, NULL);
        const int code = plait_map(&job);
        if (check_has(CHECK_LOCAL) ||
            (code != PLAIT_EUNSUPPORTED && code != PLAIT_ESTATE && code != PLAIT_EBACKEND)) {
            check_code(code, PLAIT_OK, "plait_map in a forked child");
            check_results(&job);
        }
        check_job_free(&job);
    }
}

static void fork_and_map(void)
{
    const pid_t child = check_fork(map_in_child, NULL);
    check_plain_map(1000);
    check_reap(child);
}

static void after_fork(void)
{
    check_plain_map(1000);
    fork_and_map();
    fork_and_map();
    check_plain_map(1000);
}

static void during_fork(void)
{
    beside_a_stuck_map(fork_and_map);
}

static void child_exits(void)
{
    check_plain_map(1000);
    check_reap(check_fork(check_exit, NULL));
    check_plain_map(1000);
}

const check check_callers[] = {
    {"nest/inline", CHECK_MAPS, nest_inline, "an item can run a map"},
    {"nest/on-purpose", CHECK_LOCAL, nest_on_purpose, "also one with workers of its own"},
    {"nest/lock", CHECK_MAPS, nest_locked, "also under a lock, which excludes the other items"},
    {"nest/deadlock", CHECK_MAPS, nest_deadlock, "an item cannot wait for its caller's lock"},
    {"callers/threads", CHECK_MAPS, threads, "threads get their own results and errors"},
    {"callers/independent", CHECK_LOCAL, independent, "a stuck map holds up no other thread's"},
    {"fork/after", CHECK_MAPS, after_fork, "parent and child can both map after a fork"},
    {"fork/during", CHECK_LOCAL, during_fork, "also when another thread was in a map"},
    {"fork/exit", CHECK_MAPS, child_exits, "a child's exit neither hangs nor harms its parent"},
    {0}};
