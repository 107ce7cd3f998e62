/* Uses the structs that callers fill, and the macros, in the common part of C99 and C++17. It is
 * also built against the frozen headers, so it uses nothing that the first release lacks. */
#include <plait.h>

#include <stdio.h>
#include <string.h>

enum { COUNT = 100, BAD = 70 };

static int square(const plait_call *call)
{
    const int x = *(const int *)call->in;
    *(int *)call->out = x * x;
    return call->index == BAD ? plait_fail(call, "not this one") : 0;
}
PLAIT_TASK(square);

static int wrong(const char *what)
{
    fprintf(stderr, "%s is wrong; the latest error: %s\n", what, plait_last_error()->message);
    return 1;
}

static int map(void)
{
    int in[COUNT];
    int out[COUNT];
    int status[COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = i;
    /* A later library must not take what follows the job for its new fields. */
    struct {
        plait_job job;
        char beyond[256];
    } padded;
    memset(&padded, 0xff, sizeof padded);
    plait_job *job = (plait_job *)memset(&padded.job, 0, sizeof padded.job);
    job->fn = square;
    job->count = COUNT;
    job->in = in;
    job->out = out;
    job->in_size = job->out_size = sizeof *in;
    job->status = status;
    job->keep_going = 1;
    if (plait_map(job) != PLAIT_EFAILED || plait_last_error()->index != BAD)
        return wrong("the error");
    for (int i = 0; i < COUNT; i++)
        if (i == BAD ? status[i] != PLAIT_EFAILED : status[i] != PLAIT_OK || out[i] != i * i)
            return wrong("a result");
    return 0;
}

static int map_under(plait_lock *lock)
{
    PLAIT_LOCK_GUARD(guard, lock, PLAIT_FOREVER);
    return guard.code == PLAIT_OK && plait_lock_token(lock) > 0 ? map() : wrong("the lock");
}

int main(void)
{
    PLAIT_SCOPE("workers?=3");
    plait_lock *lock = NULL;
    if (plait_lock_open(&lock, "old", PLAIT_REACH_WORKERS) != PLAIT_OK)
        return wrong("opening a lock");
    const int status = map_under(lock);
    plait_lock_close(lock);
    return status;
}
