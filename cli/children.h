/* Starts programs, and waits for them and for signals in one place. */
#ifndef CLI_CHILDREN_H
#define CLI_CHILDREN_H

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

double cli_now(void);

/* From now on SIGCHLD, SIGTERM, SIGINT, SIGHUP and SIGQUIT only make the descriptor readable.
 * Returns it, or -1 after printing why. */
int cli_signals_open(void);

/* The next of those but SIGCHLD, or 0. `*from_terminal` says that the whole group got it. */
int cli_signals_next(int fd, bool *from_terminal);

/* poll(2) until a time on cli_now's clock. */
void cli_poll_until(struct pollfd *fds, size_t count, double deadline);

typedef struct cli_launch {
    char *const *argv;
    /* Names and values in turn, to a NULL name. A NULL value removes the variable. */
    const char *const *environment;
    /* In a session of its own and without standard input, so that the terminal's keys and job
     * control reach only us. */
    bool detached;
    int orphan_signal; /* what it gets if we die */
    int kept_fd;       /* stays open in it, unless 0 */
    int output_fd;     /* becomes its standard output and error, unless 0 */
} cli_launch;

/* Returns -1 with errno set if the program cannot be run. */
pid_t cli_launch_program(const cli_launch *launch);

/* True, with its wait status, if the child has ended. */
bool cli_has_ended(pid_t pid, int *status);
/* Kills a detached child with its group, and waits for it. */
void cli_kill_detached(pid_t pid);

/* "exited with status 3". Valid until the next call. */
const char *cli_describe_end(int status);

#endif
