#ifndef PLAIT_STORE_H
#define PLAIT_STORE_H

#include <plait/base.h>

#endif
