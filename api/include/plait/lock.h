#ifndef PLAIT_LOCK_H
#define PLAIT_LOCK_H

#include <plait/base.h>

#endif
