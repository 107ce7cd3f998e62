/* Has a launcher start the command that makes a process our worker. */
#ifndef PL_LAUNCH_H
#define PL_LAUNCH_H

#include "common/child.h"
#include "keeper/forker.h"
#include "keeper/tap.h"
#include "loader/loader.h"
#include "worker/tasks.h"

/* What makes a process a worker: "local", its parent's pid and two descriptors; or "agent" and its
 * own pid. With the pids, a program that inherits the variable is not misled. */
#define PL_WORKER_VARIABLE "PLAIT_SERVE_ROLE"

#define PL_SERVE_ADVICE                                                                            \
    "a program's main must begin with `if (plait_is_worker()) return plait_serve();`"

/* A launcher, and what it is to start. */
typedef struct pl_launcher {
    const pl_plugin *plugin;
    char *file;         /* that holds the task */
    const char *loader; /* the program that loads it, if it is a library; else NULL */
    double start_timeout;
} pl_launcher;

/* Why no launcher can start a worker that has this task, or NULL. */
const char *pl_launch_shortfall(plait_fn *fn);

/* Under the job's scope. Free it even after a failure. */
int pl_launcher_init(pl_launcher *launcher, const pl_plugin *plugin, const pl_task_name *task);
void pl_launcher_free(pl_launcher *launcher);

/* For a local launcher: starts one worker, which inherits a channel, a bell and any tap. */
int pl_launch_worker(const pl_launcher *launcher, pl_forker *forker, int channel, int bell,
                     const pl_tap *tap, pl_child *child);

/* The way to an agent. Descriptors are -1 where there are none. */
typedef struct pl_streams {
    pl_child child; /* there is none if the launcher has attached streams of its own */
    int to;
    int from;
    int errors;
} pl_streams;

/* For any other: starts the agent of one host. */
int pl_launch_agent(const pl_launcher *launcher, pl_forker *forker, const char *host,
                    pl_streams *streams);

#endif
