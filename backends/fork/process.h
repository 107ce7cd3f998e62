/* A child process of ours. The program may ignore SIGCHLD, or reap every child itself; and its own
 * children are never touched. */
#ifndef FORK_PROCESS_H
#define FORK_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct process {
    pid_t pid; /* 0 if there is none */
    int fd;    /* readable once it has ended; -1 if the system gives none: ask process_ended */
} process;

process process_watch(pid_t pid);
bool process_ended(const process *child);
void process_kill(const process *child);

/* Waits for its end, killing it at `deadline` on the host's clock, and forgets it. Returns its wait
 * status, or -1 if that is lost. */
int process_reap(process *child, double deadline);

#endif
