/* Sessions whose workers are on the hosts of a launcher. */
#ifndef PL_HOSTS_H
#define PL_HOSTS_H

#include "loader/loader.h"
#include "worker/tasks.h"

/* `roster` has a text field and a number of workers for each host. `key` is that of a warm group.
 */
int pl_hosts_open(plait_session *session, const plait_keeping *keeping, const pl_plugin *plugin,
                  const pl_task_name *task, uint64_t key, plait_bytes roster);

#endif
