#include "pool/fence.h"

#include "base/global.h"

/* So many slow paths cost about as much as starting a thread. */
#define MISSES_WORTH_A_THREAD 1000U

static void *enrol(void *unused)
{
    pl_fence_register();
    return unused;
}

/* Registering sleeps for milliseconds, which neither a caller nor a helper has to spare. */
void pl_fence_missed(void)
{
    static PL_THREAD_LOCAL unsigned misses;
    static atomic_uint tried_in; /* a pl_fork_stamp */
    pthread_t thread;
    if (++misses % MISSES_WORTH_A_THREAD == 0 &&
        atomic_exchange(&tried_in, pl_fork_stamp()) != pl_fork_stamp() &&
        pl_thread_spawn(&thread, 0, enrol, NULL) == 0)
        pthread_detach(thread);
}
