/* The item that most checks map, and what they assert of its jobs. */
#include "check.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define BEAT 1e-3
#define LINGER 0.1

static uint64_t mix(uint64_t value, size_t index)
{
    value = (value + index) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

uint64_t check_input(size_t index)
{
    return mix(1, index);
}

uint64_t check_answer(size_t index)
{
    return mix(check_input(index), index);
}

bool check_is_bad(const check_plan *plan, size_t index)
{
    for (size_t i = 0; i < plan->bad_count; i++)
        if (plan->bad[i] == index)
            return true;
    return false;
}

/* Even a hang ends, so that a failed check does not cost a cluster a worker for good. */
static int run_long(const plait_call *call, check_fault fault, check_board *board)
{
    const double end = pl_now() + (fault == CHECK_LINGER ? LINGER : board->patience);
    atomic_store(&board->victim, getpid());
    while (pl_now() < end) {
        atomic_fetch_add(&board->beats, 1);
        if (fault == CHECK_POLL && plait_cancelled(call))
            return 0;
        if (fault == CHECK_GATE && atomic_load(&board->steps[0]) != 0)
            return 0;
        check_nap(BEAT);
    }
    if (fault == CHECK_LINGER)
        return 0;
    atomic_fetch_add(&board->clashes, 1);
    return plait_fail(call, "it was left waiting");
}

static int die(int number)
{
    const struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    if (number == SIGABRT)
        abort();
    return raise(number);
}

static int misbehave(const plait_call *call, size_t index, check_fault fault, check_board *board)
{
    switch (fault) {
    case CHECK_FAIL:
        return plait_fail(call, "planned failure %zu", index);
    case CHECK_RETURN:
        return CHECK_VALUE;
    case CHECK_SEGV:
        return die(SIGSEGV);
    case CHECK_ABORT:
        return die(SIGABRT);
    case CHECK_KILL:
        return die(SIGKILL);
    case CHECK_EXIT:
        _exit(0);
    default:
        return board != NULL ? run_long(call, fault, board) : plait_fail(call, "no board");
    }
}

int check_item(const plait_call *call)
{
    const check_plan *plan = call->arg;
    check_board *board = NULL;
    if (plan->board.path[0] != '\0') {
        board = check_board_open(&plan->board);
        if (board == NULL)
            return plait_fail(call, "cannot open %s", plan->board.path);
        atomic_fetch_add(&board->started, 1);
    }
    if (plan->nap > 0)
        check_nap(plan->nap);

    const uint64_t *in = call->in;
    uint64_t *out = call->out;
    const bool faulty = plan->bad_attempts == 0 || call->attempt < plan->bad_attempts;
    int result = 0;
    for (size_t i = 0; i < call->count && result == 0; i++) {
        const size_t index = call->index + i;
        if (board != NULL && index < CHECK_VISITS)
            atomic_fetch_add(&board->visits[index], 1);
        /* Before the fault, so that an attempt in place spoils its input. */
        out[i] = mix(in[i], index);
        if (faulty && check_is_bad(plan, index))
            result = misbehave(call, index, plan->fault, board);
    }
    check_board_close(board);
    return result;
}
CHECK_TASK(check_item);

plait_job check_job(size_t count, const check_plan *plan)
{
    static const check_plan faultless;
    uint64_t *in = check_alloc(count, sizeof *in);
    int *status = check_alloc(count, sizeof *status);
    for (size_t i = 0; i < count; i++) {
        in[i] = check_input(i);
        status[i] = -1;
    }
    return (plait_job){.fn = check_item,
                       .count = count,
                       .in = in,
                       .in_size = sizeof *in,
                       .out = check_alloc(count, sizeof *in),
                       .out_size = sizeof *in,
                       .arg = plan != NULL ? plan : &faultless,
                       .arg_size = sizeof *plan,
                       .status = status};
}

void check_job_free(plait_job *job)
{
    if (job->in != job->out)
        free(job->out);
    free((void *)job->in);
    free(job->status);
}

void check_status(const plait_job *job, size_t index, int expected)
{
    REQUIRE(job->status[index] == expected, "the status of item %zu is %s, not %s", index,
            plait_code_name(job->status[index]), plait_code_name(expected));
}

void check_result(const plait_job *job, size_t index)
{
    const uint64_t got = ((const uint64_t *)job->out)[index];
    if (job->status != NULL)
        check_status(job, index, PLAIT_OK);
    REQUIRE(got == check_answer(index), "result %zu of %zu is %#" PRIx64 ", not %#" PRIx64, index,
            job->count, got, check_answer(index));
}

void check_results(const plait_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        check_result(job, i);
}

void check_blames(size_t index)
{
    const plait_error *error = plait_last_error();
    REQUIRE(error->index == index, "the error should name item %zu: %s", index, error->message);
}

void check_plain_map(size_t count)
{
    plait_job job = check_job(count, NULL);
    REQUIRE_OK(plait_map(&job));
    check_results(&job);
    check_job_free(&job);
}

void check_stopped(const check_board *board)
{
    const unsigned beats = atomic_load(&board->beats);
    check_nap(30 * BEAT);
    REQUIRE(atomic_load(&board->beats) == beats, "an item still runs after its job has returned");
}
