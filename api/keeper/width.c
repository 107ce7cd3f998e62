#include "keeper/width.h"

#include "common/clock.h"
#include "deal/dealer.h"

/* About how long a fork of a small program takes to reach its first item. */
#define FORK_SECONDS 250e-6
/* A job that has lasted this long gets all its workers. */
#define PATIENCE_SECONDS (3 * FORK_SECONDS)
/* A wrong guess delays the other workers, so it takes so many brief jobs in a row. */
#define EVIDENCE 8U

/* Of this thread's latest jobs. */
static PL_THREAD_LOCAL struct {
    plait_fn *fn;
    unsigned brief; /* how many in a row */
    double call_seconds;
} latest;

static bool is_brief(const pl_job *job)
{
    return latest.call_seconds >= 0 &&
           latest.call_seconds * (double)job->items.calls < FORK_SECONDS;
}

void pl_width_begin(pl_width *width, const plait_session *session)
{
    const pl_job *job = ((const pl_session *)session)->job;
    /* A callback may hold the job up, or change what a later fork would find. */
    const bool calls_back = job->kind == PL_STREAM || job->spec.on_progress != NULL ||
                            job->spec.on_error != NULL || session->captures;
    if (job->spec.fn == latest.fn && latest.brief >= EVIDENCE && is_brief(job) && !calls_back &&
        !job->sliced)
        width->full = session->workers;
}

void pl_width_apply(const pl_width *width, plait_session *session)
{
    if (width->full != 0)
        session->workers = 1;
}

double pl_width_patience(pl_width *width)
{
    if (width->full == 0)
        return PLAIT_FOREVER;
    const double now = pl_now();
    if (width->widen_at == 0)
        width->widen_at = now + PATIENCE_SECONDS;
    return width->widen_at - now;
}

bool pl_width_grow(pl_width *width, plait_session *session)
{
    if (width->full == 0 || width->widen_at == 0 || pl_now() < width->widen_at)
        return false;
    session->workers = width->full;
    width->full = 0;
    return true;
}

void pl_width_learn(const plait_session *session)
{
    const pl_dealer *dealer = (const pl_dealer *)session;
    const pl_job *job = dealer->shared.job;
    if (job->spec.fn != latest.fn)
        latest.brief = 0;
    latest.fn = job->spec.fn;
    latest.call_seconds = dealer->call_seconds;
    latest.brief = is_brief(job) ? (unsigned)pl_min(latest.brief + 1, EVIDENCE) : 0;
}
