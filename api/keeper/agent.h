/* The agent: the process that a launcher starts on a host. It forks that host's workers, and
 * carries messages between them and the caller. */
#ifndef PL_AGENT_H
#define PL_AGENT_H

#include "keeper/channel.h"

/* The caller's first message. Followed by fields: its directory; a task's name, file and build. */
typedef struct pl_agent_terms {
    pl_worker_terms worker;
    double timeout;   /* of silence, either way */
    uint32_t workers; /* 0 for one on each CPU */
    uint32_t any_build;
} pl_agent_terms;

/* How many heartbeats are sent in each `host_timeout`. */
#define PL_BEATS 5

/* Serves the caller on standard input and output, until that leaves. */
int pl_agent_serve(void);

#endif
