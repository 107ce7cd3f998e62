/* The table of functions that plugins are given. */
#include "base/error.h"
#include "base/global.h"
#include "loader/loader.h"
#include "platform/platform.h"
#include "settings/log.h"

static int thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    const size_t stack_size = (size_t)pl_scope_current()->core[PL_SET_STACK_SIZE].integer;
    /* Cheap only now, and lets a thief take work from a worker that is stuck in a long item. */
    if (pl_thread_is_alone())
        pl_fence_prepare();
    const int number = pl_thread_spawn(thread, stack_size, body, argument);
    return number == 0 ? PLAIT_OK : pl_fail_errno(number, "cannot start a thread");
}

const plait_host pl_host = {
    .size = sizeof pl_host,
    .level = PLAIT_PLUGIN_LEVEL,
    .fail = pl_fail,
    .last_error = plait_last_error,
    .now = pl_now,
    .thread_start = thread_start,
    .forks = &pl_forks,
};
