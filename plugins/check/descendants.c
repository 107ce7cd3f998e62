/* Signals to the process group, the programs that items start, and workers that are stopped. */
#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

/* The board's `visits` hold the pids of the programs that were started in each way. */
enum { PLAIN, OWN_GROUP, OWN_SESSION, LEFT_BEHIND, WAYS };

typedef enum ending { CRASHES, HANGS, STOPS } ending;

typedef struct starter {
    check_address board;
    ending ending;
} starter;

static pid_t start_sleep(short flags)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, flags);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    char program[] = "sleep";
    char seconds[] = "300";
    pid_t pid = 0;
    const int failure = posix_spawnp(&pid, program, &actions, &attributes,
                                     (char *[]){program, seconds, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure == 0 ? pid : 0;
}

/* Item 0 returns, and item 1 ends as it is told. */
static int start_programs(const plait_call *call)
{
    const starter *plan = call->arg;
    check_board *board = check_board_open(&plan->board);
    if (board == NULL)
        return plait_fail(call, "no board");
    if (call->index == 0) {
        board->visits[LEFT_BEHIND] = (unsigned)start_sleep(0);
        check_board_close(board);
        return 0;
    }
    board->visits[PLAIN] = (unsigned)start_sleep(0);
    board->visits[OWN_GROUP] = (unsigned)start_sleep(POSIX_SPAWN_SETPGROUP);
    board->visits[OWN_SESSION] = (unsigned)start_sleep(POSIX_SPAWN_SETSID);
    board->beats = 1;
    if (plan->ending != HANGS)
        raise(plan->ending == CRASHES ? SIGSEGV : SIGSTOP);
    check_nap(2 * board->patience);
    return 0;
}
CHECK_TASK(start_programs);

typedef struct canceller {
    check_board *board;
    plait_cancel *token;
} canceller;

static void *cancel_when_started(void *argument)
{
    const canceller *ours = argument;
    check_await(&ours->board->beats, 1, "an item to start its programs");
    plait_cancel_trigger(ours->token);
    return NULL;
}

/* Kills them all. Returns what is wrong, or NULL. */
static const char *judge_programs(const check_board *board)
{
    bool alive[WAYS];
    const double deadline = pl_now() + check_the.patience / 4;
    for (size_t way = 0; way < WAYS; way++) {
        const pid_t pid = (pid_t)board->visits[way];
        /* A cluster's worker may hear of a cancellation after its job has returned. */
        while (way < OWN_SESSION && check_has(CHECK_REMOTE) && pid != 0 && check_is_alive(pid) &&
               pl_now() < deadline)
            check_nap(1e-3);
        alive[way] = pid != 0 && check_is_alive(pid);
        if (alive[way])
            kill(pid, SIGKILL);
    }
    return alive[PLAIN] || alive[OWN_GROUP] ? "a program outlives the item that started it"
           : !alive[OWN_SESSION]            ? "a program that had left with setsid was killed"
           : !alive[LEFT_BEHIND]            ? "the program of an item that had returned was killed"
                                            : NULL;
}

/* False if the time ran out before the programs were started. */
static bool ends_with_programs(ending how, double timeout, int expected)
{
    PLAIT_SCOPE("workers=1");
    starter plan = {.ending = how};
    check_board *board = check_board_new(&plan.board);
    plait_job job = {.fn = start_programs,
                     .count = 2,
                     .arg = &plan,
                     .arg_size = sizeof plan,
                     .needs = PLAIT_NEED_ISOLATION,
                     .timeout = timeout};
    const bool cancels = expected == PLAIT_ECANCELLED;
    REQUIRE_OK(plait_cancel_new(&job.cancel));
    canceller other = {board, job.cancel};
    const pthread_t thread = cancels ? check_thread(cancel_when_started, &other) : pthread_self();
    const int code = plait_map(&job);
    if (cancels)
        check_join(thread);
    plait_cancel_free(job.cancel);
    const char *fault = judge_programs(board);
    check_code(code, expected, "plait_map");
    if (board->beats == 0)
        return false;
    if (board->visits[PLAIN] == 0)
        check_skip("items cannot start `sleep`");
    if (fault != NULL)
        check_fail_if_bound(fault);
    return true;
}

static bool ends_by_timeout(double seconds)
{
    return ends_with_programs(HANGS, seconds, PLAIT_ETIMEOUT);
}

static void programs(void)
{
    check_case("a crash");
    ends_with_programs(CRASHES, 0, PLAIT_ECRASHED);
    check_case("a timeout");
    REQUIRE(check_holds_in_time(ends_by_timeout, 0.1), "items timed out before they had begun");
    check_case("a cancellation");
    ends_with_programs(HANGS, 0, PLAIT_ECANCELLED);
    check_case("a cancellation of a stopped worker");
    ends_with_programs(STOPS, 0, PLAIT_ECANCELLED);
}

static void on_signal(int number)
{
    (void)number;
}

static void *signal_group(void *context)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    check_board *board = context;
    check_await(&board->beats, 1, "an item to start");
    for (size_t i = 0; i < CHECK_COUNT(signals); i++)
        kill(0, signals[i]);
    board->steps[0] = 1;
    return NULL;
}

static void map_under_signals(void *address)
{
    REQUIRE(setpgid(0, 0) == 0, "cannot make a process group");
    check_plain_map(8);
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    signal(SIGUSR2, SIG_IGN);
    const check_plan plan = {
        .board = *(const check_address *)address, .fault = CHECK_GATE, .bad_count = 1};
    check_board *board = check_board_open(address);
    plait_job job = check_job(8, &plan);
    const pthread_t sender = check_thread(signal_group, board);
    const int code = plait_map(&job);
    check_join(sender);
    board->clashes = code != PLAIT_OK || board->visits[0] != 1;
    check_job_free(&job);
}

static void group_signals(void)
{
    if (!check_has(CHECK_TEAM) && !check_has(CHECK_OWNED))
        check_skip("its workers are not the program's own");
    check_address address;
    const check_board *board = check_board_new(&address);
    check_reap(check_fork(map_under_signals, &address));
    if (board->clashes != 0)
        check_fail_if_bound("a signal that the program takes has ended a worker");
}

const check check_descendants[] = {{"surroundings/programs", CHECK_ISOLATION, programs,
                                    "an item that dies takes its programs along"},
                                   {"surroundings/group", CHECK_MAPS, group_signals,
                                    "a job outlives signals that the program takes"},
                                   {0}};
