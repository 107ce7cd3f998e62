#ifndef PLAIT_RUNNER_H
#define PLAIT_RUNNER_H

#include <plait/base.h>

#endif
