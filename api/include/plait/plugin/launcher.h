/* Launchers: backends that say only how to start a process somewhere, and how to reach its
 * standard input and output. Include <plait/plugin.h>.
 *
 * The host gives the command to start. That process serves one machine, with any number of workers.
 * Framing, heartbeats, crashes, timeouts, lost machines and keeping workers between jobs are the
 * host's. A launcher runs self-contained jobs, and isolates them; it sets no capabilities. */
#ifndef PLAIT_PLUGIN_LAUNCHER_H
#define PLAIT_PLUGIN_LAUNCHER_H

#include <plait/plugin/keeper.h>

PLAIT_BEGIN_DECLS

/* `run` starts the command on this machine, in the very process that it made, with the environment
 * and descriptors that it was given, as `nice` and `taskset` do. Then each worker is started on its
 * own, has the caller's standard streams and workers' locks, and shares memory with the caller. */
#define PLAIT_LAUNCH_LOCAL 0x1U

/* Where a job may run. The host owns it, and it is valid during `hosts`. */
typedef struct plait_roster {
    /* Adds a machine, and copies its name. With 0 `workers` it has one for each of its CPUs. A name
     * may come twice. A local launcher adds none. */
    int (*add)(struct plait_roster *roster, const char *host, unsigned workers);
    /* For the launcher to change. It starts as: warm, for a minute, with no limits. */
    plait_keeping *keeping;
} plait_roster;

/* One start of the command. The host owns it, and it is valid during `start`. */
typedef struct plait_launch {
    const char *host; /* as it was added; the plugin's name if none was */
    /* Words, up to a NULL, that must arrive as they are: quote each one for any shell on the way.
     * Unless the launcher is local, they need nothing else, such as the environment. */
    const char *const *command;
    /* The position in `command` of the file that holds the task: the program, or a library. A
     * launcher that knows it by another path there runs a copy of the words with that path. */
    size_t file;

    /* `start` calls one of these two, once. */

    /* Runs the words of `prefix` and then those of `command` as one program from the PATH. Either
     * may be NULL. The streams are that program's. Unless the launcher is local it has no terminal,
     * and the end of its standard error explains a failure. It is killed when the caller ends. */
    int (*run)(struct plait_launch *launch, const char *const *prefix, const char *const *command);
    /* For a command that the launcher has started itself: takes over descriptors that lead to its
     * standard input and from its standard output, even on failure. They may be the same one. The
     * command ends when they are closed, or fall silent. */
    int (*attach)(struct plait_launch *launch, int to, int from);
} plait_launch;

/* Both run on the job's calling thread, and must not wait for another machine. */
typedef struct plait_launcher {
    size_t size;    /* sizeof(plait_launcher) */
    unsigned flags; /* PLAIT_LAUNCH_LOCAL */
    unsigned reserved;

    /* Starts the command for one machine; again later, if the connection is lost. A failure costs
     * that machine alone. What is printed before or between the command's messages does no harm. */
    int (*start)(plait_launch *launch);
    /* Optional, at the start of each job. Without it there is one machine, with the number of
     * workers that a job has here. Workers are kept for the next job while the roster and the
     * plugin's settings stay the same. */
    int (*hosts)(plait_roster *roster);
} plait_launcher;

PLAIT_END_DECLS

#endif
