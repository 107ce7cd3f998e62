/* The program's pipes and sockets in a forked worker. One that a worker held would not close when
 * the program closes it, and whoever reads it would wait for ever. */
#ifndef PL_PIPES_H
#define PL_PIPES_H

#include <sys/types.h>

/* For a worker that outlasts its job: gives them all up, but for descriptors 0 to 2. */
void pl_pipes_give_up(void);

/* For one whose items may use them, while it blocks signals: gives up each soon after the program
 * has closed it. `forker` is the thread of `program` that forked us. */
int pl_pipes_follow(pid_t program, pid_t forker);

#endif
