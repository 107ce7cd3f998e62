/* What the parts of the fork backend share. */
#ifndef FORK_H
#define FORK_H

#include <plait/plugin.h>

#include <stdbool.h>

extern const plait_host *fork_host;
extern const plait_transport fork_transport;

/* Fails with "cannot `what`" and the text of an errno value. */
int fork_fail_errno(int number, const char *what);

/* Moves a new descriptor off 0, 1 and 2, which the program may have closed and still write to. */
int fork_lift_fd(int fd);

#endif
