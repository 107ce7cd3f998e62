/* The host's keeper of worker processes, for transports. Include <plait/plugin.h>.
 *
 * It starts a worker, sets up its signals, ends the programs that a dead item had started, kills a
 * worker that overstays a timeout, and salvages what one leaves. It came with level 2. */
#ifndef PLAIT_PLUGIN_KEEPER_H
#define PLAIT_PLUGIN_KEEPER_H

#include <plait/map.h>
#include <plait/plugin/transport.h>

PLAIT_BEGIN_DECLS

/* How workers are to be kept. */
typedef struct plait_keeping {
    size_t size; /* sizeof(plait_keeping) */
    int warm;    /* they stay for the next self-contained job */
    int reserved;
    double idle;       /* for so many seconds */
    size_t max_items;  /* a worker is replaced after so many; 0 for never */
    size_t max_memory; /* what it may allocate beyond what it starts with; 0 for no limit */
} plait_keeping;

/* Code of a plugin's that runs in each worker that is forked for one job, on the thread that runs
 * its items. All three functions must be given. */
typedef struct plait_inspector {
    size_t size; /* sizeof(plait_inspector) */
    /* First of all, while memory is as the caller had it. `job` lasts as long as the worker. */
    void (*begin)(plait_session *session, const plait_job *job);
    /* Is called in place of the job's function. */
    plait_fn *call;
    /* Between a chunk's calls and its reply. Their `in` is still valid, and no timeout applies. */
    void (*chunk)(void);
} plait_inspector;

/* The first eight bytes of a block on the heap that the program holds, and only Plait writes. */
#define PLAIT_HANDLE_MARK UINT64_C(0x9d1c74ab50e6f283)

/* One worker process. One thread uses it at a time. */
typedef struct plait_process plait_process;

typedef struct plait_keeper {
    size_t size;

    /* A whole transport. As it is, it runs the jobs of launchers. A plugin whose workers are forks
     * of the caller copies it, and sets `open` to a function that calls `open_forks`. */
    const plait_transport *transport;
    int (*open_forks)(plait_session *session, const plait_keeping *keeping);

    /* For a transport that carries messages itself. */

    /* Forks a worker on `desk`, which is mapped shared, and readies that. The child dies with this
     * thread. It calls `leave`, if that is given, with signals blocked, to drop what is the
     * parent's; and `worker_begin`; and `work` with the result of that; and then it ends. */
    int (*process_start)(plait_process **process, void *desk, void (*leave)(void *context),
                         int (*work)(int code, void *context), void *context);
    /* 1 if it has ended, else 0. Ask about once a second, since this also kills a worker that has
     * overstayed a timeout. With `wanted`, it kills one that is stopped between chunks, too. */
    int (*process_ended)(plait_process *process, int wanted);
    /* Does nothing for NULL. */
    void (*process_kill)(plait_process *process);
    /* After its end or a kill: ends the programs of the item that it was running, frees it, and
     * returns the status for `salvage`. It does not wait long. NULL gives -1. */
    int (*process_reap)(plait_process *process);

    /* Memory that this process shares with its forks and with the workers of local launchers, which
     * get it by the same `name`. It lasts for good. `*fresh` is 1 where it is new, and zeroed. */
    int (*memory)(const char *name, size_t size, void **memory, int *fresh);
} plait_keeper;

PLAIT_END_DECLS

#endif
