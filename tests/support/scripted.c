#include "support/scripted.h"

#include <sys/resource.h>

void scripted_setup(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    board_open(NULL);
    test_push("backend=fork workers=2");
}

static size_t result_of(size_t index)
{
    return 3 * index + 1;
}

static int descend(const volatile char *above, size_t left)
{
    volatile char frame[512];
    frame[0] = *above;
    return left == 0 ? 0 : descend(frame, left - 1) + frame[0];
}

static _Noreturn void hang(bool deaf)
{
    sigset_t all;
    sigfillset(&all);
    if (deaf)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    test_signal(&board->waiting);
    for (;;)
        pause();
}

static int perform(const plait_call *call, deed what)
{
    static volatile int *volatile nowhere = (int *)64;
    switch (what) {
    case FAIL:
        return plait_fail(call, "told to fail");
    case FAULT:
        return *nowhere;
    case ABORT:
        abort();
    case OVERFLOW_STACK:
        return descend("", SIZE_MAX);
    case KILL_SELF:
        return raise(SIGKILL);
    case CALL_EXIT:
        exit(ITEM_EXIT_STATUS);
    case VANISH:
        _exit(0);
    case HANG:
    case HANG_DEAF:
        hang(what == HANG_DEAF);
    case WAIT_FOR_GO:
        test_signal(&board->waiting);
        return test_await(&board->go, 1) ? 0 : plait_fail(call, "never told to go");
    default:
        return 0;
    }
}

static int act(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        const size_t index = call->index + i;
        board->pids[index] = getpid();
        board->runs[index]++;
        const unsigned told = ((const unsigned *)call->in)[i];
        const bool spared = (told & FIRST_ATTEMPT_ONLY) != 0 && call->attempt > 0;
        const int value = perform(call, spared ? WORK : told & ~FIRST_ATTEMPT_ONLY);
        if (value != 0)
            return value;
        ((size_t *)call->out)[i] = result_of(index);
    }
    return 0;
}
PLAIT_TASK(act);

scripted_map *scripted_of(size_t count)
{
    static scripted_map run;
    memset(board->runs, 0, sizeof board->runs);
    board->waiting = board->go = 0;
    run = (scripted_map){.job = {.fn = act,
                                 .count = count,
                                 .in = run.deeds,
                                 .in_size = sizeof *run.deeds,
                                 .out = run.results,
                                 .out_size = sizeof *run.results,
                                 .status = run.status}};
    return &run;
}

size_t scripted_good(const scripted_map *run)
{
    size_t good = 0;
    for (size_t i = 0; i < run->job.count; i++)
        good += run->status[i] == PLAIT_OK && run->results[i] == result_of(i);
    return good;
}

bool scripted_passes(size_t count)
{
    const scripted_map *run = scripted_of(count);
    if (plait_map(&run->job) == PLAIT_OK)
        return scripted_good(run) == count;
    fprintf(stderr, "%s\n", plait_last_error()->message);
    return false;
}

size_t scripted_processes(const scripted_map *run)
{
    size_t distinct = 0;
    for (size_t i = 0; i < run->job.count; i++) {
        size_t first = 0;
        while (board->pids[first] != board->pids[i])
            first++;
        distinct += first == i;
    }
    return distinct;
}

pid_t host_start(bool (*body)(void))
{
    const pid_t pid = child_fork();
    if (pid == 0)
        _exit(body() ? 0 : 1);
    return pid;
}
