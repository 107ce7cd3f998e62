/* The workers that `plait worker` and `plait cluster` start, and keep running. */
#ifndef CLI_SUPERVISOR_H
#define CLI_SUPERVISOR_H

#include "children.h"

#include <limits.h>

typedef enum cli_stage { CLI_ABSENT, CLI_LAUNCHED, CLI_SERVING, CLI_READY } cli_stage;

typedef struct worker_slot {
    cli_stage stage;
    pl_child child;
    int progress;      /* a socket on which it tells how far it has come, or -1 */
    double since;      /* when it was launched */
    double due;        /* when to launch it; or by when it must be serving */
    unsigned failures; /* of launches in a row */
    bool was_ready;    /* in this life or an earlier one */
    bool idle;         /* for remote.idle */
} worker_slot;

typedef struct supervisor {
    char **program; /* what follows the options */
    char **command; /* a worker's: the program, or else `loader` */
    char **loader;  /* with --load: the program that loads libraries, and then those */
    char loader_path[PATH_MAX];
    unsigned count;
    double start_timeout;
    int orphan_signal;
    const char *log; /* the workers' PLAIT_LOG, or NULL */

    int signals; /* from cli_signals_open */
    worker_slot *slots;
    struct pollfd *fds;
    bool leaving;
    bool failed;
} supervisor;

#define SUPERVISOR_OPTIONS                                                                         \
    "  -j, --jobs N          how many workers; by default one for each usable CPU\n"               \
    "  --load LIBRARY        workers serve the tasks of this shared library; may be repeated\n"    \
    "  --start-timeout S     seconds that PROGRAM may take to call plait_serve (30)\n"

/* Takes those options and the program, and starts to watch for signals. `runs_program` says that
 * the command needs a program even with --load. Returns an exit status. */
int supervisor_init(supervisor *self, int argc, char **argv, bool runs_program);
void supervisor_free(supervisor *self);

/* Reaps and launches workers. If they cannot start, it says why and sets `failed`. */
void supervisor_update(supervisor *self);
/* Sleeps until there is something to update, or a signal, or `deadline`. */
void supervisor_wait(supervisor *self, double deadline);

unsigned supervisor_count(const supervisor *self, cli_stage least);
/* True once each worker has been ready. */
bool supervisor_has_started(const supervisor *self);
/* True if there are workers, and all have had no work for remote.idle. */
bool supervisor_is_idle(const supervisor *self);
/* Reaps children that are no workers. The first process of a container inherits every orphan. */
void supervisor_reap_orphans(const supervisor *self);
/* True if there is no worker, and none is to be launched. */
bool supervisor_is_gone(const supervisor *self);

/* Replaces no worker from now on. SIGTERM drains them, and SIGQUIT has them leave at once. */
void supervisor_dismiss(supervisor *self, int signal);
/* Dismisses them, and waits a few seconds for them to go. */
void supervisor_dismiss_and_wait(supervisor *self, int signal);
/* Has them leave at once, kills those that do not, and waits for them. */
void supervisor_stop(supervisor *self);

#endif
