/* What the files of `plait lock` share. */
#ifndef CLI_LOCK_H
#define CLI_LOCK_H

#include "cli.h"
#include "common/child.h"

#include <stdbool.h>

enum { LOCK_EXIT_BUSY = 75, LOCK_EXIT_LOST = 76 };

typedef struct lock_request {
    const char *name;
    plait_reach reach;
    bool reach_given;
    bool json;
    bool shared;
    unsigned slots; /* 0 for none */
    double timeout;
    char **command;
} lock_request;

static inline int lock_open(plait_lock **lock, const lock_request *request, plait_reach reach)
{
    return request->slots != 0 ? plait_lock_open_slots(lock, request->name, reach, request->slots)
                               : plait_lock_open(lock, request->name, reach);
}

/* Each returns the exit status. */
int lock_run(const lock_request *request);
int lock_status(const lock_request *request);
int lock_break(const lock_request *request);

/* The warden is the command's parent. It ends the command, with all that the command started, when
 * asked to or when `plait lock` dies. It exits with the command's status, as a shell gives it.
 * Call this with every signal blocked; the command gets `mask`, and `environment` as
 * pl_program has it. False, with errno, on failure. */
bool lock_warden_start(pl_child *child, char **command, const char *const *environment,
                       const sigset_t *mask, bool ignores_sigchld);
void lock_warden_forward(const pl_child *child, int signal);
void lock_warden_stop(const pl_child *child);

#endif
