#include "keeper/process.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/process.h"
#include "common/thread.h"
#include "keeper/stacks.h"
#include "settings/log.h"
#include "worker/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A worker's own timers, and its last words, get this long to work. */
#define SLACK_SECONDS 2.0
/* A longer time between two looks was a pause of our own, and perhaps of the whole program. */
#define LONGEST_STEP 1.0
/* A debugger, or a file system that hangs, can keep a killed process from being reaped. */
#define REAP_SECONDS 1.0

int pl_process_settle(pid_t parent)
{
    if (!pl_child_tie(parent, SIGKILL))
        return pl_fail_errno(errno, "cannot tie a worker's life to its parent's");
    pl_stacks_preserve();
    return PLAIT_OK;
}

static bool is_stopped(const plait_process *process)
{
    const char state = pl_process_state(process->child.pid);
    return state == 'T' || state == 't';
}

static void look(plait_process *process, uint64_t traffic)
{
    const pl_desk *desk = process->desk;
    const double now = pl_now();
    const uint64_t marks[] = {desk->ticket, desk->cursor.next, desk->cursor.attempt,
                              desk->words.deadline > 0, traffic};
    const uint64_t progress = pl_hash(0, marks, sizeof marks);
    const double step = pl_sooner(now - process->looked_at, LONGEST_STEP);
    process->stalled = progress == process->progress ? process->stalled + step : 0;
    process->progress = progress;
    process->looked_at = now;
}

void pl_process_watch(plait_process *process, double timeout, uint64_t traffic)
{
    look(process, traffic);
    pl_last_words *words = &process->desk->words;
    if (timeout <= 0 || process->stalled <= timeout + SLACK_SECONDS)
        return;
    /* A core dump takes as long as it takes. */
    if (words->signal != 0 && !is_stopped(process))
        return;
    pl_log(PLAIT_LOG_WARNING, "worker process %d has overstayed the job's timeout, and is killed",
           (int)process->child.pid);
    words->timed_out = words->signal == 0;
    process->stalled = 0;
    pl_process_kill(process);
}

static void *reap_at_last(void *child)
{
    pl_child_reap(child);
    free(child);
    return NULL;
}

int pl_child_collect(pl_child *child)
{
    if (pl_child_await(child, pl_now() + REAP_SECONDS))
        return pl_child_reap(child);
    pl_child *copy = malloc(sizeof *copy);
    pthread_t thread;
    if (copy == NULL ||
        pl_thread_spawn(&thread, 0, reap_at_last, memcpy(copy, child, sizeof *copy)) != 0) {
        free(copy);
        return pl_child_reap(child);
    }
    pthread_detach(thread);
    *child = (pl_child){0};
    return SIGKILL;
}

int pl_process_collect(plait_process *process)
{
    if (process->child.pid == 0)
        return PL_STATUS_LOST;
    const int status = pl_child_collect(&process->child);
    pl_descendants_end(&process->desk->descent);
    return status;
}

int pl_process_start(plait_process **process, void *desk, void (*leave)(void *context),
                     int (*work)(int code, void *context), void *context)
{
    *process = NULL;
    plait_process *made = calloc(1, sizeof *made);
    if (made == NULL)
        return pl_fail_memory();
    made->desk = memset(desk, 0, PL_DESK_HEAD);
    made->desk->signals.taken = pl_signal_mask();
    pl_guard_prepare();
    pl_stacks_init();
    const pid_t parent = getpid();
    /* Until the child has given up our handlers, it must not run them. */
    sigset_t before;
    pl_block_signals(&before);
    const pid_t pid = pl_child_fork(&made->child);
    if (pid == 0) {
        int code = pl_process_settle(parent);
        if (leave != NULL)
            leave(context);
        code = work(code == PLAIT_OK ? pl_worker_begin(desk) : code, context);
        pl_worker_end();
        _exit(code == PLAIT_OK ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    const int number = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid < 0) {
        free(made);
        return pl_fail_errno(number, "cannot start a worker process");
    }
    *process = made;
    return PLAIT_OK;
}

int pl_process_ended(plait_process *process, int wanted)
{
    if (process->killed || pl_child_ended(&process->child))
        return 1;
    const pl_desk *desk = process->desk;
    pl_process_watch(process, desk->timeout, 0);
    if (!wanted)
        return process->killed;
    if (desk->running || !is_stopped(process)) {
        process->stopped_at = 0;
    } else if (process->stopped_at == 0) {
        process->stopped_at = pl_now();
    } else if (pl_now() - process->stopped_at > SLACK_SECONDS / 2) {
        pl_log(PLAIT_LOG_WARNING, "worker process %d is stopped, and is killed",
               (int)process->child.pid);
        pl_process_kill(process);
    }
    return process->killed;
}

void pl_process_kill(plait_process *process)
{
    if (process == NULL)
        return;
    pl_child_signal(&process->child, SIGKILL);
    process->killed = true;
}

int pl_process_reap(plait_process *process)
{
    const int status = process != NULL ? pl_process_collect(process) : PL_STATUS_LOST;
    free(process);
    return status;
}
