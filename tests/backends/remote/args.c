/* Large args. */
#include "suite.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

SUITE(args);

enum { PIECES = 6, WORDS = ((PIECES - 1) << 17) + 1 };

/* `board->events` items meet, so that each is on a worker of its own. */
static int sum_arg(const plait_call *call)
{
    const uint64_t *words = call->arg;
    test_signal(&board->waiting);
    if ((uintptr_t)words % 64 != 0 || !test_await(&board->waiting, board->events))
        return 1;
    uint64_t sum = 0;
    for (size_t i = 0; i < WORDS; i++)
        sum += words[i] * i;
    *(uint64_t *)call->out = sum;
    return 0;
}
PLAIT_TASK(sum_arg);

/* Runs an item on each of so many workers. */
static int map_with_arg(uint64_t seed, unsigned workers)
{
    static uint64_t words[WORDS];
    uint64_t sum = 0;
    for (size_t i = 0; i < WORDS; i++)
        sum += (words[i] = seed + i * i) * i;
    board->waiting = 0;
    board->events = workers;
    uint64_t out[4] = {0};
    const int code = plait_map(&(plait_job){.fn = sum_arg,
                                            .count = workers,
                                            .out = out,
                                            .out_size = sizeof *out,
                                            .arg = words,
                                            .arg_size = sizeof words});
    for (size_t i = 0; code == PLAIT_OK && i < workers; i++)
        cr_assert_eq(out[i], sum);
    return code;
}

/* How many files the cache holds; `first` gets the name of one. */
static size_t cached_files(char first[256])
{
    glob_t found = {0};
    glob(scratch_path("cache/*"), 0, NULL, &found);
    const size_t count = found.gl_pathc;
    snprintf(first, 256, "%s", count > 0 ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

Test(args, cross_in_pieces_once_for_each_host_and_content)
{
    start_cluster(2);
    set_variable("PLAIT_REMOTE_CACHE_DIR", "%s", scratch_path("another-host"));
    worker_start(NULL);
    for (int round = 0; round < 3; round++) {
        assert_ok(map_with_arg(1, 3));
        cr_assert_eq(server_calls("hget"), 2 * PIECES);
        cr_assert_eq(server_calls("exec"), PIECES);
    }
    cr_assert_gt(server_command("PTTL %s", server_key("plait:1:arg:*"))->integer, 0);
    assert_ok(map_with_arg(2, 3));
    cr_assert_eq(server_calls("hget"), 4 * PIECES);
    cr_assert_eq(server_calls("exec"), 2 * PIECES);
}

Test(args, a_damaged_copy_is_never_used)
{
    start_cluster(0);
    pid_t worker = worker_start(NULL);
    assert_ok(map_with_arg(1, 1));
    char file[256];
    cr_assert_eq(cached_files(file), 1);
    child_end(worker, SIGTERM);
    const int fd = open(file, O_WRONLY | O_CLOEXEC);
    CHECK(pwrite(fd, "damage", 6, 4096) == 6 && close(fd) == 0);
    worker = worker_start(NULL);
    assert_ok(map_with_arg(1, 1));

    child_end(worker, SIGTERM);
    CHECK(unlink(file) == 0);
    server_command("HSET %s %d %s", server_key("plait:1:arg:*"), PIECES - 1, "12345678");
    worker_start(NULL);
    assert_code(map_with_arg(1, 1), PLAIT_EBACKEND);
    assert_message("damaged");
    assert_ok(map_with_arg(1, 1));
}

Test(args, the_cache_keeps_to_its_size)
{
    set_variable("PLAIT_REMOTE_CACHE_SIZE", "6MiB");
    start_cluster(1);
    for (uint64_t seed = 0; seed < 6; seed++)
        assert_ok(map_with_arg(seed, 1));
    char file[256];
    cr_assert_eq(cached_files(file), 2);
}

Test(args, a_directory_that_others_can_write_to_is_not_used)
{
    CHECK(mkdir(scratch_path("cache"), 0700) == 0 && chmod(scratch_path("cache"), 0777) == 0);
    start_cluster(1);
    assert_ok(map_with_arg(1, 1));
    char file[256];
    cr_assert_eq(cached_files(file), 0);
}

Test(args, one_that_does_not_fit_is_taken_off_the_server_again)
{
    server_start("maxmemory 4mb");
    worker_start(NULL);
    assert_code(map_with_arg(1, 1), PLAIT_ELIMIT);
    assert_message("maxmemory");
    cr_assert_eq(server_key_count("plait:1:arg:*"), 0);
}

static int wait_then_read_arg(const plait_call *call)
{
    test_signal(&board->waiting);
    *(uint64_t *)call->out = ((const uint64_t *)call->arg)[call->index];
    return call->index == 0 && !test_await(&board->go, 1);
}
PLAIT_TASK(wait_then_read_arg);

Test(args, are_sent_again_to_a_restarted_server)
{
    start_cluster(1);
    static uint64_t squares[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        squares[i] = i * i;
    squares_map *held = squares_new(2, (orders){0});
    held->job.fn = wait_then_read_arg;
    held->job.arg = squares;
    held->job.arg_size = sizeof squares;
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    server_kill();
    server_start("");
    set_variable("PLAIT_REMOTE_CACHE_DIR", "%s", scratch_path("another-host"));
    worker_start(NULL);
    cr_assert(test_await(&board->waiting, 2));
    test_signal(&board->go);
    squares_join(held);
    assert_squares(held);
}

static int read_round(const plait_call *call)
{
    *(uint64_t *)call->out = *(const uint64_t *)call->arg;
    return 0;
}
PLAIT_TASK(read_round);

static void run_round(uint64_t round, size_t size)
{
    static uint64_t weights[WORDS];
    uint64_t out = 0;
    weights[0] = round;
    assert_ok(plait_map(&(plait_job){.fn = read_round,
                                     .count = 1,
                                     .out = &out,
                                     .out_size = sizeof out,
                                     .arg = weights,
                                     .arg_size = size}));
    cr_assert_eq(out, round);
}

Test(args, old_ones_make_room_on_a_small_server)
{
    server_start("maxmemory 12mb");
    worker_start(NULL);
    for (uint64_t round = 1; round <= 8; round++)
        run_round(round, 3 << 20);
}

Test(args, only_the_latest_stay_on_a_server_without_a_limit)
{
    start_cluster(1);
    for (uint64_t round = 1; round <= 10; round++)
        run_round(round, 5 << 20);
    cr_assert_eq(server_key_count("plait:1:arg:*"), 1 + 32 / 5);
    const long sent = server_calls("exec");
    run_round(9, 5 << 20);
    cr_assert_eq(server_calls("exec"), sent);
    for (uint64_t round = 1; round <= 80; round++)
        run_round(round, 9000);
    cr_assert_eq(server_key_count("plait:1:arg:*"), 1 + 64);
}

Test(args, one_that_a_job_uses_is_never_removed)
{
    server_start("maxmemory 12mb");
    worker_start(NULL);
    worker_start(NULL);
    static orders large[1000] = {{.to = 1, .waits = 1}};
    squares_map *held = squares_new(1, (orders){0});
    held->job.arg = large;
    held->job.arg_size = sizeof large;
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    const char *key = format("%s", server_key("plait:1:arg:*"));
    const long sent = server_calls("exec");
    for (uint64_t round = 1; round <= 5; round++)
        run_round(round, 3 << 20);
    cr_assert_eq(server_command("EXISTS %s", key)->integer, 1);
    cr_assert_eq(server_calls("exec"), sent + 5 * 3);
    test_signal(&board->go);
    assert_ok(squares_join(held));
}
