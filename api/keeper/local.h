/* Sessions whose workers are children of the caller: forks, or those of a local launcher. */
#ifndef PL_KEEPER_LOCAL_H
#define PL_KEEPER_LOCAL_H

#include "loader/loader.h"
#include "worker/tasks.h"

/* `plugin` and `task` are NULL for forks. `key` is that of a warm group. */
int pl_local_open(plait_session *session, const plait_keeping *keeping, const pl_plugin *plugin,
                  const pl_task_name *task, uint64_t key);

#endif
