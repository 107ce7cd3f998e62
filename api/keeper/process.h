/* One worker process, from its start to its end, whoever carries its messages. */
#ifndef PL_KEEPER_PROCESS_H
#define PL_KEEPER_PROCESS_H

#include "common/child.h"
#include "worker/desk.h"

#include <plait/plugin.h>

/* Set `desk` and `child`, with the rest zeroed. */
struct plait_process {
    pl_child child;
    pl_desk *desk;
    bool killed; /* it counts as ended, since a debugger can keep that from showing */
    double looked_at;
    uint64_t progress; /* as it was then */
    double stalled;    /* for so many seconds that has not changed */
    double stopped_at; /* when it was first seen stopped between chunks, or 0 */
};

/* The first thing in a forked worker, with signals blocked: makes it die with the thread that
 * forked it, and keeps the stacks of its parent's threads. */
int pl_process_settle(pid_t parent);

/* The last resort of a timeout: kills a worker that has overstayed it. `timeout` is that of the job
 * which it owes a reply, and `traffic` changes while messages to or from it move. */
void pl_process_watch(plait_process *process, double timeout, uint64_t traffic);

/* After its end or a kill: returns its wait status, and ends the programs of the call that it was
 * making. If it cannot be reaped soon, a thread is left to do that. */
int pl_process_collect(plait_process *process);
/* The part of that which any child needs. */
int pl_child_collect(pl_child *child);

/* For the keeper's table; see plait/plugin/keeper.h. */
int pl_process_start(plait_process **process, void *desk, void (*leave)(void *context),
                     int (*work)(int code, void *context), void *context);
int pl_process_ended(plait_process *process, int wanted);
void pl_process_kill(plait_process *process);
int pl_process_reap(plait_process *process);

#endif
