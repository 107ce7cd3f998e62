#ifndef PTHREADS_POOL_H
#define PTHREADS_POOL_H

#include <plait/plugin.h>

int pool_init(const plait_host *given);
int pool_team(plait_work work, unsigned workers);

#endif
