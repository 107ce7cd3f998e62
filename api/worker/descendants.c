/* Workers stay in the program's process group, so that the terminal treats their programs as it
 * treats its own. And links to parents are gone once a worker is killed. So each call tags its
 * descendants, by RLIMIT_LOCKS: Linux does not enforce it, children inherit it through any exec,
 * and another process can read it. */
#include "worker/descendants.h"

#include "common/clock.h"
#include "common/fd.h"
#include "common/futex.h"
#include "common/hash.h"
#include "common/process.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A tag is a signature, a number for the call, and one for a call of a job inside that call. */
#define SIGNATURE ((uint64_t)1 << 62)
#define INNER (((uint64_t)1 << 26) - 1)
#define OUTER (SIGNATURE - 1 - INNER)
#define PATIENCE_SECONDS 1.0

static struct {
    pl_descent *descent;
    struct rlimit inherited;
    uint64_t count;
} own;

static bool is_tag(uint64_t value)
{
    return (value & ~(OUTER | INNER)) == SIGNATURE;
}

void pl_descendants_begin(pl_descent *descent)
{
    own.descent = getrlimit(RLIMIT_LOCKS, &own.inherited) == 0 ? descent : NULL;
    own.count = pl_random();
    descent->session = getsid(0);
}

void pl_descendants_begin_call(void)
{
    if (own.descent == NULL)
        return;
    own.count++;
    const uint64_t inherited = own.inherited.rlim_cur;
    const uint64_t tag = is_tag(inherited) ? (inherited & ~INNER) | (own.count % INNER + 1)
                                           : SIGNATURE | (own.count * (INNER + 1) & OUTER);
    const bool set = setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, own.inherited.rlim_max}) == 0;
    atomic_store_explicit(&own.descent->tag, set ? tag : 0, memory_order_relaxed);
}

void pl_descendants_release(void)
{
    if (own.descent != NULL)
        atomic_store_explicit(&own.descent->tag, 0, memory_order_relaxed);
}

typedef struct search {
    uint64_t tag;
    uint64_t mask;
    pid_t session;
    bool found; /* one that had not ended, or whose children may be newer than our look */
} search;

static void end_if_tagged(int pid, int directory, void *context)
{
    (void)directory;
    search *wanted = context;
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) != 0 ||
        (limit.rlim_cur & wanted->mask) != wanted->tag || getsid(pid) != wanted->session ||
        pid == getpid() || kill(pid, SIGKILL) != 0)
        return;
    /* Orphans are ours if we are init or a subreaper. */
    if (pl_process_state(pid) != 'Z' || waitpid(pid, NULL, WNOHANG) > 0)
        wanted->found = true;
}

void pl_descendants_end(pl_descent *descent)
{
    const uint64_t tag = atomic_exchange(&descent->tag, 0);
    if (!is_tag(tag))
        return;
    search wanted = {tag, (tag & INNER) != 0 ? UINT64_MAX : ~INNER, descent->session, false};
    const double deadline = pl_now() + PATIENCE_SECONDS;
    while (pl_each_number("/proc", end_if_tagged, &wanted) && wanted.found && pl_now() < deadline) {
        wanted.found = false;
        pl_sleep(500e-6);
    }
}
