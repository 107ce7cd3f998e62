/* What the parts of the fork backend share. */
#ifndef FORK_H
#define FORK_H

#include "common/errors.h"

#include <plait/plugin.h>

#include <stdbool.h>

extern const plait_host *fork_host;
extern const plait_transport fork_transport;

/* Fails with "cannot `what`" and the text of an errno value. */
static inline int fork_fail_errno(int number, const char *what)
{
    return pl_fail_errno_by(fork_host->fail, number, "cannot %s", what);
}

#endif
