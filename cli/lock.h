/* What the files of `plait lock` share. */
#ifndef CLI_LOCK_H
#define CLI_LOCK_H

#include "cli.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

enum { LOCK_EXIT_BUSY = 75, LOCK_EXIT_LOST = 76 };

typedef struct lock_request {
    const char *name;
    plait_reach reach;
    bool reach_given;
    bool json;
    double timeout;
    char **command;
} lock_request;

/* Each returns the exit status. */
int lock_run(const lock_request *request);
int lock_status(const lock_request *request);
int lock_break(const lock_request *request);

/* The warden is the command's parent. It ends the command, with all that the command started, when
 * asked to or when `plait lock` dies. It exits with the command's status, as a shell gives it.
 * Call this with every signal blocked; the command gets `mask` and `on_child`. */
pid_t lock_warden_start(char **command, const char *token, const sigset_t *mask,
                        const struct sigaction *on_child);
void lock_warden_forward(pid_t warden, int signal);
void lock_warden_stop(pid_t warden);

/* What a shell makes of a status from waitpid. */
int lock_shell_status(int status);

#endif
