/* Starts programs, and waits for them and for signals in one place. */
#ifndef CLI_CHILDREN_H
#define CLI_CHILDREN_H

#include "common/child.h"

/* From now on SIGCHLD, SIGTERM, SIGINT, SIGHUP and SIGQUIT only make the descriptor readable.
 * Returns it, or -1 after printing why. */
int cli_signals_open(void);

/* The next of those but SIGCHLD, or 0. `*from_terminal` says that the whole group got it. */
int cli_signals_next(int fd, bool *from_terminal);

/* Runs a program with the signal mask that we began with. False, with errno set, on failure. */
bool cli_spawn(pl_child *child, pl_program program);
/* Kills a child with the group that it leads, and waits for it. */
void cli_kill_group(pl_child *child);

#endif
