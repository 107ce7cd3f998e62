/* The table of functions that plugins are given. */
#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/thread.h"
#include "deal/output.h"
#include "deal/transport.h"
#include "keeper/keeper.h"
#include "loader/loader.h"
#include "settings/log.h"
#include "team/gate.h"
#include "worker/desk.h"
#include "worker/worker.h"

static int thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    const size_t stack_size = (size_t)pl_scope_current()->core[PL_SET_STACK_SIZE].integer;
    /* Cheap only now, and lets a thief take work from a worker that is stuck in a long item. */
    pl_fence_prepare();
    const int number = pl_thread_spawn(thread, stack_size, body, argument);
    return number == 0 ? PLAIT_OK : pl_fail_errno(number, "cannot start a thread");
}

static int fail_items(plait_session *session, int code, size_t index, size_t count,
                      const char *text)
{
    const plait_error like = {.code = code, .index = index};
    return pl_fail_taking(
        pl_job_error(((pl_session *)session)->job, &like, count, (plait_bytes){0}, "%s", text));
}

static const plait_transport_host transport_host = {
    .size = sizeof transport_host,
    .desk_size = sizeof(pl_desk),
    .poll = pl_session_poll,
    .deliver = pl_deliver,
    .lost = pl_lost,
    .workers = pl_session_workers,
    .job_load = pl_job_load,
    .job_inherit = pl_job_inherit,
    .job_free = pl_job_free,
    .run = pl_worker_run,
    .note = pl_desk_stop,
    .worker_begin = pl_worker_begin,
    .worker_end = pl_worker_end,
    .salvage = pl_desk_salvage,
    .tasks = pl_tasks_each,
    .build = pl_program_build,
    .describe = pl_describe_chunk,
    .printed = pl_printed,
};

const plait_host pl_host = {
    .size = sizeof pl_host,
    .level = PLAIT_PLUGIN_LEVEL,
    .fail = pl_fail,
    .last_error = plait_last_error,
    .log = pl_log,
    .setting = plait_setting_get,
    .scope_capture = plait_scope_capture,
    .scope_adopt = plait_scope_adopt,
    .scope_pop = plait_pop,
    .scope_free = plait_scope_free,
    .now = pl_now,
    .cpus = plait_cpus,
    .thread_start = thread_start,
    .forks = &pl_forks,
    .join = pl_gate_join,
    .team = pl_gate_team,
    .transport = &transport_host,
    .keeper = &pl_keeper,
    .fail_items = fail_items,
    .scope_push = plait_push,
    .map = plait_map_sized,
    .reduce = plait_reduce_sized,
};
