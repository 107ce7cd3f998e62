#include "job/tether.h"

#include "base/error.h"

#include <pthread.h>
#include <setjmp.h>

typedef struct pl_tether {
    struct pl_tether *outer;
    pl_job *job;
    unsigned stamp;
    jmp_buf way_out;
} pl_tether;

static PL_THREAD_LOCAL pl_tether *innermost;

/* The loops that call a source or a sink read the stop mark in any case. */
static void in_child(void)
{
    for (const pl_tether *tether = innermost; tether != NULL; tether = tether->outer)
        tether->job->stop_mark = PLAIT_NOTE_CANCEL;
}

/* If this fails, a child only makes a few more callbacks. */
static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, in_child);
}

bool pl_tether_run(pl_job *job, void (*body)(pl_job *job, void *argument), void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pl_tether tether = {.outer = innermost, .job = job, .stamp = pl_fork_stamp()};
    job->tether = innermost = &tether;
    if (setjmp(tether.way_out) == 0)
        body(job, argument);
    const bool inherited = pl_job_inherited(job);
    innermost = tether.outer;
    job->tether = NULL;
    if (inherited) {
        plait_error_free(job->broken);
        job->broken = pl_error_plain(
            PLAIT_ESTATE, "a callback forked, and its child returned to a job whose "
                          "workers or journal are the parent's; end the child with _exit or exec");
    }
    return !inherited;
}

bool pl_job_inherited(const pl_job *job)
{
    return job->tether != NULL && job->tether->stamp != pl_fork_stamp();
}

void pl_job_leave_if_inherited(const pl_job *job)
{
    if (pl_job_inherited(job))
        longjmp(job->tether->way_out, 1);
}
