/* The keeper of worker processes; see plait/plugin/keeper.h and plait/plugin/launcher.h. */
#ifndef PL_KEEPER_H
#define PL_KEEPER_H

#include <plait/plugin.h>

#include <stdbool.h>

/* For the host's table. */
extern const plait_keeper pl_keeper;

/* Whether a launcher started this process as a worker, and it has not begun to serve. */
bool pl_keeper_is_worker(void);
/* Serves the process that started it. Returns an error code, if it returns. */
int pl_keeper_serve(void);

#endif
