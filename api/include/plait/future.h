#ifndef PLAIT_FUTURE_H
#define PLAIT_FUTURE_H

#include <plait/base.h>

#endif
