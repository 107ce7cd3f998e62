/* Starting, watching, signalling and describing a child process. The program may ignore SIGCHLD, or
 * reap every child itself; its own children are never touched. */
#ifndef PL_CHILD_H
#define PL_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* Starts zeroed. One thread uses it at a time. */
typedef struct pl_child {
    pid_t pid; /* 0 if there is none */
    int fd;    /* readable once it has ended; -1 if the system gives none: ask pl_child_ended */
} pl_child;

/* In place of a wait status, where someone else reaped the child and the kernel kept no record. */
#define PL_STATUS_LOST (-1)

/* fork(2). In the parent it fills in `child`. */
pid_t pl_child_fork(pl_child *child);
/* In the child: has the kernel send `signal` when the thread that forked it ends. Exits if `parent`
 * has ended already. False, with errno set, on failure. */
bool pl_child_tie(pid_t parent, int signal);

/* In a group or session of its own, a program has no standard input and the terminal's keys do not
 * reach it. */
typedef enum pl_grouping { PL_OUR_GROUP, PL_OWN_GROUP, PL_OWN_SESSION } pl_grouping;

typedef struct pl_program {
    char *const *argv;
    /* Names and values in turn, to a NULL name. A NULL value removes the variable. */
    const char *const *environment;
    pl_grouping grouping;
    int orphan_signal; /* for pl_child_tie */
    int kept_fd;       /* stays open in it, unless 0 */
    /* If given, these stay open in it, up to a 0, and no other descriptor above 2 does. */
    const int *only_fds;
    int input_fd;         /* becomes its standard input, unless 0 */
    int output_fd;        /* becomes its standard output and error, unless 0 */
    int error_fd;         /* becomes its standard error instead, unless 0 */
    const sigset_t *mask; /* NULL blocks no signal */
    bool ignores_sigchld; /* even if we do not */
} pl_program;

typedef enum pl_spawned { PL_SPAWNED, PL_NO_PROCESS, PL_NO_PROGRAM } pl_spawned;

/* Runs a program from the PATH, whatever other threads hold, in a time that does not depend on our
 * size. After a failure errno says why, and there is no child. */
pl_spawned pl_child_spawn(pl_child *child, const pl_program *program);

/* Neither reaps it. The second waits until `deadline` on pl_now's clock. True if there is none. */
bool pl_child_ended(const pl_child *child);
bool pl_child_await(const pl_child *child, double deadline);

/* Signals the child, or the group that it leads. Once it is reaped, by anyone, they do nothing. */
void pl_child_signal(const pl_child *child, int signal);
void pl_child_signal_group(const pl_child *child, int signal);

/* Waits for its end and forgets it. Returns its wait status, or PL_STATUS_LOST. */
int pl_child_reap(pl_child *child);

/* "exited with status 3". The text lasts to the end of the enclosing block. */
#define pl_status_text(status) pl_status_text_into((status), (char[96]){0}, 96)
const char *pl_status_text_into(int status, char *text, size_t size);
/* What a shell would have in $?. */
int pl_status_for_shell(int status);

/* For a command that supervises children: stops ignoring SIGCHLD, and blocks it along with those of
 * SIGTERM, SIGINT, SIGHUP and SIGQUIT that are not ignored, as under nohup. */
void pl_block_supervisor_signals(sigset_t *blocked, sigset_t *before);

#endif
